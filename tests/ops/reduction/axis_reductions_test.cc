#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

template <typename T>
class RealReductionTest : public ::testing::Test {};
using RealTypes = ::testing::Types<float, double, half, bfloat16, int8_t, int16_t, int32_t, int64_t,
                                   uint8_t, uint16_t, uint32_t, uint64_t>;
TYPED_TEST_SUITE(RealReductionTest, RealTypes);

void ExpectEveryOpWorks(DataType type) {
  const auto of = [&](const TensorShape& shape, absl::Span<const double> values) {
    return TensorOf(type, shape, values);
  };
  const Tensor x = of({2, 3}, {3, 8, 1, 5, 2, 5});
  ExpectEqual(RunOp("Sum", {x, Tensor(1)}), of({2}, {12, 12}));
  ExpectEqual(RunOp("Mean", {x, Tensor(0)}), of({3}, {4, 5, 3}));
  ExpectEqual(RunOp("Prod", {x, Tensor(-1)}), of({2}, {24, 50}));
  ExpectEqual(RunOp("EuclideanNorm", {of({2}, {3, 4}), Tensor(0)}), of({}, {5}));
  ExpectEqual(RunOp("Cumsum", {x, Tensor(1)}), of({2, 3}, {3, 11, 12, 5, 7, 12}));
  ExpectEqual(RunOp("Cumprod", {x, Tensor(0)}), of({2, 3}, {3, 8, 1, 15, 16, 5}));
  if (type == DT_COMPLEX64) return;
  ExpectEqual(RunOp("Max", {x, Tensor(0)}), of({3}, {5, 8, 5}));
  ExpectEqual(RunOp("Min", {x, Tensor(1)}, {{"keep_dims", true}}), of({2, 1}, {1, 2}));
  ExpectEqual(RunOp("ArgMax", {x, Tensor(1)}), AsTensor<int64_t>({1, 0}));
  ExpectEqual(RunOp("ArgMin", {x, Tensor(0)}), AsTensor<int64_t>({0, 1, 0}));
  ExpectEqual(RunOp("TopKV2", {x, Tensor(2)}), of({2, 2}, {8, 3, 5, 5}));
}

TYPED_TEST(RealReductionTest, EveryOpWorks) {
  ExpectEveryOpWorks(DataTypeToEnum<TypeParam>::value);
}

TEST(ReductionTest, WorksOnComplexNumbers) {
  ExpectEveryOpWorks(DT_COMPLEX64);
  const Tensor z = AsTensor<complex64>({{0, 3}, {0, 4}});
  ExpectEqual(RunOp("EuclideanNorm", {z, Tensor(0)}), Tensor(complex64(5, 0)));
  ExpectEqual(RunOp("Prod", {z, Tensor(0)}), Tensor(complex64(-12, 0)));
}

// Sums of small integers are exact in any order.
void ExpectSumMatchesNaive(const TensorShape& shape, unsigned axis_mask) {
  SCOPED_TRACE(internal::Text(shape, " over the axes of mask ", axis_mask));
  std::vector<int32_t> axes;
  TensorShape kept = shape;
  for (int d = 0; d < shape.rank(); ++d) {
    if ((axis_mask >> d & 1) == 0) continue;
    axes.push_back(d);
    kept.set_dim(d, 1);
  }
  std::mt19937 engine(axis_mask);
  std::vector<double> values(shape.num_elements()), sums(kept.num_elements());
  const std::vector<int64_t> sizes(shape.dim_sizes().begin(), shape.dim_sizes().end());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    int64_t at = 0;
    for (int64_t d = std::ssize(sizes) - 1, rest = i, stride = 1; d >= 0; rest /= sizes[d--]) {
      if (axis_mask >> d & 1) continue;
      at += rest % sizes[d] * stride;
      stride *= sizes[d];
    }
    sums[at] += values[i] = engine() % 16;
  }
  for (const DataType type : {DT_FLOAT, DT_INT32}) {
    ExpectEqual(RunOp("Sum", {TensorOf(type, shape, values), AsTensor<int32_t>(axes)},
                      {{"keep_dims", true}}),
                TensorOf(type, kept, sums), Tolerance::kNone);
  }
}

