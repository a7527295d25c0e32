// The array ops that compute with their elements.

#include <cmath>

#include "tests/ops/array/array_testing.h"

namespace runnel::test {
namespace {

Tensor Floats(absl::Span<const float> values) { return AsTensor<float>(values); }

template <typename T>
class RealArrayTest : public ::testing::Test {
 protected:
  static Tensor Values(const TensorShape& shape, absl::Span<const double> values) {
    return TensorOf(DataTypeToEnum<T>::value, shape, values);
  }
};
using RealTypes = ::testing::Types<float, double, half, int8_t, uint16_t, int32_t, int64_t>;
TYPED_TEST_SUITE(RealArrayTest, RealTypes);

TYPED_TEST(RealArrayTest, ScattersCombineRepeatedIndices) {
  const auto values = &TestFixture::Values;
  const std::vector<Tensor> inputs = {values({3}, {9, 9, 9}), Ints({2, 0, 2}, {3, 1}),
                                      values({3}, {1, 3, 4})};
  ExpectEqual(RunOp("TensorScatterAdd", inputs), values({3}, {12, 9, 14}));
  ExpectEqual(RunOp("TensorScatterSub", inputs), values({3}, {6, 9, 4}));
  ExpectEqual(RunOp("TensorScatterMin", inputs), values({3}, {3, 9, 1}));
  ExpectEqual(RunOp("TensorScatterMax", {inputs[2], inputs[1], inputs[0]}), values({3}, {9, 3, 9}));
  ExpectEqual(RunOp("ScatterNd", {inputs[1], inputs[2], Ints({3})}), values({3}, {3, 0, 5}));
}

TYPED_TEST(RealArrayTest, SetsKeepTheOrderOfFirstAppearance) {
  const auto values = &TestFixture::Values;
  const Tensor x = values({5}, {7, 2, 7, 0, 2});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto unique, RunOpOutputs("UniqueWithCounts", {x}));
  ExpectEqual(unique[0], values({3}, {7, 2, 0}));
  ExpectEqual(unique[1], Ints({0, 1, 0, 2, 1}));
  ExpectEqual(unique[2], Ints({2, 2, 1}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const auto rest, RunOpOutputs("ListDiff", {x, values({1}, {2})}, {{"out_idx", DT_INT64}}));
  ExpectEqual(rest[0], values({3}, {7, 7, 0}));
  ExpectEqual(rest[1], Longs({0, 2, 3}));
}

TYPED_TEST(RealArrayTest, SearchesAndSequences) {
  const auto values = &TestFixture::Values;
  const std::vector<Tensor> search = {values({1, 4}, {1, 3, 3, 5}), values({1, 3}, {3, 0, 6})};
  ExpectEqual(RunOp("LowerBound", search), Ints({1, 0, 4}, {1, 3}));
  ExpectEqual(RunOp("UpperBound", search), Ints({3, 0, 4}, {1, 3}));
  ExpectEqual(RunOp("Where", {values({3, 2}, {0, 4, 0, 0, 1, 2})}),
              Longs({0, 1, 2, 0, 2, 1}, {3, 2}));
  ExpectEqual(RunOp("Range", {values({}, {1}), values({}, {8}), values({}, {3})}),
              values({3}, {1, 4, 7}));
  ExpectEqual(RunOp("OnesLike", {search[1]}), values({1, 3}, {1, 1, 1}));
}

TEST(ArrayValuesTest, SignedZerosAreEqualAndNaNsAreNot) {
  const Tensor x = Floats({0.f, -0.f, NAN, NAN});
  ExpectEqual(RunOp("Unique", {x}), Floats({0.f, NAN, NAN}));
  ExpectEqual(RunOp("Where", {x}), Longs({2, 3}, {2, 1}));
}

TEST(ArrayValuesTest, IntegerScattersWrapAround) {
  ExpectEqual(RunOp("TensorScatterAdd", {Longs({kHighest}), Ints({0}, {1, 1}), Longs({1})}),
              Longs({kLowest}));
}

TEST(ArrayValuesTest, RangeSpansTheWholeType) {
  ExpectEqual(RunOp("Range", {Tensor(kHighest), Tensor(kLowest), Tensor(kLowest)}),
              Longs({kHighest, -1}));
}

TEST(ArrayValuesTest, LinSpaceHitsBothEnds) {
  ExpectEqual(RunOp("LinSpace", {Tensor(1.f), Tensor(0.f), Int(5)}), Floats({1, .75, .5, .25, 0}));
  ExpectEqual(RunOp("LinSpace", {Tensor(1.f), Tensor(0.f), Int(1)}), Floats({1}));
}

TEST(ArrayValuesTest, ShapeArithmetic) {
  const Tensor x = Counting({2, 3});
  ExpectEqual(RunOp("Shape", {x}, {{"out_type", DT_INT64}}), Longs({2, 3}));
  ExpectEqual(RunOp("Size", {x}), Int(6));
  ExpectEqual(RunOp("Rank", {x}), Int(2));
  ExpectEqual(RunOp("BroadcastArgs", {Ints({3, 1, 5}), Ints({0, 1})}), Ints({3, 0, 5}));
  ExpectEqual(RunOp("InvertPermutation", {Ints({2, 0, 1})}), Ints({1, 2, 0}));
  ExpectEqual(RunOp("UnravelIndex", {Ints({5, 1}), Ints({2, 3})}), Ints({1, 0, 2, 1}, {2, 2}));
}

TEST(ArrayValuesTest, BitcastSplitsAndJoinsElements) {
  const Tensor bytes = AsTensor<uint8_t>({1, 2, 0, 0}, {1, 4});
  ExpectEqual(RunOp("Bitcast", {Ints({513})}, {{"type", DT_UINT8}}), bytes);
  ExpectEqual(RunOp("Bitcast", {bytes}, {{"type", DT_INT32}}), Ints({513}));
}

TEST(ArrayValuesTest, ConjugateTransposeNegatesImaginaryParts) {
  ExpectEqual(
      RunOp("ConjugateTranspose", {AsTensor<complex64>({{1, 2}, {3, -4}}, {1, 2}), Ints({1, 0})}),
      AsTensor<complex64>({{1, -2}, {3, 4}}, {2, 1}));
}

TEST(ArrayValuesTest, DiagAndDiagPart) {
  ExpectEqual(RunOp("Diag", {Counting({2})}), Ints({1, 0, 0, 2}, {2, 2}));
  ExpectEqual(RunOp("DiagPart", {Counting({2, 1, 2, 1})}), Ints({1, 4}, {2, 1}));
}

TEST(ArrayValuesTest, ImagePatchesAreZeroOutsideTheImage) {
  const auto patches = [](const char* padding) {
    const std::vector<int64_t> ones = {1, 1, 1, 1};
    return RunOp("ExtractImagePatches", {Counting({1, 1, 3, 1})},
                 {{"ksizes", std::vector<int64_t>{1, 1, 2, 1}},
                  {"strides", ones},
                  {"rates", std::vector<int64_t>{1, 1, 2, 1}},
                  {"padding", padding}});
  };
  ExpectEqual(patches("SAME"), Ints({0, 2, 1, 3, 2, 0}, {1, 1, 3, 2}));
  ExpectEqual(patches("VALID"), Ints({1, 3}, {1, 1, 1, 2}));
}

TEST(ArrayValuesTest, CheckNumericsNamesTheFirstBadElement) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16}) {
    std::vector<double> values(150, -60000);
    const auto check = [&] {
      return RunOp("CheckNumerics", {TensorOf(type, {3, 50}, values)}, {{"message", "layer"}});
    };
    ExpectEqual(check(), TensorOf(type, {3, 50}, values));
    values[149] = -INFINITY;
    RUNNEL_EXPECT_ERROR(check(), "layer", "[2,49] is Inf");
    values[70] = NAN;
    RUNNEL_EXPECT_ERROR(check(), "layer", "[1,20] is NaN");
  }
}

}  // namespace
}  // namespace runnel::test
