// The gradients of pooling, batch normalisation and fake quantisation, however their loops are cut.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "runnel/tensor/runtime_types.h"
#include "runnel/testing/run_op.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

double Dot(const Tensor& a, const Tensor& b) {
  const auto x = a.flat<float>();
  return std::inner_product(x.begin(), x.end(), b.flat<float>().begin(), 0.0, std::plus<>(),
                            std::multiplies<double>());
}

// An average is linear in its input. A maximum picks from it, as its second-order gradient picks
// from any tensor. So each gradient is the transpose of something simpler.
TEST(PoolGradientTest, IsTheTransposeOfPoolingOnAnyThreads) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) -> int64_t { return low + random() % (high - low + 1); };
  for (int trial = 0; trial < 48; ++trial) {
    const bool tiles = trial % 3 == 0, channels_first = trial % 5 == 0;
    Dims shape = {draw(1, 2), draw(2, 3), draw(20, 40), draw(8, 19), trial % 2 ? 3 : 21};
    Dims ksize = {1, draw(1, 2), draw(1, 4), draw(1, 3), 1};
    Dims strides = tiles ? ksize : Dims{1, draw(1, 2), draw(1, 3), draw(1, 3), 1};
    for (Dims* dims : {&shape, &ksize, &strides}) {
      if (channels_first) std::rotate(dims->begin() + 1, dims->end() - 1, dims->end());
    }
    const AttrMap attrs = {{"ksize", ksize},
                           {"strides", strides},
                           {"padding", draw(0, 1) ? "SAME" : "VALID"},
                           {"data_format", channels_first ? "NCDHW" : "NDHWC"}};
    SCOPED_TRACE(internal::Text(shape, " ", ksize, " ", strides));
    TestGraph g;
    const Tensor image = RandomTensor(DT_FLOAT, shape, trial);
    const Tensor probe = RandomTensor(DT_FLOAT, shape, trial + 100);
    const Tensor maxima = RunOp("MaxPool3D", {image}, attrs).value();
    const Tensor gradient = RandomTensor(DT_FLOAT, maxima.shape(), trial + 200);
    const Endpoint x = g.Add("Neg", {g.Feed(RunOp("Neg", {image}).value())});  // Not kept.
    const Endpoint dy = g.Feed(gradient);
    const Endpoints fetches = {
        g.Add("MaxPool3DGrad", {x, g.Feed(maxima), dy}, attrs),
        g.Add("AvgPool3DGrad", {g.Const(internal::MakeInts(DT_INT32, {5}, shape)), dy}, attrs)};
    const std::vector<Tensor> got = g.Run(fetches, {.num_threads = 1}).value();
    const std::vector<Tensor> shared = g.Run(fetches, {.num_threads = 3}).value();
    for (int i = 0; i < 2; ++i) EXPECT_TRUE(got[i].tensor_data() == shared[i].tensor_data());
    ExpectEqual(RunOp("MaxPool3DGradGrad", {image, maxima, image}, attrs), maxima);
    EXPECT_NEAR(Dot(got[0], probe),
                Dot(gradient, *RunOp("MaxPool3DGradGrad", {image, maxima, probe}, attrs)), 1e-4);
    EXPECT_NEAR(Dot(got[1], probe), Dot(gradient, *RunOp("AvgPool3D", {probe}, attrs)), 1e-4);
  }
}