TEST(ReductionTest, MatchesANaiveSumOverEverySetOfAxes) {
  for (unsigned mask = 0; mask < 32; ++mask) ExpectSumMatchesNaive({3, 9, 1, 4, 11}, mask);
}

TEST(ReductionTest, MatchesANaiveSumWhereAxesAreCutIntoChunksAndTiles) {
  ExpectSumMatchesNaive({2, 40001}, 0b10);
  ExpectSumMatchesNaive({2, 12001, 3}, 0b010);
  ExpectSumMatchesNaive({131, 515}, 0b01);
  ExpectSumMatchesNaive({131, 513}, 0b01);
  ExpectSumMatchesNaive({1030, 5}, 0b10);
  ExpectSumMatchesNaive({401, 7, 3}, 0b010);
  ExpectSumMatchesNaive({70, 8, 15}, 0b010);
  ExpectSumMatchesNaive({5, 40, 3, 2}, 0b0101);
  ExpectSumMatchesNaive({200, 2, 201}, 0b101);
}

TEST(ReductionTest, LongFloatSumsStayAccurateAlongAnyAxis) {
  Tensor x(DT_FLOAT, {1000000, 2});
  std::fill_n(x.flat<float>().data(), 2000000, 0.1f);
  const Tensor wanted = AsTensor<float>({100000, 100000});
  ExpectEqual(RunOp("Sum", {x, Tensor(0)}), wanted, Tolerance::kNone);
  ASSERT_TRUE(x.CopyFrom(Tensor(x), {2, 1000000}));
  ExpectEqual(RunOp("Sum", {x, Tensor(1)}), wanted, Tolerance::kNone);
  EXPECT_EQ(RunOp("Cumsum", {x, Tensor(1)})->flat<float>()(999999), 100000);
}

TEST(ReductionTest, IntegerSumsWrapButMeansDoNot) {
  const Tensor x = AsTensor<int32_t>({2147483647, 2147483647, 3});
  ExpectEqual(RunOp("Sum", {x, Tensor(0)}), Tensor(1));
  ExpectEqual(RunOp("Prod", {x, Tensor(0)}), Tensor(3));
  ExpectEqual(RunOp("Mean", {x, Tensor(0)}), Tensor(1431655765));
  ExpectEqual(RunOp("Mean", {AsTensor<int32_t>({-3, -4}), Tensor(0)}), Tensor(-3));
}

TEST(ReductionTest, AnEmptyAxisGivesTheIdentity) {
  const Tensor x(DT_FLOAT, {int64_t{1} << 40, 0, 1});
  const Tensor axes = AsTensor<int32_t>({0, 1});
  ExpectEqual(RunOp("Sum", {x, axes}), AsTensor<float>({0}));
  ExpectEqual(RunOp("Prod", {x, axes}), AsTensor<float>({1}));
  ExpectEqual(RunOp("Max", {x, axes}), AsTensor<float>({-kInfinity}));
  ExpectEqual(RunOp("Mean", {x, axes}), AsTensor<float>({kNan}));
  ExpectEqual(RunOp("Mean", {Tensor(DT_INT32, {0}), Tensor(0)}), Tensor(0));
  ExpectEqual(RunOp("All", {Tensor(DT_BOOL, {0}), Tensor(0)}), Tensor(true));
}

TEST(ReductionTest, TheNormOfOneElementIsItsMagnitude) {
  ExpectEqual(RunOp("EuclideanNorm", {AsTensor<float>({-3, 2}), Tensor(DT_INT32, {0})}),
              AsTensor<float>({3, 2}));
}

TEST(ReductionTest, AllAndAnyFoldBooleans) {
  const Tensor x = AsTensor<bool>({true, true, false, true, false, false}, {3, 2});
  ExpectEqual(RunOp("All", {x, Tensor(1)}), AsTensor<bool>({true, false, false}));
  ExpectEqual(RunOp("Any", {x, Tensor(1)}), AsTensor<bool>({true, true, false}));
}

TEST(ReductionTest, InfersWhatItCanWithoutTheAxes) {
  const KnownInput x(DT_FLOAT, {-1, 1, 5});
  ExpectShapes(InferShapes("Sum", {x, Tensor(1)}), "[?,5]");
  ExpectShapes(InferShapes("Sum", {x, {DT_INT32, {2}}}), "[?]");
  ExpectShapes(InferShapes("Sum", {x, DT_INT32}, {{"keep_dims", true}}), "[?,1,?]");
}

