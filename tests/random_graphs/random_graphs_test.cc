// Random graphs with branches, loops and variables, in sessions with and without rewrites and
// threads, against an interpreter. RUNNEL_CASES graphs are tried, with seeds from RUNNEL_SEED on.

#include <algorithm>
#include <deque>
#include <limits>

#include "absl/strings/match.h"
#include "runnel/executor/planning/plan.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/tests/random_graphs/graph_writer.h"
#include "runnel/tests/random_graphs/interpreter.h"
#include "runnel/tests/setting.h"

namespace runnel::test {
namespace {

using internal::Text;
using Tensors = std::vector<Tensor>;
using Outcome = absl::StatusOr<Tensors>;

// A rounded result is one function of exact arguments. Each of its two kernels is good to 4 units
// in the last place, of the result or of 1, and a product may follow.
constexpr double kRoundingTolerance = (2 * 4 + 1) * std::numeric_limits<float>::epsilon();

// A message without the node's label, which tells how the node was reached.
std::string Reason(const absl::Status& status) {
  const size_t end = status.message().find("): ");
  return Text(absl::StatusCodeToString(status.code()),
              end == absl::string_view::npos ? status.message() : status.message().substr(end + 1));
}

void ExpectSameValues(const Tensor& expected, const Tensor& actual) {
  // Bits are quicker to compare, but the signs of zeros may differ.
  if (!internal::SameBits(expected, actual)) ExpectEqual(expected, actual, Tolerance::kNone);
}

void ExpectOutcome(const Outcome& expected, const Outcome& actual, int num_rounded = 0) {
  ASSERT_EQ(Reason(expected.status()), Reason(actual.status())) << actual.status();
  if (!expected.ok()) return;
  ASSERT_EQ(expected->size(), actual->size());
  for (size_t i = 0; i < expected->size(); ++i) {
    SCOPED_TRACE(Text("value ", i));
    if (i + num_rounded < expected->size()) {
      ExpectSameValues((*expected)[i], (*actual)[i]);
    } else {
      ExpectClose((*expected)[i], (*actual)[i], kRoundingTolerance, kRoundingTolerance);
    }
  }
}

Outcome RunCallable(const absl::StatusOr<Callable>& callable, const Tensors& feeds) {
  RUNNEL_RETURN_IF_ERROR(callable.status());
  Tensors outputs;
  RUNNEL_RETURN_IF_ERROR(callable->Run(feeds, &outputs));
  return outputs;
}

Tensors DeepCopies(const Tensors& tensors) {
  Tensors copies;
  for (const Tensor& tensor : tensors) copies.push_back(tensor.DeepCopy().value());
  return copies;
}

// One script, taken through the same runs and writes by the interpreter and by three sessions.
class Trial {
 public:
  explicit Trial(uint64_t seed) : dice_(seed) {
    AddSubject({.num_threads = 1, .optimize = false});
    AddSubject({.num_threads = dice_.Among({2, 3, kManyThreads})});
    // The twin of one of those, but for its threads.
    AddSubject(dice_.OneIn(2) ? SessionOptions{.num_threads = 1}
                              : SessionOptions{.num_threads = 4, .optimize = false});
  }

  const Graph& graph() const { return *written_.graph.graph(); }
  int num_failed_runs() const { return num_failed_runs_; }

  void Run() {
    for (size_t i = 0; i < script_.variables.size(); ++i) Assign(i);
    // A few scripts go on until their variables are no longer frozen.
    for (int left = dice_.OneIn(10) ? 8 : 3; left > 0 && !::testing::Test::HasFailure(); --left) {
      SCOPED_TRACE(Text("runs left: ", left));
      RunAll(/*freeze=*/left == 1 && !script_.writes_variables);
      if (left == 1 || dice_.OneIn(2)) CompareVariables();
      if (!script_.variables.empty() && !dice_.OneIn(3)) {
        Assign(dice_.Bits() % script_.variables.size());
      }
    }
    RunTwinsOnFractions();
  }

 private:
  struct Subject {
    Subject(const ScriptGraph& written, const SessionOptions& options)
        : label(
              Text(options.optimize ? "optimised, " : "plain, ", options.num_threads, " threads")),
          optimizes(options.optimize),
          session(written.graph.graph(), options) {}

    Outcome Run(const Endpoints& feeds, const Tensors& values, const Endpoints& fetches,
                const std::vector<Node*>& targets) const {
      return RunCallable(session.Prepare(feeds, fetches, targets), values);
    }

    std::string label;
    bool optimizes;
    Session session;
  };

  void AddSubject(const SessionOptions& options) { subjects_.emplace_back(written_, options); }

  Outcome RunScript(const Subject& subject, const Tensors& feeds) const {
    return subject.Run(written_.feeds, feeds, written_.fetches, {written_.done.node});
  }

  Tensors NewFeeds() {
    if (script_.rows >= 0) {
      rows_ = script_.rows;
    } else if (dice_.OneIn(2)) {
      rows_ = dice_.Among({0, 1, 3, 7, 40, kMaxSide});
    }
    Tensors feeds;
    for (const Script::Input& feed : script_.feeds) {
      feeds.push_back(RandomValue(dice_, feed.sort, rows_, script_.width));
    }
    return feeds;
  }

  void Assign(size_t index) {
    const Tensor value =
        RandomValue(dice_, script_.variables[index].sort, dice_.Between(0, 5), script_.width);
    interpreter_.variable(index) = value.DeepCopy().value();
    const ScriptGraph::Access& access = written_.variables[index];
    for (const Subject& subject : subjects_) {
      RUNNEL_EXPECT_OK(subject.Run({access.new_value}, {value}, {}, {access.assign}));
    }
  }