TEST(BatchNormGradientTest, MatchesTheFormulaInManyPartsAndOnAnyThreads) {
  for (const auto& [format, shape] : {std::pair("NHWC", TensorShape{5, 21, 13, 19}),
                                      {"NHWC", {3, 1, 2, 1100}},
                                      {"NCHW", {5, 19, 21, 13}}}) {
    const bool is_last = format[1] == 'H';
    const int64_t channels = shape.dim(is_last ? 3 : 1), inner = is_last ? 1 : shape.Count(2);
    const int64_t size = shape.num_elements(), samples = size / channels;
    const Tensor image = RandomTensor(DT_FLOAT, shape, 1), dy = RandomTensor(DT_FLOAT, shape, 2);
    const float *x = image.flat<float>().data(), *gradient = dy.flat<float>().data();
    std::vector<double> mean(channels), variance(channels), sums(channels), products(channels);
    for (int64_t i = 0; i < size; ++i) mean[i / inner % channels] += double{x[i]} / samples;
    for (int64_t i = 0; i < size; ++i) {
      const int64_t k = i / inner % channels;
      variance[k] += std::pow(x[i] - mean[k], 2) / samples;
      sums[k] += gradient[i];
      products[k] += gradient[i] * (x[i] - mean[k]);
    }
    std::vector<double> for_x(size);
    for (int64_t i = 0; i < size; ++i) {
      const int64_t k = i / inner % channels;
      const double shared = sums[k] + (x[i] - mean[k]) * products[k] / (variance[k] + 1);
      for_x[i] = (gradient[i] - shared / samples) / std::sqrt(variance[k] + 1);
    }

    TestGraph g;
    const AttrMap attrs = {{"data_format", format}, {"epsilon", 1.f}};
    const Endpoint ones = g.Feed(TensorOf(DT_FLOAT, {channels}, std::vector<double>(channels, 1)));
    const Endpoint in = g.Feed(image);
    const Endpoint y = g.Add("FusedBatchNorm", {in, ones, ones, ones, ones}, attrs);
    const Endpoint dx =
        g.Add("FusedBatchNormGrad", {g.Feed(dy), in, ones, {y.node, 3}, {y.node, 4}}, attrs);
    const Endpoints fetches = {{y.node, 4}, dx, {dx.node, 2}};
    const std::vector<Tensor> got = g.Run(fetches, {.num_threads = 1}).value();
    const std::vector<Tensor> shared = g.Run(fetches, {.num_threads = 3}).value();
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(got[i].tensor_data() == shared[i].tensor_data());
    ExpectClose(got[0], TensorOf(DT_FLOAT, {channels}, variance), 1e-6);
    ExpectClose(got[1], TensorOf(DT_FLOAT, shape, for_x), 1e-6);
    ExpectClose(got[2], TensorOf(DT_FLOAT, {channels}, sums), 2e-5);
  }
}

TEST(FakeQuantGradientTest, EachChannelOfALargeTensorHasItsOwnRange) {
  constexpr int kChannels = 3, kCount = 20001 * kChannels;
  const Tensor x = RandomTensor(DT_FLOAT, {kCount / kChannels, kChannels}, 1, -300, 300);
  const Tensor dy = RandomTensor(DT_FLOAT, x.shape(), 2);
  const Tensor min = AsTensor<float>({-100, 0, -5}), max = AsTensor<float>({155, 0, 250});
  std::vector<double> rounded(kCount), for_x(kCount), for_min(kChannels), for_max(kChannels);
  for (int i = 0; i < kCount; ++i) {
    const int k = i % kChannels;
    const float value = x.flat<float>()(i), low = min.flat<float>()(k), high = max.flat<float>()(k);
    rounded[i] = std::floor(std::clamp(value, low, high) - low + low + 0.5f);
    double& receiver = k == 1         ? for_x[i]
                       : value < low  ? for_min[k]
                       : value > high ? for_max[k]
                                      : for_x[i];
    receiver += dy.flat<float>()(i);
  }
  ExpectEqual(RunOp("FakeQuantWithMinMaxVarsPerChannel", {x, min, max}),
              TensorOf(DT_FLOAT, x.shape(), rounded));
  const std::vector<Tensor> got =
      RunOpOutputs("FakeQuantWithMinMaxVarsPerChannelGradient", {dy, x, min, max}).value();
  ExpectEqual(got[0], TensorOf(DT_FLOAT, x.shape(), for_x));
  ExpectEqual(got[1], TensorOf(DT_FLOAT, {kChannels}, for_min));
  ExpectEqual(got[2], TensorOf(DT_FLOAT, {kChannels}, for_max));
}

}  // namespace
}  // namespace runnel::test
