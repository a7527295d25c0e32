// Optimisers' steps on rows. The conformance tests have their arithmetic.

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

// A table and its sums of squares, and a step of Adagrad on given rows.
class Table {
 public:
  Table(int rows, int width, int threads) : session_(root_, {.num_threads = threads}) {
    for (const char* name : {"table", "sums"}) {
      const Tensor start = RandomTensor(DT_FLOAT, {rows, width}, 1, 1, 2);
      const Output handle =
          AddOp(root_, "VarHandleOp", OutputList(),
                {{"dtype", DT_FLOAT}, {"shape", start.shape()}, {"shared_name", name}})
              .output(0);
      RUNNEL_EXPECT_OK(Run(AddOp(root_, "AssignVariableOp", {handle, start})));
      handles_.push_back(handle);
      reads_.push_back(AddOp(root_, "ReadVariableOp", {handle}, {{"dtype", DT_FLOAT}}).output(0));
    }
  }

  absl::Status Step(const Tensor& gradient, const std::vector<int32_t>& rows) {
    return Run(AddOp(root_, "ResourceSparseApplyAdagrad",
                     {handles_[0], handles_[1], 0.1f, gradient, AsTensor<int32_t>(rows)}));
  }

  void ExpectSame(Table& other) {
    std::vector<Tensor> ours, theirs;
    RUNNEL_ASSERT_OK(session_.Run(reads_, &ours));
    RUNNEL_ASSERT_OK(other.session_.Run(other.reads_, &theirs));
    for (size_t i = 0; i < ours.size(); ++i) ExpectEqual(ours[i], theirs[i], Tolerance::kNone);
  }

 private:
  absl::Status Run(const Operation& target) { return session_.Run({}, {}, {target}, nullptr); }

  const Scope root_ = Scope::NewRootScope();
  ClientSession session_;
  OutputList handles_, reads_;
};

TEST(RowStepsTest, ABadIndexChangesNothing) {
  Table table(4, 3, 1), untouched(4, 3, 1);
  RUNNEL_EXPECT_ERROR(table.Step(RandomTensor(DT_FLOAT, {3, 3}, 2), {0, 1, 4}), "indices[2] = 4");
  table.ExpectSame(untouched);
}

TEST(RowStepsTest, RepeatedRowsTakeTheirStepsInOrderOnAnyThreads) {
  constexpr int kRows = 7, kWidth = 131, kSteps = 9000;
  std::vector<int32_t> rows(kSteps);
  for (int i = 0; i < kSteps; ++i) rows[i] = i * i / 3 % kRows;
  const Tensor gradient = RandomTensor(DT_FLOAT, {kSteps, kWidth}, 2);
  Table alone(kRows, kWidth, 1), shared(kRows, kWidth, 3);
  RUNNEL_ASSERT_OK(alone.Step(gradient, rows));
  RUNNEL_ASSERT_OK(shared.Step(gradient, rows));
  alone.ExpectSame(shared);
}

}  // namespace
}  // namespace runnel::test
