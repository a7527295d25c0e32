// Softmax, losses, normalisation and quantisation.

#include <cmath>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

template <typename T>
class FloatLayerTest : public ::testing::Test {
 protected:
  static Tensor Of(const TensorShape& shape, absl::Span<const double> values) {
    return TensorOf(DataTypeToEnum<T>::value, shape, values);
  }
  // Their probabilities are 1/4 and 3/4, then 1/2 each.
  const Tensor logits_ = Of({2, 2}, {0, std::log(3), 500, 500});
};
using FloatTypes = ::testing::Types<float, double, half, bfloat16>;
TYPED_TEST_SUITE(FloatLayerTest, FloatTypes);

TYPED_TEST(FloatLayerTest, SoftmaxGivesProbabilities) {
  ExpectClose(RunOp("Softmax", {this->logits_}), this->Of({2, 2}, {0.25, 0.75, 0.5, 0.5}));
  ExpectClose(RunOp("LogSoftmax", {this->Of({2}, {-1000, 0})}), this->Of({2}, {-1000, 0}));
}

TYPED_TEST(FloatLayerTest, CrossEntropiesGiveTheLossAndItsGradient) {
  for (const auto& outputs :
       {RunOpOutputs("SoftmaxCrossEntropyWithLogits", {this->logits_, this->Of({2}, {1, 0})}),
        RunOpOutputs("SparseSoftmaxCrossEntropyWithLogits",
                     {this->logits_, AsTensor<int32_t>({0, 0})})}) {
    RUNNEL_ASSERT_OK(outputs);
    ExpectClose(outputs->at(0), this->Of({2}, {std::log(4), std::log(2)}));
    ExpectClose(outputs->at(1), this->Of({2, 2}, {-0.75, 0.75, -0.5, 0.5}));
  }
}

TYPED_TEST(FloatLayerTest, L2LossIsHalfTheSumOfSquares) {
  ExpectEqual(RunOp("L2Loss", {this->Of({2, 1}, {3, -1})}), this->Of({}, {5}));
  ExpectEqual(RunOp("L2Loss", {this->Of({0}, {})}), this->Of({}, {0}));
}

TEST(LossTest, RefusesBadShapesAndLabels) {
  const Tensor logits = AsTensor<float>({1, 2}, {1, 2});
  RUNNEL_EXPECT_ERROR(RunOp("Softmax", {Tensor(1.f)}), "logits", "rank 1 or more");
  RUNNEL_EXPECT_ERROR(RunOp("SoftmaxCrossEntropyWithLogits", {logits, Tensor(DT_FLOAT, {1, 3})}),
                      "[1,2]", "[1,3]");
  RUNNEL_EXPECT_ERROR(
      RunOp("SparseSoftmaxCrossEntropyWithLogits", {logits, AsTensor<int64_t>({2})}),
      "labels[0] is 2", "[0, 2)");
}

TEST(InTopKTest, FavoursTiesAndRejectsWhatCannotBeRanked) {
  const Tensor scores = AsTensor<float>({1, 1, 1, 2, 2, NAN, 2, 1}, {4, 2});
  const Tensor targets = AsTensor<int32_t>({1, 0, 0, 2});
  ExpectEqual(RunOp("InTopKV2", {scores, targets, Tensor(1)}),
              AsTensor<bool>({true, false, false, false}));
  ExpectEqual(RunOp("InTopK", {scores, targets}, {{"k", 2}}),
              AsTensor<bool>({true, true, false, false}));
}

TEST(InTopKTest, LooksAtEveryClassOfALongRow) {
  Tensor scores = IotaTensor(DT_FLOAT, {4, 70});
  scores.flat<float>()(2 * 70 + 3) = scores.flat<float>()(3 * 70 + 68) = -INFINITY;
  ExpectEqual(RunOp("InTopKV2", {scores, AsTensor<int32_t>({30, 29, 69, 69}), Tensor(40)}),
              AsTensor<bool>({true, false, false, false}));
}

std::vector<Tensor> BatchNormInputs(const Tensor& x) {
  return {x, AsTensor<float>({2, 3}), AsTensor<float>({10, 20}), AsTensor<float>({1, 2}),
          AsTensor<float>({3, 0})};
}

