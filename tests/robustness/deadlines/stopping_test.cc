// What a run gives, and what it leaves behind, when its deadline passes at a chosen moment.

#include <algorithm>
#include <ctime>
#include <string>
#include <vector>

#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/executor/test_graph.h"
#include "tests/robustness/deadlines/staged_deadline.h"

namespace runnel::robustness {
namespace {

using test::TestGraph;

// The numbers from 0 to `count` - 1 in no order, each plus `first`.
Tensor Shuffled(DataType type, int64_t count, int64_t first = 0) {
  Tensor tensor(type, {count});
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = first + i * 1000003 % count;
    if (type == DT_INT64) static_cast<int64_t*>(tensor.data())[i] = value;
    if (type == DT_FLOAT) static_cast<float*>(tensor.data())[i] = static_cast<float>(value);
    if (type == DT_STRING) static_cast<std::string*>(tensor.data())[i] = std::to_string(value);
  }
  return tensor;
}

TEST(Deadline, ThatPassesInTheLastStepIsAnError) {
  TestGraph g;
  const Endpoint result = g.Add("Neg", {g.Feed(TensorShape{4})});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Callable callable,
                              Session(g.graph()).Prepare(g.feeds(), {result}, {}));
  std::vector<Tensor> outputs;
  RUNNEL_ASSERT_OK(callable.Run(g.feed_values(), &outputs));
  // The first look is at the start of the run, and the second before the step.
  const StagedDeadline deadline({.look = 3});
  RUNNEL_EXPECT_ERROR(callable.Run(g.feed_values(), &outputs, deadline.options()),
                      "DEADLINE_EXCEEDED");
  EXPECT_TRUE(outputs.empty());
}

TEST(Deadline, IsLookedAtAllAlongOneRow) {
  constexpr int32_t kColumns = 1 << 22, kMostBetweenLooks = 1 << 17;
  const Tensor row = Shuffled(DT_FLOAT, kColumns);
  const std::pair<const char*, std::vector<int32_t>> kOps[] = {
      {"ArgMax", {0}}, {"Cumsum", {0}}, {"Softmax", {}}, {"TopKV2", {5}}, {"Where", {}}};
  for (const auto& [op, parameters] : kOps) {
    TestGraph g;
    Endpoints inputs = {g.Feed(row)};
    for (const int32_t parameter : parameters) inputs.push_back(g.Const(Tensor(parameter)));
    const Endpoint result = g.Add(op, inputs);
    const StagedDeadline deadline({});
    RUNNEL_EXPECT_OK(g.Run({result}, {.num_threads = 1}, deadline.options()));
    EXPECT_GT(deadline.looks(), kColumns / kMostBetweenLooks) << op;
  }
}

TEST(Deadline, StopsEachThreadInsideItsOwnLongRow) {
  constexpr int64_t kColumns = 1 << 20;
  test::AllowManyThreads();
  TestGraph g;
  const Tensor rows = Shuffled(DT_FLOAT, 4 * kColumns).Reshaped({4, kColumns}).value();
  const Endpoint sorted = g.Add("TopKV2", {g.Feed(rows), g.Const(Tensor(int32_t{kColumns}))});
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Callable callable,
      Session(g.graph(), {.num_threads = 4}).Prepare(g.feeds(), {sorted}, {}));
  std::vector<Tensor> outputs;
  const auto time_of_all_threads = [&](StagedDeadline::When when, absl::StatusCode code) {
    const StagedDeadline deadline(when);
    const std::clock_t start = std::clock();
    EXPECT_EQ(callable.Run(g.feed_values(), &outputs, deadline.options()).code(), code);
    return std::clock() - start;
  };
  const std::clock_t whole = time_of_all_threads({}, absl::StatusCode::kOk);
  std::clock_t stopped = whole;
  for (int i = 0; i < 5; ++i) {
    stopped =
        std::min(stopped, time_of_all_threads({.look = 8}, absl::StatusCode::kDeadlineExceeded));
  }
  EXPECT_LT(stopped, whole / 8);
}

