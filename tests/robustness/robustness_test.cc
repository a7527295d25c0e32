// Gives every op in the registry inputs and attrs that it does not expect. See README.md.

#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "runnel/base/poison.h"
#include "runnel/graph/subgraph.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/robustness/examples.h"
#include "runnel/tests/setting.h"
#include "tests/robustness/mutations.h"
#include "tests/robustness/watchdog.h"

namespace runnel::robustness {
namespace {

using internal::Text;

// Runs a trial, and notes whatever is neither a value nor a proper refusal.
class TrialRun {
 public:
  TrialRun(const Trial& trial, const Watchdog& watchdog) : trial_(trial), session_(trial.options) {
    if (trial.has_control_flow) options_.cancellation = &watchdog.patience();
  }

  // Whether the node under test ran.
  bool Run(Dice& dice) {
    if (!Note(session_.Create(trial_.ToGraphDef(feeds_))).ok()) return false;
    for (const std::string& init : trial_.inits) Fetch({}, {init}).IgnoreError();
    std::vector<std::string> fetches = trial_.readers, targets;
    if (!trial_.has_control_flow) {
      const Node& subject = *session_.graph()->FindNode(trial_.subject().name);
      fetches.clear();
      for (int i = 0; i < subject.num_outputs(); ++i)
        fetches.push_back(Text(subject.name(), ":", i));
      if (fetches.empty()) targets = {subject.name()};
    }
    const absl::StatusOr<std::vector<Tensor>> results = Fetch(fetches, targets);
    CheckInference(fetches, results, nullptr);
    if (!trial_.has_control_flow) CheckInference(fetches, results, &dice);
    // A warm run takes another path, and a failed one must leave the session working.
    Fetch(fetches, targets).IgnoreError();
    if (fetches != trial_.readers && !trial_.readers.empty())
      Fetch(trial_.readers, {}).IgnoreError();
    return results.ok();
  }

  const std::string& faults() const { return faults_; }

 private:
  absl::Status Note(absl::Status status) {
    if (absl::IsInternal(status) || absl::IsUnknown(status) ||
        (!status.ok() && status.message().empty())) {
      faults_ += status.ToString() + "\n";
    }
    return status;
  }

  absl::StatusOr<std::vector<Tensor>> Fetch(const std::vector<std::string>& fetches,
                                            const std::vector<std::string>& targets) {
    std::vector<Tensor> outputs;
    RUNNEL_RETURN_IF_ERROR(Note(session_.Run(options_, feeds_, fetches, targets, &outputs)));
    return outputs;
  }

  // Whether a refusal is of another node, which the optimiser found that it need not run. The
  // length of a list, for one, may be known without its elements.
  bool WasPruned(const absl::Status& refusal, const std::vector<std::string>& fetches) const {
    if (fetches.empty() ||
        absl::StrContains(refusal.message(), Text("\"", trial_.subject().name, "\"")))
      return false;
    SessionOptions as_written = trial_.options;
    as_written.optimize = false;
    Session session(as_written);
    Session::NamedTensors feeds;
    std::vector<Tensor> outputs;
    return session.Create(trial_.ToGraphDef(feeds)).ok() &&
           absl::IsInvalidArgument(session.Run(options_, feeds, fetches, {}, &outputs));
  }

