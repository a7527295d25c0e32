// Rewrites and fast algorithms may round differently, but must not change what a graph means.

#include <cmath>

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using Ints = std::vector<int64_t>;

class HarmlessTest : public testing::Test {
 protected:
  Endpoint Product(const std::vector<float>& row, const std::vector<float>& column,
                   bool transposed = false, bool fed = false) {
    const int64_t n = std::ssize(row);
    const Tensor weights =
        AsTensor<float>(column, transposed ? TensorShape{1, n} : TensorShape{n, 1});
    return g.Add("MatMul",
                 {g.Feed(AsTensor<float>(row, {1, n})), fed ? g.Feed(weights) : g.Const(weights)},
                 {{"transpose_b", transposed}});
  }
  Endpoint Then(const Endpoint& x, const char* op, float constant) {
    return g.Add(op, {x, g.Scalar(constant)});
  }
  float Value(const Endpoint& y) { return g.Run({y}).value()[0].flat<float>()(0); }

  Endpoint Convolve(const Tensor& image, const Tensor& filter) {
    return g.Add("Conv2D", {g.Feed(image), g.Const(filter)},
                 {{"strides", Ints{1, 1, 1, 1}}, {"padding", "SAME"}});
  }

  TestGraph g;
};

TEST_F(HarmlessTest, AScaleNeitherOverflowsNorUnderflowsTheWeights) {
  for (const bool transposed : {false, true}) {
    for (const bool fed : {false, true}) {
      const auto scaled = [&](float x, float w, float scale) {
        return Value(Then(Product({2 * x, x}, {w, -w}, transposed, fed), "Mul", scale));
      };
      EXPECT_FLOAT_EQ(scaled(1e-20, 1e20, 1e20), 1e20);
      EXPECT_FLOAT_EQ(scaled(1e-37, 1e38, 10), 100);
      EXPECT_FLOAT_EQ(scaled(1e35, 1e-35, 1e-10), 1e-10);
    }
  }
}

TEST_F(HarmlessTest, TermsThatCancelExactlyStillDo) {
  const auto nine = [&] { return Product({1, 1, 1}, {2, 3, 4}); };
  EXPECT_EQ(Value(Then(Then(Then(nine(), "Sub", 9), "Mul", 1e9), "Sub", 2)), -2);
  EXPECT_EQ(Value(Then(Then(nine(), "Mul", 1e9), "Sub", 9 * 1e9f)), 0);
  EXPECT_EQ(Value(Then(Product({1, 1, 1}, {3e6, 4e6, -7e6}), "Mul", 0.7)), 0);
  EXPECT_FLOAT_EQ(Value(Then(Then(Product({1e6, 1}, {1, 1}), "Sub", 1e6), "Mul", 0.3)), 0.3);

  const auto one = [&](float value) { return g.Const(AsTensor<float>({value})); };
  const Endpoint y =
      Convolve(AsTensor<float>({1e6}, {1, 1, 1, 1}), AsTensor<float>({3}, {1, 1, 1, 1}));
  const Endpoint normalised = g.Add("FusedBatchNormV3", {y, one(0.7), one(0.1), one(3e6), one(1)},
                                    {{"is_training", false}});
  EXPECT_FLOAT_EQ(Value(normalised), 0.1);
}

TEST_F(HarmlessTest, AddingAndSubtractingALargeNumberStillRounds) {
  constexpr float kRounder = 12582912;
  const Endpoint sum = Product({0.4, 0.4, 0.4, 0.4}, {1, 1, 1, 1});
  EXPECT_EQ(Value(Then(Then(sum, "AddV2", kRounder), "Sub", kRounder)), 2);
}

TEST_F(HarmlessTest, AMarkSpoilsOnlyThePixelsWhoseWindowsHoldIt) {
  AllowManyThreads();
  // Many large tiles, few large ones, and small ones.
  for (const auto& [size, channels] : {std::pair(33, 32), {24, 64}, {7, 128}}) {
    const Tensor clean = RandomTensor(DT_FLOAT, {2, size, size, channels}, 1, -1, 1);
    const Tensor filter = RandomTensor(DT_FLOAT, {3, 3, channels, channels}, 2, -0.1, 0.1);
    const Endpoint bias = g.Weights({channels}), residual = g.Feed(clean.shape());
    const auto layer = [&](const Tensor& image) {
      const Endpoint y = g.Add("BiasAdd", {Then(Convolve(image, filter), "Mul", 0.5), bias});
      return g.Add("Tanh", {g.Add("AddV2", {y, residual})});
    };
    const Tensor want = g.Run({layer(clean)}, {.optimize = false}).value()[0];
    for (const float mark : {NAN, INFINITY, -1e9f, -9999.f, 3e38f}) {
      Tensor image = clean.DeepCopy().value();
      image.tensor<float, 4>()(1, 4, 3, 5) = mark;
      const Endpoint y = layer(image);
      Tensor got = g.Run({y}, {.num_threads = 1}).value()[0];
      ExpectEqual(g.Run({y}, {.num_threads = 3}).value()[0], got, Tolerance::kNone);
      for (int i = 0; i < 9 * channels; ++i) {
        const int row = 3 + i % 3, column = 2 + i / 3 % 3;
        float& inside = got.tensor<float, 4>()(1, row, column, i / 9);
        EXPECT_EQ(std::isnan(inside), std::isnan(mark));
        inside = want.tensor<float, 4>()(1, row, column, i / 9);
      }
      ExpectClose(got, want, 1e-4);
    }
  }
}

TEST_F(HarmlessTest, AnInfiniteWeightGivesInfinityAndNotNan) {
  Tensor filter = RandomTensor(DT_FLOAT, {3, 3, 32, 32}, 1);
  filter.tensor<float, 4>()(1, 1, 0, 0) = INFINITY;
  EXPECT_EQ(Value(Convolve(RandomTensor(DT_FLOAT, {1, 32, 32, 32}, 2, 1, 2), filter)), INFINITY);
}

TEST_F(HarmlessTest, WithoutOptimisingAConvolutionOfIntegersIsExact) {
  const auto whole = [](Tensor x) {
    for (float& element : x.flat<float>()) element = std::round(element);
    return x;
  };
  const Endpoint y = Convolve(whole(RandomTensor(DT_FLOAT, {1, 32, 32, 32}, 1, -9, 9)),
                              whole(RandomTensor(DT_FLOAT, {3, 3, 32, 32}, 2, -9, 9)));
  const Tensor got = g.Run({y}, {.optimize = false}).value()[0];
  ExpectEqual(got, whole(got.DeepCopy().value()), Tolerance::kNone);
}

}  // namespace
}  // namespace runnel::test