// Stops `write` at several moments, each in a new session after `init`. What `read` gives must then
// be as before or as after a whole write, and a second write must work.
void ExpectAllOrNothing(const TestGraph& g, const Endpoint& init, const Endpoint& write,
                        const Endpoints& read) {
  constexpr int kMoments = 6;
  const auto run = [&](const Session& session, const Endpoint& target, RunOptions options = {}) {
    return session.Prepare(g.feeds(), {}, {target.node})->Run(g.feed_values(), nullptr, options);
  };
  const auto state = [&](const Session& session) {
    std::vector<Tensor> values;
    RUNNEL_EXPECT_OK(session.Prepare(g.feeds(), read, {})->Run(g.feed_values(), &values));
    return values;
  };
  const auto same = [](const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
    return std::ranges::equal(a, b, internal::SameBits);
  };
  const Session model(g.graph(), {.num_threads = 1});
  RUNNEL_ASSERT_OK(run(model, init));
  const std::vector<Tensor> before = state(model);
  int64_t looks;
  {
    const StagedDeadline deadline({});
    RUNNEL_ASSERT_OK(run(model, write, deadline.options()));
    looks = deadline.looks();
  }
  const std::vector<Tensor> after = state(model);
  ASSERT_FALSE(same(before, after));
  ASSERT_GT(looks, 4 * kMoments);
  for (int moment = 1; moment <= kMoments; ++moment) {
    SCOPED_TRACE(moment);
    const Session session(g.graph(), {.num_threads = 1});
    RUNNEL_ASSERT_OK(run(session, init));
    {
      // How many looks a run takes may differ by one or two.
      const StagedDeadline deadline({.look = (looks - 4) * moment / kMoments});
      RUNNEL_EXPECT_ERROR(run(session, write, deadline.options()), "DEADLINE_EXCEEDED");
    }
    const std::vector<Tensor> left = state(session);
    if (same(left, after)) continue;
    EXPECT_TRUE(same(left, before));
    RUNNEL_ASSERT_OK(run(session, write));
    EXPECT_TRUE(same(state(session), after));
  }
}

TEST(Deadline, LeavesATableWhole) {
  constexpr int64_t kKeys = 1 << 15;
  for (const DataType type : {DT_INT64, DT_STRING}) {
    for (const std::string op : {"Insert", "Import", "Remove"}) {
      SCOPED_TRACE(internal::Text(op, " of ", type));
      TestGraph g;
      const Endpoint table =
          g.Add("MutableHashTableV2", {}, {{"key_dtype", type}, {"value_dtype", type}});
      const Endpoint old_keys = g.Feed(Shuffled(type, kKeys));
      const Endpoint init = g.Add("LookupTableInsertV2", {table, old_keys, old_keys});
      Endpoints inputs = {table, g.Feed(Shuffled(type, kKeys, kKeys / 2))};
      if (op != "Remove") inputs.push_back(old_keys);
      const Endpoint all_keys = g.Feed(Shuffled(type, 2 * kKeys));
      const Endpoint absent = g.Const(Shuffled(type, 1, -1).Reshaped({}).value());
      ExpectAllOrNothing(g, init, g.Add("LookupTable" + op + "V2", inputs),
                         {g.Add("LookupTableFindV2", {table, all_keys, absent}),
                          g.Add("LookupTableSizeV2", {table})});
    }
  }
}

TEST(Deadline, LeavesAScatteredVariableWhole) {
  constexpr int64_t kSize = 1 << 18;
  TestGraph g;
  const Endpoint variable =
      g.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape{kSize}}});
  const Endpoint values = g.Feed(Shuffled(DT_FLOAT, kSize));
  ExpectAllOrNothing(
      g, g.Add("AssignVariableOp", {variable, values}),
      g.Add("ResourceScatterAdd", {variable, g.Feed(Shuffled(DT_INT64, kSize)), values}),
      {g.Add("ReadVariableOp", {variable}, {{"dtype", DT_FLOAT}})});
}

TEST(Deadline, LetsADenseUpdateFinish) {
  constexpr int64_t kSize = 1 << 22;
  TestGraph g;
  const Endpoint variable =
      g.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape{kSize}}});
  const Endpoint ones = g.Add("Fill", {g.Ints({kSize}), g.Scalar(1)});
  const Endpoint init = g.Add("AssignVariableOp", {variable, ones});
  const Endpoint add = g.Add("AssignAddVariableOp", {variable, ones});
  const Endpoint value = g.Add("ReadVariableOp", {variable}, {{"dtype", DT_FLOAT}});
  const Endpoint spread =
      g.Add("Sub", {g.Add("Max", {value, g.Ints({0})}), g.Add("Min", {value, g.Ints({0})})});
  const Session session(g.graph(), {.num_threads = 1});
  RUNNEL_ASSERT_OK(session.Prepare({}, {}, {init.node})->Run({}, nullptr));
  absl::Status status = absl::DeadlineExceededError("");
  for (int64_t look = 1; absl::IsDeadlineExceeded(status); ++look) {
    {
      const StagedDeadline deadline({.look = look});
      status = session.Prepare({}, {}, {add.node})->Run({}, nullptr, deadline.options());
    }
    std::vector<Tensor> outputs;
    RUNNEL_ASSERT_OK(session.Prepare({}, {spread}, {})->Run({}, &outputs));
    ASSERT_EQ(outputs[0].scalar<float>()(), 0) << "at look " << look;
  }
  RUNNEL_EXPECT_OK(status);
}

}  // namespace
}  // namespace runnel::robustness
