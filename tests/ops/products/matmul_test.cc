#include <limits>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

TEST(MatMulTest, MultipliesEveryType) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16, DT_INT32, DT_INT64,
                              DT_UINT8, DT_UINT16, DT_COMPLEX64}) {
    ExpectEqual(RunOp("MatMul", {IotaTensor(type, {2, 3}), IotaTensor(type, {3, 5})}),
                TensorOf(type, {2, 5}, {25, 28, 31, 34, 37, 70, 82, 94, 106, 118}));
  }
}

// Small whole numbers sum exactly, so the float kernels must agree with the integer one to the bit.
TEST(MatMulTest, EveryMethodAgreesWithIntegers) {
  const auto as = [](DataType type, const Tensor& ints) {
    const auto values = ints.flat<int32_t>();
    return TensorOf(type, ints.shape(), std::vector<double>(values.begin(), values.end()));
  };
  for (const auto [m, k, n] : {std::array<int64_t, 3>{1, 40, 300},
                               {300, 40, 1},
                               {1, 150, 1},
                               {37, 5, 19},
                               {5, 1, 1},
                               {7, 1024, 515}}) {
    for (int variant = 0; variant < 8; ++variant) {
      const bool ta = variant & 1, tb = variant & 2;
      const AttrMap attrs = {{"adj_x", ta}, {"adj_y", tb}};
      const Tensor a = RandomTensor(DT_INT32, {2, 1, ta ? k : m, ta ? m : k}, 1, -9, 9);
      const Tensor b = RandomTensor(DT_INT32, {variant % 3 + 1, tb ? n : k, tb ? k : n}, 2, -9, 9);
      RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor want, RunOp("BatchMatMulV2", {a, b}, attrs));
      ExpectEqual(RunOp("BatchMatMulV2", {as(DT_FLOAT, a), as(DT_FLOAT, b)}, attrs,
                        variant & 4 ? Inputs::kFed : Inputs::kConstant),
                  as(DT_FLOAT, want));
    }
  }
}

TEST(MatMulTest, IntegersWrap) {
  const Tensor large = AsTensor<int32_t>({std::numeric_limits<int32_t>::max()}, {1, 1});
  ExpectEqual(RunOp("MatMul", {large, large}), AsTensor<int32_t>({1}, {1, 1}));
}

TEST(MatMulTest, AnEmptySumIsZero) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE}) {
    ExpectEqual(RunOp("MatMul", {Tensor(type, {2, 0}), Tensor(type, {0, 9})}),
                Tensor(type, {2, 9}));
  }
}

TEST(MatMulTest, OnlyAnAdjointConjugates) {
  const Tensor i = AsTensor<complex64>({complex64(0, 1)}, {1, 1});
  ExpectEqual(RunOp("MatMul", {i, i}, {{"transpose_a", true}}),
              TensorOf(DT_COMPLEX64, {1, 1}, {-1}));
  ExpectEqual(RunOp("BatchMatMul", {i, i}, {{"adj_x", true}}), TensorOf(DT_COMPLEX64, {1, 1}, {1}));
}

TEST(MatMulTest, BatchesBroadcast) {
  ExpectEqual(
      RunOp("BatchMatMulV2", {IotaTensor(DT_FLOAT, {2, 1, 1, 2}), IotaTensor(DT_FLOAT, {3, 2, 1})}),
      AsTensor<float>({1, 3, 5, 3, 13, 23}, {2, 3, 1, 1}));
  ExpectShapes(
      InferShapes("BatchMatMulV2", {{DT_FLOAT, {-1, 1, -1, 2, 3}}, {DT_FLOAT, {-1, 5, -1, 4}}}),
      "[?,?,5,2,4]");
}

TEST(MatMulTest, BytesWiden) {
  const Tensor x = AsTensor<int8_t>({-100, 100}, {1, 2}), y = AsTensor<uint8_t>({200, 1}, {2, 1});
  ExpectEqual(RunOp("BatchMatMulV3", {x, y}, {{"Tout", DT_INT32}}),
              AsTensor<int32_t>({-19900}, {1, 1}));
  RUNNEL_EXPECT_ERROR(RunOp("BatchMatMulV3", {x, y}, {{"Tout", DT_DOUBLE}}), "int8", "double");
}

TEST(MatMulTest, ErrorsGiveBothShapes) {
  const auto zeros = [](const TensorShape& shape) { return Tensor(DT_FLOAT, shape); };
  RUNNEL_EXPECT_ERROR(RunOp("MatMul", {zeros({2, 3}), zeros({3, 5})}, {{"transpose_b", true}}),
                      "inner dimensions differ: a is [2,3], b is [3,5] (transposed)");
  RUNNEL_EXPECT_ERROR(RunOp("MatMul", {zeros({1, 2, 3}), zeros({3, 5})}), "rank 2", "[1,2,3]");
  RUNNEL_EXPECT_ERROR(RunOp("BatchMatMul", {zeros({1, 2, 2}), zeros({3, 2, 2})}),
                      "batch dimensions differ", "[1,2,2]", "[3,2,2]");
}

}  // namespace
}  // namespace runnel::test
