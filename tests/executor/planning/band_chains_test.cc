// Layers that run together in bands must give the bits of the same layers run one by one.

#include <random>

#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/executor/test_graph.h"
#include "runnel/tests/setting.h"

namespace runnel::test {
namespace {

// Layers on images that are too large for the cache. Each ends a fused step.
class RandomNetwork {
 public:
  explicit RandomNetwork(uint64_t seed) : random_(seed) {
    layers.push_back(g.Feed({Draw(1, 2), 2 * Draw(50, 90), 2 * Draw(60, 100), Draw(1, 12)}));
    for (int64_t count = Draw(2, 6); count > 0; --count) layers.push_back(Next(layers.back()));
  }

  TestGraph g;
  Endpoints layers;

 private:
  int64_t Draw(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

  Endpoint Convolve(const Endpoint& x, bool is_depthwise, int64_t size, int64_t outputs) {
    // A stride of 1 x 1 filters would move into the layer before, and change its algorithm.
    const bool is_plain = size == 1 || outputs == x.shape().dim(3) || Draw(0, 2) > 0;
    const int64_t stride = is_plain ? 1 : Draw(1, 2), dilation = is_plain ? 1 : 3 - stride;
    const Endpoint filter =
        g.Weights({size, size, x.shape().dim(3), is_depthwise ? 1 : outputs}, -0.3, 0.3);
    return g.Add(is_depthwise ? "DepthwiseConv2dNative" : "Conv2D", {x, filter},
                 {{"strides", Dims{1, stride, stride, 1}},
                  {"dilations", Dims{1, dilation, dilation, 1}},
                  {"padding", is_plain || Draw(0, 1) ? "SAME" : "VALID"}});
  }

  Endpoint Next(const Endpoint& x) {
    const auto height = static_cast<int32_t>(x.shape().dim(1));
    const auto width = static_cast<int32_t>(x.shape().dim(2));
    const Endpoint& earlier = layers[random_() % layers.size()];
    const bool has_same_pixels = earlier.shape().Subshape(0, 3) == x.shape().Subshape(0, 3);
    switch (Draw(0, 8)) {
      case 0:
        return g.Add(Draw(0, 1) ? "MaxPool" : "AvgPool", {x},
                     {{"ksize", Dims{1, Draw(2, 3), 2, 1}},
                      {"strides", Dims{1, 2, 2, 1}},
                      {"padding", "SAME"}});
      case 1:
        if (height > 100) break;
        return g.Add("ResizeNearestNeighbor", {x, g.Ints({2 * height, 2 * width})});
      case 2:
        if (!has_same_pixels) break;
        return g.Add("ConcatV2", {x, earlier, g.Const(Tensor(3))});
      case 3:
        return g.Add("PadV2", {x, g.Const(AsTensor<int32_t>({0, 0, 2, 1, 0, 3, 0, 0}, {4, 2})),
                               g.Scalar(0.5)});
      case 4:
        return g.Add("AddV2", {Convolve(x, false, 3, x.shape().dim(3)), x});
      case 5:
      case 6:
        return g.Add("Relu6", {Convolve(x, true, 2 * Draw(1, 2) + 1, 0)});
    }
    return g.Add("Relu", {Convolve(x, false, 2 * Draw(0, 1) + 1, Draw(1, 5) * Draw(4, 8))});
  }

  std::mt19937 random_;
};

bool HasChain(const TestGraph& g, const Endpoints& fetches, const SessionOptions& options) {
  Profile profile;
  const Callable call = Session(g.graph(), options).Prepare(g.feeds(), fetches, {}).value();
  RUNNEL_EXPECT_OK(call.Run(g.feed_values(), nullptr, {}, &profile));
  return std::ranges::count(profile.events, "_Chain", &Profile::Event::op) > 0;
}

// Each layer in a run of its own, which is fed all those before it.
std::vector<Tensor> OneByOne(const RandomNetwork& network) {
  const Session session(network.g.graph(), {.num_threads = 1});
  std::vector<Tensor> values = network.g.feed_values(), out;
  for (auto layer = network.layers.begin() + 1; layer != network.layers.end(); ++layer) {
    const Endpoints fed(network.layers.begin(), layer);
    RUNNEL_EXPECT_OK(session.Prepare(fed, {*layer}, {}).value().Run(values, &out));
    values.push_back(out.at(0));
  }
  return values;
}

TEST(BandChainsTest, GiveTheBitsOfSeparateLayersOnAnyThreads) {
  const int64_t first = Setting("RUNNEL_SEED", 1), cases = Setting("RUNNEL_CASES", 12);
  int with_chains = 0;
  for (int64_t seed = first; seed < first + cases; ++seed) {
    SCOPED_TRACE(internal::Text("RUNNEL_SEED=", seed));
    const RandomNetwork network(seed);
    const Endpoints fetches = {network.layers.back(), network.layers[seed % 2 * 2]};
    const std::vector<Tensor> expected = OneByOne(network);
    for (const int threads : {1, 2, 3}) {
      RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, network.g.Run(fetches, {.num_threads = threads}));
      EXPECT_TRUE(internal::SameBits(out[0], expected.back())) << threads << " threads";
      EXPECT_TRUE(internal::SameBits(out[1], expected[seed % 2 * 2])) << threads << " threads";
    }
    with_chains += HasChain(network.g, fetches, {.num_threads = 2});
  }
  EXPECT_GE(with_chains, cases / 4);
}

}  // namespace
}  // namespace runnel::test
