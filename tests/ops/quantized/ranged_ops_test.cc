// TensorFlow's quantised ops, where its recorded answers cannot speak: on every target, and on
// inputs that it refuses or gets wrong.

#include <limits>
#include <vector>

#include "runnel/testing/testing.h"
#include "runnel/tests/simd/for_each_target.h"

namespace runnel::test {
namespace {

Tensor Bytes(const TensorShape& shape, uint64_t seed = 1) {
  return RandomTensor(DT_QUINT8, shape, seed, 0, 256);
}

std::vector<Tensor> WithEnds(std::vector<Tensor> inputs, const std::vector<float>& ends) {
  for (const float end : ends) inputs.emplace_back(end);
  return inputs;
}

void ExpectSameOnEveryTarget(const char* op, const std::vector<Tensor>& inputs,
                             const AttrMap& attrs = {}) {
  SCOPED_TRACE(op);
  const auto best = RunOp(op, inputs, attrs);
  internal::simd::ForEachForm([&] { ExpectEqual(RunOp(op, inputs, attrs), best); });
}

TEST(RangedOpsTest, GiveTheSameBitsOnEveryTarget) {
  const Tensor image = Bytes({2, 9, 11, 21}), channels = Bytes({21}, 2);
  const Tensor reals = RandomTensor(DT_FLOAT, {101, 21}, 3, -3, 3);
  const std::vector<float> one = {-1.3f, 2.2f}, two = {-1.3f, 2.2f, -0.4f, 0.7f};
  const AttrMap window = {
      {"ksize", Dims{1, 3, 3, 1}}, {"strides", Dims{1, 1, 2, 1}}, {"padding", "SAME"}};
  for (const char* mode : {"MIN_COMBINED", "MIN_FIRST", "SCALED"}) {
    ExpectSameOnEveryTarget("QuantizeV2", WithEnds({reals}, one),
                            {{"T", DT_QINT8}, {"mode", mode}});
    ExpectSameOnEveryTarget("Dequantize", WithEnds({image}, one), {{"mode", mode}});
  }
  const Tensor unused(DT_FLOAT, {21});
  ExpectSameOnEveryTarget("QuantizeAndDequantizeV2", {reals, unused, unused}, {{"axis", 1}});
  ExpectSameOnEveryTarget("QuantizedConv2D", WithEnds({image, Bytes({3, 3, 21, 70})}, two),
                          {{"strides", Dims{1, 1, 1, 1}}, {"padding", "SAME"}});
  ExpectSameOnEveryTarget("QuantizedMatMul", WithEnds({Bytes({9, 2100}), Bytes({2100, 3})}, two));
  ExpectSameOnEveryTarget("QuantizedAdd", WithEnds({image, channels}, two));
  ExpectSameOnEveryTarget("QuantizedMul", WithEnds({image, channels}, two));
  ExpectSameOnEveryTarget("QuantizedBiasAdd", WithEnds({image, channels}, two),
                          {{"out_type", DT_QINT32}});
  ExpectSameOnEveryTarget("QuantizedRelu", WithEnds({image}, one));
  ExpectSameOnEveryTarget("QuantizedMaxPool", WithEnds({image}, one), window);
  ExpectSameOnEveryTarget("QuantizedAvgPool", WithEnds({image}, one), window);
  ExpectSameOnEveryTarget("QuantizedInstanceNorm", WithEnds({image}, one));
  ExpectSameOnEveryTarget("QuantizeDownAndShrinkRange",
                          WithEnds({RandomTensor(DT_QINT32, {999}, 4, -1e8, 3e8)}, {-50, 50}),
                          {{"out_type", DT_QUINT8}});
}

TEST(RequantizeTest, SaturatesFarOutsideTheRequestedRange) {
  const Tensor codes = TensorOf(DT_QINT32, {5}, {-2147483648.0, -3e6, 100, 3e6, 2147483647});
  internal::simd::ForEachTarget([&] {
    ExpectEqual(RunOp("Requantize", WithEnds({codes}, {-0x1p31f, 0x1p31f, 0, 255}),
                      {{"out_type", DT_QUINT8}}),
                TensorOf(DT_QUINT8, {5}, {0, 0, 100, 255, 255}));
  });
}

TEST(RequantizeTest, ShrinksToANarrowRangeFarBelowZero) {
  const Tensor codes = TensorOf(DT_QINT32, {3}, {-100255, -100200, -100000});
  ExpectEqual(RunOp("QuantizeDownAndShrinkRange", WithEnds({codes}, {-0x1p31f, 0x1p31f}),
                    {{"out_type", DT_QUINT8}}),
              TensorOf(DT_QUINT8, {3}, {0, 55, 255}));
}

TEST(QuantizeTest, GivesTheGreatestWideCodeAtTheEndOfTheRange) {
  ExpectEqual(
      RunOp("QuantizeV2", WithEnds({AsTensor<float>({-9, 9})}, {-1, 1}), {{"T", DT_QINT32}}),
      TensorOf(DT_QINT32, {2}, {-2147483648.0, 2147483647}));
}

TEST(QuantizedConv2DTest, PadsWithZeroWhereTheRangeLiesBelowIt) {
  // The codes stand for -300 + code, and the weights for themselves.
  const Tensor image = TensorOf(DT_QUINT8, {1, 1, 3, 1}, {0, 100, 200});
  const Tensor filter = TensorOf(DT_QUINT8, {1, 3, 1, 1}, {1, 2, 3});
  for (const Inputs given : {Inputs::kConstant, Inputs::kFed}) {
    ExpectEqual(RunOp("QuantizedConv2D", WithEnds({image, filter}, {-300, -45, 0, 255}),
                      {{"strides", Dims{1, 1, 1, 1}}, {"padding", "SAME"}}, given),
                TensorOf(DT_QINT32, {1, 1, 3, 1}, {-1200, -1000, -400}));
  }
}

TEST(QuantizedMatMulTest, SumsNothingToZero) {
  ExpectEqual(RunOp("QuantizedMatMul", WithEnds({Bytes({2, 0}), Bytes({0, 1})}, {0, 1, 0, 1})),
              TensorOf(DT_QINT32, {2, 1}, {0, 0}));
}

TEST(QuantizedMulTest, BroadcastsBothOperands) {
  const Tensor x = TensorOf(DT_QUINT8, {2, 1}, {2, 3}), y = TensorOf(DT_QUINT8, {3}, {1, 5, 7});
  ExpectEqual(RunOp("QuantizedMul", WithEnds({x, y}, {0, 255, -1, 254})),
              TensorOf(DT_QINT32, {2, 3}, {0, 8, 12, 0, 12, 18}));
}

TEST(QuantizedBatchNormTest, DoesNotOverflowOnLargeProducts) {
  const auto code = [](double value) { return TensorOf(DT_QUINT8, {1}, {value}); };
  const Tensor low(0.f), high(255.f), x = TensorOf(DT_QUINT8, {1, 1, 1, 1}, {200});
  const auto result = RunOp(
      "QuantizedBatchNormWithGlobalNormalization",
      {x, low, high, code(0), low, high, code(1), low, high, code(0), low, high, code(10), low,
       high},
      {{"out_type", DT_QINT32}, {"variance_epsilon", 0.f}, {"scale_after_normalization", true}});
  ExpectEqual(result, TensorOf(DT_QINT32, {1, 1, 1, 1}, {2000 * 2048}));
}

TEST(RangedOpsTest, RefuseARangeThatIsNoScalar) {
  RUNNEL_EXPECT_ERROR(RunOp("QuantizedRelu", {Bytes({2}), Tensor(0.f), AsTensor<float>({1, 2})}),
                      "scalar", "input 2", "[2]");
}

TEST(RangedOpsTest, ATinyRangeDecodesToZerosAndNotToNaN) {
  for (const float max : {std::numeric_limits<float>::min(), 1e-44f}) {
    ExpectEqual(RunOp("Dequantize", WithEnds({RandomTensor(DT_QUINT8, {2}, 1, 0, 1)}, {0, max}),
                      {{"mode", "MIN_FIRST"}}),
                AsTensor<float>({0, 0}));
  }
}

}  // namespace
}  // namespace runnel::test
