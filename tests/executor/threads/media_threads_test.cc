// Image and signal kernels on several threads.

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

TEST(MediaThreads, GiveTheSameBitsAsOne) {
  AllowManyThreads();
  TestGraph g;
  const Endpoint images = g.Feed({3, 61, 67, 3});
  const Endpoint size = g.Ints({97, 83});
  const Endpoint rows = g.Feed({40, 43, 60});
  const Endpoint bins = g.Add("RFFT2D", {rows, g.Ints({43, 60})});
  const Endpoint powers =
      g.Add("AudioSpectrogram", {g.Feed({9000, 2})}, {{"window_size", 400}, {"stride", 160}});
  const Endpoint boxes = g.Feed(RandomTensor(DT_FLOAT, {3, 4}, 1, -0.1, 1.1));
  const Endpoints fetches = {g.Add("ResizeBilinear", {images, size}),
                             g.Add("ResizeBicubic", {images, size}),
                             g.Add("ResizeArea", {images, size}),
                             g.Add("ResizeNearestNeighbor", {images, size}),
                             g.Add("ResizeBilinearGrad", {g.Feed({3, 97, 83, 3}), images}),
                             g.Add("CropAndResize", {images, boxes, g.Ints({2, 0, 1}), size}),
                             g.Add("IRFFT2D", {bins, g.Ints({43, 60})}),
                             g.Add("IFFT2D", {bins}),
                             g.Add("Mfcc", {powers, g.Const(Tensor(16000))})};
  RUNNEL_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> one, g.Run(fetches, {.num_threads = 1}));
  for (const int threads : {2, 3, kManyThreads}) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto many, g.Run(fetches, {.num_threads = threads}));
    for (size_t i = 0; i < one.size(); ++i) ExpectEqual(many[i], one[i], Tolerance::kNone);
  }
}

}  // namespace
}  // namespace runnel::test
