#include <algorithm>
#include <array>
#include <limits>
#include <random>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

struct Geometry {
  // The dimensions of a tensor or an attr, in the layout.
  Dims Arrange(int64_t batch, const std::array<int, 3>& space, int64_t depth) const {
    if (channels_first) return {batch, depth, space[0], space[1], space[2]};
    return {batch, space[0], space[1], space[2], depth};
  }
  int Offset(const std::array<int, 3>& space, int image, int z, int y, int x, int channel) const {
    const int pixels = space[0] * space[1] * space[2];
    const int pixel = (z * space[1] + y) * space[2] + x;
    return image * pixels * channels +
           (channels_first ? channel * pixels + pixel : pixel * channels + channel);
  }

  std::array<int, 3> input, size, stride;
  int channels;
  bool same;
  bool channels_first;
};

void ExpectPoolsMatchNaive(const Geometry& g) {
  std::array<int, 3> output, padding;
  for (int i = 0; i < 3; ++i) {
    output[i] = (g.input[i] - (g.same ? 1 : g.size[i])) / g.stride[i] + 1;
    padding[i] = std::max(0, (output[i] - 1) * g.stride[i] + g.size[i] - g.input[i]) / 2;
  }
  const Tensor image = RandomTensor(DT_FLOAT, g.Arrange(2, g.input, g.channels), 1, -2, -1);
  const TensorShape shape = g.Arrange(2, output, g.channels);
  const float* values = image.flat<float>().data();
  std::vector<double> maxima(shape.num_elements(), -9), averages(shape.num_elements());
  for (int i = 0; i < shape.num_elements(); ++i) {
    const int channel = i % g.channels, pixel = i / g.channels;
    const int x = pixel % output[2], y = pixel / output[2] % output[1];
    const int z = pixel / output[2] / output[1] % output[0];
    const int n = pixel / output[2] / output[1] / output[0];
    const int at = g.Offset(output, n, z, y, x, channel);
    int count = 0;
    for (int tap = 0; tap < g.size[0] * g.size[1] * g.size[2]; ++tap) {
      const int p = z * g.stride[0] - padding[0] + tap / g.size[2] / g.size[1];
      const int q = y * g.stride[1] - padding[1] + tap / g.size[2] % g.size[1];
      const int r = x * g.stride[2] - padding[2] + tap % g.size[2];
      if (std::min({p, q, r}) < 0 || p >= g.input[0] || q >= g.input[1] || r >= g.input[2])
        continue;
      const double value = values[g.Offset(g.input, n, p, q, r, channel)];
      maxima[at] = std::max(maxima[at], value);
      averages[at] += value;
      ++count;
    }
    averages[at] /= count;
  }
  const AttrMap attrs = {{"ksize", g.Arrange(1, g.size, 1)},
                         {"strides", g.Arrange(1, g.stride, 1)},
                         {"padding", g.same ? "SAME" : "VALID"},
                         {"data_format", g.channels_first ? "NCDHW" : "NDHWC"}};
  SCOPED_TRACE(internal::Text(image.shape(), " ", attrs["ksize"], " ", attrs["strides"]));
  ExpectEqual(RunOp("MaxPool3D", {image}, attrs), TensorOf(DT_FLOAT, shape, maxima),
              Tolerance::kNone);
  ExpectClose(RunOp("AvgPool3D", {image}, attrs), TensorOf(DT_FLOAT, shape, averages), 2e-6);
}

TEST(PoolingTest, MatchesNaivePoolingInBothLayouts) {
  std::mt19937 engine(1);
  const auto draw = [&](int low, int high) {
    return low + static_cast<int>(engine() % (high - low + 1));
  };
  for (int trial = 0; trial < 120; ++trial) {
    Geometry g{.channels = std::array{1, 3, 8, 35}[trial % 4],
               .same = draw(0, 1) == 1,
               .channels_first = draw(0, 2) == 0};
    for (int i = 0; i < 3; ++i) {
      g.size[i] = draw(1, 2 + i);
      g.stride[i] = draw(1, 1 + i);
      g.input[i] = draw(g.same ? 1 : g.size[i], 2 + 3 * i * i);
    }
    ExpectPoolsMatchNaive(g);
  }
}

TEST(PoolingTest, MatchesNaivePoolingOnLongRowsAndWholeImages) {
  ExpectPoolsMatchNaive({{1, 2, 1500}, {1, 2, 3}, {1, 1, 2}, 3, true, false});
  ExpectPoolsMatchNaive({{1, 1, 150}, {1, 1, 3}, {1, 1, 1}, 35, true, false});
  ExpectPoolsMatchNaive({{1, 3, 60}, {1, 2, 21}, {1, 1, 20}, 2, true, true});
  ExpectPoolsMatchNaive({{1, 6, 90}, {1, 5, 5}, {1, 1, 1}, 40, true, false});
  ExpectPoolsMatchNaive({{1, 4, 99}, {1, 2, 2}, {1, 2, 2}, 2, false, true});
  for (const bool channels_first : {false, true}) {
    ExpectPoolsMatchNaive({{1, 7, 7}, {1, 7, 7}, {1, 1, 1}, 20, false, channels_first});
  }
}

AttrMap Window(const Dims& ksize, const Dims& strides, const char* padding = "VALID") {
  return {{"ksize", ksize}, {"strides", strides}, {"padding", padding}};
}

