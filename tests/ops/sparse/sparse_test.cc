#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

Tensor Ints(absl::Span<const int64_t> values) { return AsTensor<int64_t>(values); }
Tensor Pairs(absl::Span<const int64_t> values) {
  return AsTensor<int64_t>(values, {std::ssize(values) / 2, 2});
}

absl::StatusOr<Tensor> ToDense(const std::vector<std::string>& kinds,
                               const std::vector<Tensor>& partitions) {
  std::vector<Tensor> inputs = {Ints({2, -1}), AsTensor<float>({1, 2, 3}), Tensor(0.f)};
  inputs.insert(inputs.end(), partitions.begin(), partitions.end());
  return RunOp("RaggedTensorToTensor", inputs, {{"row_partition_types", kinds}});
}

TEST(RaggedTest, RefusesSplitsThatDoNotCoverTheValues) {
  RUNNEL_EXPECT_ERROR(ToDense({"ROW_SPLITS"}, {Ints({})}), "row splits", "got 0");
  RUNNEL_EXPECT_ERROR(ToDense({"ROW_SPLITS"}, {Ints({-1, 3})}), "begin with 0", "-1");
  RUNNEL_EXPECT_ERROR(ToDense({"ROW_SPLITS"}, {Ints({0, 9, 3})}), "3 after 9");
  RUNNEL_EXPECT_ERROR(ToDense({"ROW_SPLITS"}, {Ints({0, 4})}), "4 values, but 3");
  RUNNEL_EXPECT_ERROR(RunOp("RaggedTensorToSparse", {Ints({0, 2}), Ints({0, 1}), Ints({7})}),
                      "the 2 rows, got 2");
}

TEST(RaggedTest, RefusesRowIdsOutOfOrderOrRange) {
  const std::vector<std::string> kinds = {"FIRST_DIM_SIZE", "VALUE_ROWIDS"};
  const Tensor two(int64_t{2});
  RUNNEL_EXPECT_ERROR(ToDense(kinds, {two, Ints({0, 1, 2})}), "[0, 2), got 2");
  RUNNEL_EXPECT_ERROR(ToDense(kinds, {two, Ints({-1, 0, 0})}), "got -1");
  RUNNEL_EXPECT_ERROR(ToDense(kinds, {two, Ints({1, 0, 1})}), "sorted");
  RUNNEL_EXPECT_ERROR(ToDense({"VALUE_ROWIDS"}, {Ints({0, 0, 0})}), "FIRST_DIM_SIZE");
}

TEST(RaggedTest, RowsThatAreCutOffCostNothing) {
  ExpectEqual(
      ToDense({"FIRST_DIM_SIZE", "VALUE_ROWIDS"}, {Tensor(kLargest), Ints({1, 1, 1LL << 60})}),
      AsTensor<float>({0, 0, 1, 2}, {2, 2}));
}

TEST(RaggedTest, RangesReachTheEndsOfTheirType) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const auto outputs,
      RunOpOutputs("RaggedRange", {Ints({kLowest, kLargest}), Ints({kLargest, kLowest}),
                                   Ints({kLargest, kLowest})}));
  ExpectEqual(outputs[1], Ints({kLowest, -1, kLargest - 1, kLargest, -1}));
  RUNNEL_EXPECT_ERROR(RunOp("RaggedRange", {Ints({kLowest}), Ints({kLargest}), Ints({1})}),
                      "cannot count");
  const Tensor nan(std::numeric_limits<float>::quiet_NaN());
  RUNNEL_EXPECT_ERROR(RunOp("RaggedRange", {Tensor(0.f), nan, Tensor(1.f)}), "cannot count");
}

TEST(SparseTest, ReshapeChecksIndicesAndSizes) {
  RUNNEL_EXPECT_ERROR(RunOp("SparseReshape", {Pairs({0, 3}), Ints({2, 3}), Ints({6})}),
                      "[0,3] (entry 0) is outside the shape [2,3]");
  RUNNEL_EXPECT_ERROR(RunOp("SparseReshape", {Pairs({}), Ints({kLargest, 2}), Ints({-1})}),
                      "more elements than int64");
  RUNNEL_EXPECT_ERROR(RunOp("SparseReshape", {Pairs({}), Ints({0, 2}), Ints({0, -1})}),
                      "cannot reshape [0,2] to [0,-1]");
}

TEST(SparseTest, SegmentIdsAreChecked) {
  const Tensor data = AsTensor<float>({1, 2});
  RUNNEL_EXPECT_ERROR(RunOp("SparseSegmentSum", {data, Ints({0}), Ints({-1})}), "got -1");
  RUNNEL_EXPECT_ERROR(RunOp("SparseSegmentSum", {data, Ints({0}), Ints({kLargest})}),
                      "segment_ids");
  RUNNEL_EXPECT_ERROR(
      RunOp("SparseSegmentSumWithNumSegments", {data, Ints({0}), Ints({2}), Tensor(2)}),
      "[0, 2), got 2");
}

TEST(SparseTest, ALongSegmentKeepsItsPrecision) {
  const Tensor zeros(DT_INT32, {1 << 20});
  ExpectClose(RunOp("SparseSegmentMean", {AsTensor<float>({0.1f}), zeros, zeros}),
              AsTensor<float>({0.1f}), 1e-6, 0);
}

TEST(SparseTest, CrossesCheckRowsAndSkipEmptyOnes) {
  const auto cross = [](const Tensor& indices, int64_t rows) {
    return RunOpOutputs("SparseCrossV2", {indices, Ints({5, 6}), Ints({rows, 1}), Tensor("+")},
                        {{"N", 1},
                         {"sparse_types", std::vector<DataType>{DT_INT64}},
                         {"dense_types", std::vector<DataType>()}});
  };
  RUNNEL_EXPECT_ERROR(cross(Pairs({1, 0, 0, 0}), 2), "sorted", "got 0 at entry 1");
  RUNNEL_EXPECT_ERROR(cross(Pairs({0, 0, 2, 0}), 2), "[0, 2), got 2");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs, cross(Pairs({0, 0, 1LL << 60, 0}), kLargest));
  ExpectEqual(outputs[1], AsTensor<std::string>({"5", "6"}));
}

}  // namespace
}  // namespace runnel::test