TEST(BatchNormTest, InferenceUsesTheGivenStatisticsInEveryLayout) {
  const auto expect = [](const char* format, const TensorShape& shape, absl::Span<const double> y) {
    for (const Inputs given : {Inputs::kConstant, Inputs::kFed}) {
      for (const DataType type : {DT_FLOAT, DT_HALF}) {
        ExpectClose(
            RunOp("FusedBatchNormV3", BatchNormInputs(IotaTensor(type, shape)),
                  {{"is_training", false}, {"epsilon", 1.f}, {"data_format", format}}, given),
            TensorOf(type, shape, y));
      }
    }
  };
  expect("NHWC", {1, 2, 1, 2}, {9, 17, 11, 23});
  expect("NDHWC", {2, 1, 1, 1, 2}, {9, 17, 11, 23});
  expect("NCHW", {2, 2, 1, 2}, {9, 10, 20, 23, 13, 14, 32, 35});
  expect("NCDHW", {1, 2, 2, 1, 1}, {9, 10, 20, 23});
}

TEST(BatchNormTest, TrainingUsesTheBatchAndBlendsItsUnbiasedVariance) {
  const Tensor x = AsTensor<float>({1000, 0, 1002, 8}, {2, 1, 1, 2});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs,
                              RunOpOutputs("FusedBatchNorm", BatchNormInputs(x),
                                           {{"epsilon", 0.f}, {"exponential_avg_factor", 0.5f}}));
  ExpectClose(outputs[0], AsTensor<float>({8, 17, 12, 23}, x.shape()));
  ExpectClose(outputs[1], AsTensor<float>({501, 3}));
  ExpectClose(outputs[2], AsTensor<float>({2.5, 16}));
  ExpectClose(outputs[3], AsTensor<float>({1001, 4}));
  ExpectClose(outputs[4], AsTensor<float>({1, 16}));
}

TEST(BatchNormTest, NeedsStatisticsOnlyWhereItReadsThem) {
  std::vector<Tensor> inputs = BatchNormInputs(IotaTensor(DT_FLOAT, {1, 1, 1, 2}));
  inputs[3] = inputs[4] = Tensor(DT_FLOAT, {0});
  ExpectClose(RunOp("FusedBatchNormV2", inputs), AsTensor<float>({10, 20}, {1, 1, 1, 2}));
  RUNNEL_EXPECT_ERROR(RunOp("FusedBatchNormV2", inputs, {{"is_training", false}}), "mean",
                      "2 channels", "[0]");
}

TEST(BatchNormTest, AnEmptyBatchHasNoStatistics) {
  ExpectEqual(
      RunOpOutputs("FusedBatchNormV3", BatchNormInputs(Tensor(DT_FLOAT, {0, 3, 3, 2})))->at(1),
      AsTensor<float>({NAN, NAN}));
}

TEST(LocalResponseNormTest, MatchesTheFormula) {
  constexpr int kDepth = 37;
  const Tensor x = RandomTensor(DT_FLOAT, {1, 9, 7, kDepth}, 1);
  const float* values = x.flat<float>().data();
  for (const auto& [radius, beta] : {std::pair(0, 1.f), {2, 0.75f}, {1000, 0.5f}}) {
    std::vector<double> wanted(values, values + x.NumElements());
    for (int i = 0; i < x.NumElements(); ++i) {
      double sum = 0;
      for (int j = i - i % kDepth; j / kDepth == i / kDepth; ++j) {
        if (std::abs(i - j) <= radius) sum += values[j] * values[j];
      }
      wanted[i] /= std::pow(2 + 0.25 * sum, beta);
    }
    ExpectClose(RunOp("LRN", {x},
                      {{"depth_radius", radius}, {"bias", 2.f}, {"alpha", 0.25f}, {"beta", beta}}),
                TensorOf(DT_FLOAT, x.shape(), wanted));
  }
  RUNNEL_EXPECT_ERROR(RunOp("LRN", {x}, {{"depth_radius", -1}}), "depth_radius", "got -1");
}