TEST(PoolingTest, WorksOnEveryType) {
  const AttrMap attrs = Window({1, 2, 2, 1}, {1, 1, 1, 1});
  for (const DataType type : {DT_DOUBLE, DT_HALF, DT_BFLOAT16, DT_INT8, DT_INT16, DT_INT32,
                              DT_INT64, DT_UINT8, DT_UINT16, DT_QINT8}) {
    const Tensor image = IotaTensor(type, {1, 2, 3, 1});
    ExpectEqual(RunOp("MaxPool", {image}, attrs), TensorOf(type, {1, 1, 2, 1}, {4, 5}));
    if (!DataTypeIsFloating(type)) continue;
    ExpectEqual(RunOp("AvgPool", {image}, attrs), TensorOf(type, {1, 1, 2, 1}, {2, 3}));
  }
}

TEST(PoolingTest, MaxPoolTakesExplicitPaddingSmallerThanItsWindow) {
  const Tensor image = AsTensor<float>({-1, -3, -2}, {1, 1, 3, 1});
  AttrMap attrs = Window({1, 1, 2, 1}, {1, 1, 1, 1}, "EXPLICIT");
  attrs.Set("explicit_paddings", Dims{0, 0, 0, 0, 1, 1, 0, 0});
  ExpectEqual(RunOp("MaxPool", {image}, attrs), AsTensor<float>({-1, -1, -2, -2}, {1, 1, 4, 1}));
  attrs.Set("explicit_paddings", Dims{0, 0, 0, 0, 2, 0, 0, 0});
  RUNNEL_EXPECT_ERROR(RunOp("MaxPool", {image}, attrs), "smaller than the window");
  attrs.Set("explicit_paddings", Dims{1, 0, 0, 0, 0, 0, 0, 0});
  RUNNEL_EXPECT_ERROR(RunOp("MaxPool", {image}, attrs), "0 for the batch");
}

TEST(PoolingTest, MaxPoolCanSlideOverChannels) {
  const Tensor image = IotaTensor(DT_FLOAT, {1, 2, 1, 4});
  const Tensor pairs = AsTensor<int32_t>({1, 1, 1, 2});
  ExpectEqual(RunOp("MaxPoolV2", {image, pairs, pairs}, {{"padding", "VALID"}}),
              AsTensor<float>({1, 3, 5, 7}, {1, 2, 1, 2}));
  RUNNEL_EXPECT_ERROR(RunOp("MaxPool", {image}, Window({1, 1, 1, 3}, {1, 1, 1, 3})),
                      "3 channels does not divide the 4");
}

TEST(PoolingTest, AHugeWindowCostsNoMoreThanTheImage) {
  const int64_t huge = int64_t{1} << 55;
  ExpectEqual(RunOp("MaxPool", {IotaTensor(DT_FLOAT, {1, 2, 2, 1})},
                    Window({1, huge, huge, 1}, {1, 1, huge, 1}, "SAME")),
              AsTensor<float>({3, 3}, {1, 2, 1, 1}));
}

TEST(PoolingTest, APaddedEmptyImageCostsNothingWhateverItsOtherSide) {
  const int64_t huge = int64_t{1} << 50;
  const Tensor lowest = AsTensor<float>({std::numeric_limits<float>::lowest()}, {1, 1, 1, 1});
  AttrMap tall = Window({1, huge, 2, 1}, {1, 1, 1, 1}, "EXPLICIT");
  tall.Set("explicit_paddings", Dims{0, 0, 0, 0, 1, 1, 0, 0});
  ExpectEqual(RunOp("MaxPool", {Tensor(DT_FLOAT, {1, huge, 0, 1})}, tall), lowest);
  AttrMap wide = Window({1, 2, huge, 1}, {1, 1, 1, 1}, "EXPLICIT");
  wide.Set("explicit_paddings", Dims{0, 0, 1, 1, 0, 0, 0, 0});
  ExpectEqual(RunOp("MaxPool", {Tensor(DT_FLOAT, {1, 0, huge, 1})}, wide), lowest);
}

TEST(PoolingTest, InfersPartialShapes) {
  const AttrMap attrs = Window({1, 3, 3, 1}, {1, 2, 2, 1}, "SAME");
  ExpectShapes(InferShapes("AvgPool", {{DT_FLOAT, {-1, 9, -1, 4}}}, attrs), "[?,5,?,4]");
  ExpectShapes(InferShapes("AvgPool", {DT_FLOAT}, attrs), "[?,?,?,?]");
}

TEST(PoolingTest, RefusesBadWindows) {
  const Tensor image(DT_FLOAT, {1, 2, 2, 1});
  const Dims ones(4, 1);
  RUNNEL_EXPECT_ERROR(RunOp("AvgPool", {image}, Window(ones, {1, 0, 1, 1})), "strides",
                      "[1,0,1,1]");
  RUNNEL_EXPECT_ERROR(RunOp("AvgPool", {image}, Window({2, 1, 1, 1}, ones)), "ksize", "batch");
  RUNNEL_EXPECT_ERROR(RunOp("AvgPool", {image}, Window(Dims(5, 1), ones)), "4 entries");
  RUNNEL_EXPECT_ERROR(RunOp("MaxPool", {image}, Window({1, 5, 1, 1}, ones)), "spans 5", "has 2");
  RUNNEL_EXPECT_ERROR(RunOp("MaxPool", {Tensor(DT_FLOAT, {2, 2})}, Window(ones, ones)), "rank 4");
}

}  // namespace
}  // namespace runnel::test
