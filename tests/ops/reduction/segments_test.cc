#include <limits>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

class SegmentTypeTest : public ::testing::TestWithParam<DataType> {
 protected:
  static Tensor Pairs(absl::Span<const double> values) {
    return TensorOf(GetParam(), {std::ssize(values) / 2, 2}, values);
  }
};
INSTANTIATE_TEST_SUITE_P(RealTypes, SegmentTypeTest,
                         ::testing::Values(DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16, DT_INT8,
                                           DT_INT32, DT_INT64, DT_UINT16));

TEST_P(SegmentTypeTest, SortedSegmentsFillTheirGaps) {
  const std::vector<Tensor> inputs = {Pairs({1, 6, 3, 2, 5, 7}), AsTensor<int64_t>({1, 1, 3})};
  ExpectEqual(RunOp("SegmentSum", inputs), Pairs({0, 0, 4, 8, 0, 0, 5, 7}));
  ExpectEqual(RunOp("SegmentMean", inputs), Pairs({0, 0, 2, 4, 0, 0, 5, 7}));
  ExpectEqual(RunOp("SegmentProd", inputs), Pairs({1, 1, 3, 12, 1, 1, 5, 7}));
  ExpectEqual(RunOp("SegmentMax", inputs), Pairs({0, 0, 3, 6, 0, 0, 5, 7}));
  ExpectEqual(RunOp("SegmentMin", inputs), Pairs({0, 0, 1, 2, 0, 0, 5, 7}));
}

TEST_P(SegmentTypeTest, UnsortedSegmentsDropNegativeIds) {
  const std::vector<Tensor> inputs = {Pairs({1, 6, 9, 9, 5, 7, 3, 2}),
                                      AsTensor<int32_t>({1, -1, 0, 1}), Tensor(2)};
  ExpectEqual(RunOp("UnsortedSegmentSum", inputs), Pairs({5, 7, 4, 8}));
  ExpectEqual(RunOp("UnsortedSegmentProd", inputs), Pairs({5, 7, 3, 12}));
  ExpectEqual(RunOp("UnsortedSegmentMax", inputs), Pairs({5, 7, 3, 6}));
  ExpectEqual(RunOp("UnsortedSegmentMin", inputs), Pairs({5, 7, 1, 2}));
}

TEST(SegmentTest, AnUnusedUnsortedSegmentHasAFiniteExtreme) {
  const auto unused = [](const char* op, DataType type) {
    return RunOp(op, {Tensor(type, {0}), Tensor(DT_INT32, {0}), Tensor(1)});
  };
  ExpectEqual(unused("UnsortedSegmentMax", DT_FLOAT),
              AsTensor<float>({std::numeric_limits<float>::lowest()}), Tolerance::kNone);
  ExpectEqual(unused("UnsortedSegmentMin", DT_HALF), TensorOf(DT_HALF, {1}, {65504}),
              Tolerance::kNone);
  ExpectEqual(unused("UnsortedSegmentMax", DT_INT8), AsTensor<int8_t>({-128}));
}

TEST(SegmentTest, SumsOfWideRowsEqualThoseOfSum) {
  const Tensor x = RandomTensor(DT_FLOAT, {9, 600}, 1);
  const Tensor ids = RandomTensor(DT_INT32, {9}, 1, 0, 1);
  const auto wanted = RunOp("Sum", {x, Tensor(0)}, {{"keep_dims", true}});
  ExpectClose(RunOp("SegmentSum", {x, ids}), wanted, 1e-6);
  ExpectClose(RunOp("UnsortedSegmentSum", {x, ids, Tensor(1)}), wanted, 1e-6);
}

TEST(SegmentTest, InfersShapes) {
  ExpectShapes(InferShapes("SegmentSum", {{DT_FLOAT, {8, 3}}, DT_INT32}), "[?,3]");
  ExpectShapes(
      InferShapes("UnsortedSegmentSum", {{DT_FLOAT, {8, 2, 3}}, {DT_INT32, {8, 2}}, Tensor(5)}),
      "[5,3]");
  ExpectEqual(RunOp("SegmentSum", {Tensor(DT_FLOAT, {0, 3}), Tensor(DT_INT32, {0})}),
              Tensor(DT_FLOAT, {0, 3}));
}

TEST(SegmentTest, RefusesBadIds) {
  const Tensor x = AsTensor<float>({1, 2});
  RUNNEL_EXPECT_ERROR(RunOp("SegmentSum", {x, AsTensor<int32_t>({1, 0})}), "sorted", "0 after 1");
  RUNNEL_EXPECT_ERROR(RunOp("SegmentSum", {x, AsTensor<int32_t>({-1, 0})}), "got -1");
  RUNNEL_EXPECT_ERROR(RunOp("SegmentSum", {x, AsTensor<int32_t>({0})}), "[1] and [2]");
  RUNNEL_EXPECT_ERROR(
      RunOp("SegmentSum", {x, AsTensor<int64_t>({0, std::numeric_limits<int64_t>::max()})}),
      "too large");
  RUNNEL_EXPECT_ERROR(RunOp("UnsortedSegmentSum", {x, AsTensor<int32_t>({0, 3}), Tensor(3)}),
                      "segment_ids[1] is 3");
  RUNNEL_EXPECT_ERROR(RunOp("UnsortedSegmentSum", {x, Tensor(DT_INT32, {2, 1}), Tensor(3)}),
                      "[2] and [2,1]");
}

TEST(BincountTest, CountsOrWeighsTheValuesBelowSize) {
  const Tensor values = AsTensor<int32_t>({1, 5, 1, 0}, {2, 2});
  ExpectEqual(RunOp("Bincount", {values, Tensor(3), Tensor(DT_INT64, {0})}),
              AsTensor<int64_t>({1, 2, 0}));
  ExpectEqual(RunOp("Bincount", {values, Tensor(2), AsTensor<int32_t>({-4, 9, 1, 2}, {2, 2})}),
              AsTensor<int32_t>({2, -3}));
}

TEST(BincountTest, DenseBincountTakesEachRowApart) {
  const std::vector<Tensor> inputs = {AsTensor<int32_t>({1, 1, 0, 2}, {2, 2}), Tensor(2),
                                      Tensor(DT_FLOAT, {0})};
  ExpectEqual(RunOp("DenseBincount", inputs), AsTensor<float>({0, 2, 1, 0}, {2, 2}));
  ExpectEqual(RunOp("DenseBincount", inputs, {{"binary_output", true}}),
              AsTensor<float>({0, 1, 1, 0}, {2, 2}));
}

TEST(BincountTest, RefusesBadInputs) {
  const Tensor values = AsTensor<int32_t>({1, -2});
  const Tensor none(DT_FLOAT, {0});
  RUNNEL_EXPECT_ERROR(RunOp("Bincount", {values, Tensor(3), none}), "got -2 at position 1");
  RUNNEL_EXPECT_ERROR(RunOp("Bincount", {values, Tensor(-1), none}), "size", "got -1");
  RUNNEL_EXPECT_ERROR(RunOp("Bincount", {values, Tensor(3), Tensor(DT_FLOAT, {3})}), "[3] and [2]");
}

}  // namespace
}  // namespace runnel::test