  void RunAll(bool freeze) {
    const Tensors feeds = NewFeeds();
    const Tensors originals = DeepCopies(feeds);
    const Outcome expected = interpreter_.Run(originals);
    if (!expected.ok()) {
      // Nothing else in a script can fail.
      const absl::string_view message = expected.status().message();
      ASSERT_TRUE(absl::StrContains(message, "(Assert)") ||
                  absl::StrContains(message, "(GatherV2)"))
          << message;
      ++num_failed_runs_;
    }
    for (const Subject& subject : subjects_) {
      SCOPED_TRACE(subject.label);
      ExpectOutcome(expected, RunScript(subject, feeds), script_.num_rounded_results);
    }
    if (freeze) {
      SCOPED_TRACE("frozen");
      ExpectOutcome(expected, RunFrozen(feeds), script_.num_rounded_results);
    }
    SCOPED_TRACE("feeds");
    ExpectOutcome(originals, feeds);
  }

  Outcome RunFrozen(const Tensors& feeds) const {
    CallableOptions names{.targets = {written_.done.node->name()}};
    for (const Endpoint& feed : written_.feeds) names.feeds.push_back(feed.name());
    for (const Endpoint& fetch : written_.fetches) names.fetches.push_back(fetch.name());
    // A result of its own, since the others may all be feeds, which cannot wait for the target.
    names.fetches.push_back(written_.done.name());
    RUNNEL_ASSIGN_OR_RETURN(const GraphDef frozen, subjects_[0].session.Freeze(names));
    Session session({.num_threads = 1});
    RUNNEL_RETURN_IF_ERROR(session.Create(frozen));
    Outcome outcome = RunCallable(session.Prepare(names), feeds);
    if (outcome.ok()) outcome->pop_back();
    return outcome;
  }

  void CompareVariables() {
    Tensors expected;
    Endpoints reads;
    for (size_t i = 0; i < script_.variables.size(); ++i) {
      expected.push_back(interpreter_.variable(i));
      reads.push_back(written_.variables[i].read);
    }
    for (const Subject& subject : subjects_) {
      SCOPED_TRACE("variables, " + subject.label);
      if (!reads.empty()) ExpectOutcome(expected, subject.Run({}, {}, reads, {}));
    }
  }

  // Sums of fractions show their order, which must not depend on the threads.
  void RunTwinsOnFractions() {
    SCOPED_TRACE("fractions");
    Tensors feeds = NewFeeds();
    for (Tensor& feed : feeds) {
      if (feed.dtype() == DT_FLOAT)
        feed = RandomTensor(DT_FLOAT, feed.shape(), dice_.Bits(), -4, 4);
    }
    const Outcome first = RunScript(subjects_[subjects_[2].optimizes ? 1 : 0], feeds);
    const Outcome second = RunScript(subjects_[2], feeds);
    ASSERT_EQ(first.status(), second.status());
    EXPECT_TRUE(!first.ok() || std::ranges::equal(*first, *second, internal::SameBits));
  }

  Dice dice_;
  const Script script_ = RandomScript(dice_);
  const ScriptGraph written_ = WriteGraph(script_);
  Interpreter interpreter_{script_};
  std::deque<Subject> subjects_;
  int rows_ = 5;
  int num_failed_runs_ = 0;
};

TEST(RandomGraphsTest, EverySessionDoesWhatTheInterpreterDoes) {
  const int64_t first = Setting("RUNNEL_SEED", 1);
  int num_failed_runs = 0;
  for (int64_t seed = first; seed < first + Setting("RUNNEL_CASES", 60); ++seed) {
    Trial trial(seed);
    trial.Run();
    ASSERT_FALSE(HasFailure()) << Listing(trial.graph()) << "RUNNEL_SEED=" << seed;
    num_failed_runs += trial.num_failed_runs();
  }
  RecordProperty("runs_that_must_fail", num_failed_runs);
}

TEST(RandomGraphsTest, ManyPlansHaveTasksAndEveryFormOfControlFlowOccurs) {
  constexpr int kScripts = 24;
  int with_tasks = 0;
  std::string listings;
  for (int seed = 1; seed <= kScripts; ++seed) {
    Dice dice(seed);
    Script script = RandomScript(dice);
    script.rows = kMaxSide;
    const ScriptGraph written = WriteGraph(script);
    with_tasks += !written.graph.PlanFor(written.fetches, {.num_threads = 3})->tasks.empty();
    listings += Listing(*written.graph.graph());
  }
  EXPECT_GE(with_tasks, kScripts / 4);
  for (const char* op : {"If", "Case", "While", "PartitionedCall", "Merge", "Enter", "Assign",
                         "AssignVariableOp", "Assert", "TensorListPushBack", "Conv2D"}) {
    EXPECT_TRUE(absl::StrContains(listings, Text(op, "_"))) << op;
  }
}

TEST(RandomGraphsTest, TheRewritesForWholeModelsOccur) {
  std::string ops;
  for (int seed = 1; seed <= 60; ++seed) {
    Dice dice(seed);
    Script script = RandomScript(dice);
    script.rows = kMaxSide;
    const ScriptGraph written = WriteGraph(script);
    ops += written.graph.OptimizedOps(written.fetches) + " ";
  }
  for (const char* op : {"_Attention", "_LayerNorm", "_GroupNorm", "ResizeNearestNeighbor"}) {
    EXPECT_TRUE(absl::StrContains(ops, op)) << op;
  }
}

}  // namespace
}  // namespace runnel::test