TEST(ReductionTest, RefusesBadAxes) {
  const Tensor x(DT_FLOAT, {2, 3});
  RUNNEL_EXPECT_ERROR(RunOp("Sum", {x, Tensor(2)}), "axis 2", "[-2, 2)");
  RUNNEL_EXPECT_ERROR(RunOp("Sum", {x, AsTensor<int32_t>({1, -1})}), "dimension 1 twice");
  RUNNEL_EXPECT_ERROR(RunOp("Cumsum", {x, Tensor(-3)}), "axis -3");
  RUNNEL_EXPECT_ERROR(RunOp("ArgMax", {Tensor(DT_FLOAT, {2, 0}), Tensor(1)}), "[2,0]", "empty");
}

TEST(ArgExtremeTest, PassesOverNanAndWritesTheTypeAskedFor) {
  const Tensor x = AsTensor<float>({kNan, 1, 3, kNan});
  ExpectEqual(RunOp("ArgMax", {x, Tensor(int16_t{0})}, {{"output_type", DT_UINT16}}),
              Tensor(uint16_t{2}));
  ExpectEqual(RunOp("ArgMin", {x, Tensor(0)}, {{"output_type", DT_INT32}}), Tensor(1));
  RUNNEL_EXPECT_ERROR(
      InferShapes("ArgMax", {{DT_FLOAT, {40000}}, Tensor(0)}, {{"output_type", DT_INT16}}),
      "[40000]", "int16");
}

TEST(ArgExtremeTest, CoversRowsWiderThanATile) {
  Tensor x(DT_INT32, {2, 3, 300}), wanted(DT_INT64, {2, 300});
  FillFn<int64_t>(&wanted, [](int i) { return i % 7 % 3; });
  FillFn<int32_t>(&x, [](int i) { return i / 300 % 3 == (i / 900 * 300 + i % 300) % 7 % 3; });
  ExpectEqual(RunOp("ArgMax", {x, Tensor(1)}), wanted);
}

TEST(ScanTest, RunsBackwardsAndLeavesOutTheElementItself) {
  const Tensor x = AsTensor<int32_t>({1, -2, 3, 4, 5, 6}, {3, 2});
  ExpectEqual(RunOp("Cumsum", {x, Tensor(0)}, {{"reverse", true}}),
              AsTensor<int32_t>({9, 8, 8, 10, 5, 6}, {3, 2}));
  ExpectEqual(RunOp("Cumprod", {x, Tensor(1)}, {{"reverse", true}, {"exclusive", true}}),
              AsTensor<int32_t>({-2, 1, 4, 1, 6, 1}, {3, 2}));
}

TEST(TopKTest, MatchesAStableSort) {
  for (const int k : {1, 5, 70, 400, 700}) {
    const Tensor x = RandomTensor(DT_INT32, {700}, k, -40, 40);
    const int32_t* values = x.flat<int32_t>().data();
    std::vector<int32_t> order(700);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int i) { return std::pair(-values[i], i); });
    order.resize(k);
    ExpectEqual(RunOpOutputs("TopK", {x}, {{"k", k}})->at(1), AsTensor<int32_t>(order));
  }
}

TEST(TopKTest, RanksNanFirstAndTheZerosAlike) {
  const Tensor x = AsTensor<float>({-1, -0.f, kInfinity, 0, kNan, -2});
  ExpectEqual(RunOpOutputs("TopKV2", {x, Tensor(int16_t{6})}, {{"index_type", DT_INT64}})->at(1),
              AsTensor<int64_t>({4, 2, 1, 3, 0, 5}));
}

TEST(TopKTest, ChecksK) {
  ExpectShapes(InferShapes("TopKV2", {{DT_FLOAT, {2, 9}}, DT_INT32}), "[2,?] [2,?]");
  RUNNEL_EXPECT_ERROR(RunOp("TopKV2", {Tensor(DT_FLOAT, {3}), Tensor(4)}), "k is 4", "[3]");
  RUNNEL_EXPECT_ERROR(RunOp("TopKV2", {Tensor(DT_FLOAT, {3}), Tensor(-1)}), "got -1");
}

}  // namespace
}  // namespace runnel::test