TEST(FakeQuantTest, ShiftsTheRangeUntilZeroIsALevel) {
  const Tensor x = AsTensor<float>({-5, -0.4, 0.6, 5});
  const Tensor wanted = AsTensor<float>({-1, 0, 1, 2});
  ExpectEqual(
      RunOp("FakeQuantWithMinMaxArgs", {x}, {{"min", -1.25f}, {"max", 1.75f}, {"num_bits", 2}}),
      wanted);
  ExpectEqual(
      RunOp("FakeQuantWithMinMaxVars", {x, Tensor(-1.25f), Tensor(1.75f)}, {{"num_bits", 2}}),
      wanted);
  ExpectEqual(RunOp("FakeQuantWithMinMaxVars", {x, Tensor(-2.f), Tensor(2.f)},
                    {{"num_bits", 2}, {"narrow_range", true}}),
              AsTensor<float>({-2, 0, 0, 2}));
}

TEST(FakeQuantTest, EachChannelHasItsRangeAndACollapsedOneGivesZero) {
  ExpectEqual(RunOp("FakeQuantWithMinMaxVarsPerChannel",
                    {AsTensor<float>({1.2, 1.2, 9, 9}, {2, 2}), AsTensor<float>({0, 0}),
                     AsTensor<float>({0, 3})},
                    {{"num_bits", 2}}),
              AsTensor<float>({0, 1, 0, 3}, {2, 2}));
  ExpectEqual(RunOp("FakeQuantWithMinMaxVars", {Tensor(4.f), Tensor(0.f), Tensor(0.f)}),
              Tensor(0.f));
}

TEST(FakeQuantTest, RefusesBadAttrs) {
  RUNNEL_EXPECT_ERROR(RunOp("FakeQuantWithMinMaxArgs", {Tensor(1.f)}, {{"num_bits", 17}}),
                      "got 17");
  RUNNEL_EXPECT_ERROR(RunOp("FakeQuantWithMinMaxArgs", {Tensor(1.f)}, {{"min", 7.f}}), "7 and 6");
}

TEST(DequantizeTest, FollowsEachMode) {
  const auto decode = [](DataType type, absl::Span<const double> codes, float min, float max,
                         const AttrMap& attrs) {
    return RunOp("Dequantize", {TensorOf(type, {2}, codes), Tensor(min), Tensor(max)}, attrs);
  };
  ExpectEqual(decode(DT_QUINT8, {0, 255}, -1.5, 508.5, {}), AsTensor<float>({-1.5, 508.5}));
  ExpectEqual(decode(DT_QINT8, {-128, 0}, -1.5, 508.5, {}), AsTensor<float>({-1.5, 254.5}));
  ExpectEqual(decode(DT_QINT8, {-128, 0}, -1.5, 508.5, {{"mode", "MIN_FIRST"}}),
              AsTensor<float>({-2, 254}));
  ExpectEqual(decode(DT_QUINT8, {0, 3}, -9, 510, {{"mode", "SCALED"}}), AsTensor<float>({0, 6}));
  ExpectEqual(decode(DT_QINT8, {-1, 3}, -256, 1, {{"mode", "SCALED"}, {"dtype", DT_BFLOAT16}}),
              TensorOf(DT_BFLOAT16, {2}, {-2, 6}));
  ExpectEqual(decode(DT_QINT8, {-1, 3}, -254, 1, {{"mode", "SCALED"}, {"narrow_range", true}}),
              AsTensor<float>({-2, 6}));
}

TEST(DequantizeTest, TakesARangeForEachSliceOfAnAxis) {
  const std::vector<Tensor> inputs = {IotaTensor(DT_QUINT8, {2, 2, 2}), AsTensor<float>({0, 10}),
                                      AsTensor<float>({255, 520})};
  ExpectEqual(RunOp("Dequantize", inputs, {{"axis", 1}}),
              AsTensor<float>({0, 1, 14, 16, 4, 5, 22, 24}, {2, 2, 2}));
  RUNNEL_EXPECT_ERROR(RunOp("Dequantize", inputs), "axis -1", "[2] and [2]");
  RUNNEL_EXPECT_ERROR(RunOp("Dequantize", inputs, {{"axis", 3}}), "got 3");
}

}  // namespace
}  // namespace runnel::test
