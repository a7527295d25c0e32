#include <limits>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

TEST(MatMulTest, MultipliesEveryType) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16, DT_INT32, DT_INT64,
                              DT_UINT8, DT_UINT16, DT_COMPLEX64, DT_COMPLEX128}) {
    ExpectEqual(RunOp("MatMul", {IotaTensor(type, {2, 3}), IotaTensor(type, {3, 5})}),
                TensorOf(type, {2, 5}, {25, 28, 31, 34, 37, 70, 82, 94, 106, 118}));
  }
}

// Small whole numbers sum exactly in any order.
Tensor PlainProduct(const Tensor& a, const Tensor& b, bool ta, bool tb) {
  const int64_t m = a.dim_size(2 + ta), k = a.dim_size(3 - ta), n = b.dim_size(2 - tb);
  Tensor c(DT_INT32, {a.dim_size(0), b.dim_size(0), m, n});
  int32_t* sum = c.flat<int32_t>().data();
  for (int64_t at = 0; at < c.NumElements(); ++at, ++sum) {
    const int64_t i = at / n % m, j = at % n, matrix = at / n / m;
    const int32_t* x = a.flat<int32_t>().data() + matrix / b.dim_size(0) * m * k;
    const int32_t* y = b.flat<int32_t>().data() + matrix % b.dim_size(0) * k * n;
    for (int64_t p = 0; p < k; ++p) {
      *sum += x[ta ? p * m + i : i * k + p] * y[tb ? j * k + p : p * n + j];
    }
  }
  return c;
}

Tensor As(DataType type, const Tensor& ints) {
  return RunOp("Cast", {ints}, {{"DstT", type}}).value();
}

TEST(MatMulTest, EveryMethodGivesExactSumsInEveryType) {
  // The sizes of the two batches, m, k and n.
  for (const auto [outer, inner, m, k, n] : {std::array<int64_t, 5>{2, 3, 1, 40, 300},
                                             {2, 1, 300, 40, 1},
                                             {2, 2, 1, 150, 1},
                                             {2, 3, 37, 5, 19},
                                             {1, 2, 5, 1, 1},
                                             {1, 1, 7, 530, 515},
                                             {1, 1, 19, 4100, 17},  // Split by depth.
                                             {1, 1, 3, 70001, 1},
                                             {1, 1, 1, 9001, 20},
                                             {2, 300, 3, 2, 3},  // Tiny.
                                             {40, 1, 9, 4, 2}}) {
    for (int variant = 0; variant < 4; ++variant) {
      const bool ta = variant & 1, tb = variant & 2;
      const Tensor a = RandomTensor(DT_INT32, {outer, 1, ta ? k : m, ta ? m : k}, 1, -9, 9);
      const Tensor b = RandomTensor(DT_INT32, {inner, tb ? n : k, tb ? k : n}, 2, -9, 9);
      const Tensor want = PlainProduct(a, b, ta, tb);
      for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_COMPLEX64, DT_COMPLEX128, DT_UINT8,
                                  DT_INT16, DT_INT32, DT_INT64}) {
        SCOPED_TRACE(internal::Text(type, ": ", m, " x ", k, " x ", n, ", variant ", variant));
        for (const Inputs given : {Inputs::kFed, Inputs::kConstant}) {
          ExpectEqual(RunOp("BatchMatMulV2", {As(type, a), As(type, b)},
                            {{"adj_x", ta}, {"adj_y", tb}}, given),
                      As(type, want));
        }
      }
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