  // Infers from the given tensors' whole shapes or, with `dice`, from a part of what they show.
  void CheckInference(const std::vector<std::string>& fetches,
                      const absl::StatusOr<std::vector<Tensor>>& results, Dice* dice) {
    const Graph& graph = *session_.graph();
    std::vector<internal::Feed> feeds;
    std::string known;
    for (const TrialNode& node : trial_.nodes) {
      if (!node.is_given() || (node.supply != Supply::kFed && (!dice || dice->OneIn(2)))) continue;
      PartialShape shape = node.value.shape();
      if (dice) shape = Blurred(shape, *dice);
      feeds.push_back({{graph.FindNode(node.name)}, node.value.dtype(), shape});
      known += Text(" ", node.name, shape);
    }
    std::vector<Endpoint> outputs;
    for (const std::string& name : fetches) {
      const absl::StatusOr<Endpoint> output = internal::FindTensor(graph, name);
      if (!output.ok()) return;
      outputs.push_back(*output);
    }
    std::vector<Node*> targets;
    if (outputs.empty()) targets = {graph.FindNode(trial_.subject().name)};
    const auto inferred = internal::ExtractSubgraph(graph, feeds, outputs, targets);
    if (!Note(inferred.status()).ok() && results.ok() && !WasPruned(inferred.status(), fetches)) {
      faults_ +=
          Text("it runs, but inference from", known, " says: ", inferred.status().message(), "\n");
    }
    for (size_t i = 0; inferred.ok() && results.ok() && i < outputs.size(); ++i) {
      const Endpoint& output = inferred->results->input(i);
      const Tensor& value = (*results)[i];
      if (output.type() == value.dtype() && output.shape().IsCompatibleWith(value.shape()))
        continue;
      faults_ += Text(fetches[i], " is ", value.dtype(), value.shape(), ", but inference from",
                      known, " says ", output.type(), output.shape(), "\n");
    }
  }

  const Trial& trial_;
  Session session_;
  Session::NamedTensors feeds_;
  RunOptions options_;
  std::string faults_;
};

// Shows that the cases get past the ops' checks, and also that they meet them.
class Depth : public testing::Environment {
 public:
  void Add(const std::string& op, int64_t succeeded, int64_t refused) {
    ++ops_;
    succeeded_ += succeeded;
    refused_ += refused;
    if (succeeded == 0) never_ran_.push_back(op);
    if (refused == 0) never_refused_.push_back(op);
  }

  void TearDown() override {
    std::cout << Text(ops_, " ops, ", succeeded_ + refused_, " cases: ", succeeded_, " succeeded, ",
                      refused_, " were refused\nNever succeeded: ", absl::StrJoin(never_ran_, " "),
                      "\nNever refused: ", absl::StrJoin(never_refused_, " "), "\n");
    // A filter may have chosen only the ops that need files.
    if (ops_ < 100) return;
    EXPECT_LE(never_ran_.size(), ops_ / 10);
    EXPECT_LE(never_refused_.size(), ops_ / 10);
  }

 private:
  size_t ops_ = 0;
  int64_t succeeded_ = 0;
  int64_t refused_ = 0;
  std::vector<std::string> never_ran_;
  std::vector<std::string> never_refused_;
};

Depth* const depth = static_cast<Depth*>(testing::AddGlobalTestEnvironment(new Depth));

class Op : public testing::TestWithParam<std::string> {};

TEST_P(Op, GivesAValueOrAStatus) {
  constexpr int kMaxFaultsShown = 2;
  const OpSchema& op = *GlobalOpRegistry().Find(GetParam());
  const int64_t seed = test::Setting("RUNNEL_SEED", 1),
                first = test::Setting("RUNNEL_FIRST_CASE", 0);
  const int64_t count = test::Setting("RUNNEL_CASES", internal::kCanPoison ? 16 : 100);
  int64_t succeeded = 0, refused = 0, faulty = 0;
  for (int64_t i = first; i < first + count && faulty < kMaxFaultsShown; ++i) {
    Dice dice(seed, Text(op.name, " ", i));
    Trial trial = ExampleOf(op, dice);
    Mutate(trial, dice);
    const std::string description =
        Text("RUNNEL_SEED=", seed, " RUNNEL_FIRST_CASE=", i, " RUNNEL_CASES=1 --gtest_filter='*/",
             op.name, "'\n", trial);
    const Watchdog watchdog(description);
    TrialRun run(trial, watchdog);
    bool ran = false;
    ASSERT_NO_THROW(ran = run.Run(dice)) << description;
    ++(ran ? succeeded : refused);
    if (run.faults().empty()) continue;
    ADD_FAILURE() << run.faults() << description;
    ++faulty;
  }
  depth->Add(op.name, succeeded, refused);
}

std::vector<std::string> OpNames() {
  std::vector<std::string> names;
  for (const OpSchema* op : GlobalOpRegistry().List()) names.push_back(op->name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Every, Op, testing::ValuesIn(OpNames()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace runnel::robustness
