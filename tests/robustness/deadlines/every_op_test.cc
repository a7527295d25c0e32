// Runs every op in the registry on large inputs, and measures how long it goes without a look at
// its deadline. See ../README.md.

#include <algorithm>
#include <iostream>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "runnel/base/poison.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/robustness/deadlines/enlargement.h"
#include "runnel/tests/robustness/examples.h"
#include "runnel/tests/setting.h"
#include "tests/robustness/deadlines/staged_deadline.h"

namespace runnel::robustness {
namespace {

using internal::Text;

// AddressSanitizer slows kernels, and fills and poisons each tensor in one go.
constexpr double kSlowdown = internal::kCanPoison ? 20 : 1;
constexpr int64_t kFewElements = 1 << 8;
constexpr int64_t kManyElements = 1 << 19;
// A stretch that is longer than this is measured again, on inputs that are kGrowth times as large.
constexpr double kShortStretch = 1e-3 * kSlowdown;
constexpr int kGrowth = 8;

// The steps that docs/threads.md lists as finishing before the run stops.
bool AlwaysFinishes(const std::string& op) {
  for (const char* write :
       {"Apply", "ResourceApply", "SparseApply", "ResourceSparseApply", "Assign"}) {
    if (op.starts_with(write)) return true;
  }
  return op == "SerializeTensor" || op == "ParseTensor";
}

bool Finishes(const Trial& trial, const Enlargement& way) {
  const std::string& op = trial.subject().op;
  if (way.reach == Enlargement::kText) {
    return op == "StringFormat" || op.starts_with("Print") || op.find("Regex") != op.npos;
  }
  // A few wide slices are written in place, which takes long enough to be seen only for strings.
  const bool scatters = op.starts_with("Scatter") || op.starts_with("ResourceScatter");
  const AttrMap& attrs = trial.subject().attrs;
  return scatters && way.axis > 0 && (attrs["T"] == DT_STRING || attrs["dtype"] == DT_STRING);
}

// How much of a run may be one stretch. Freeing lists, variants or strings takes up to half as long
// as making them.
double AllowedShare(const Trial& trial) {
  const std::string& op = trial.subject().op;
  const bool has_strings = std::ranges::any_of(trial.nodes, [](const TrialNode& node) {
    return node.is_given() && node.value.dtype() == DT_STRING;
  });
  const bool has_lists = op.starts_with("TensorList") || op.starts_with("TensorArray") ||
                         op.find("Variant") != op.npos;
  return has_strings || has_lists ? 0.75 : 0.25;
}

// The smallest part of a product is a few whole rows, however long they are.
double AllowedSeconds(const std::string& op) {
  const bool multiplies =
      op.find("Conv") != op.npos || op.find("MatMul") != op.npos || op == "Einsum";
  return (multiplies ? 5 : 1) * kGrowth * kShortStretch;
}

struct Timing {
  double seconds;
  double longest_stretch;
};

// Nothing if the op refuses the trial. The run is stopped after `seconds`.
std::optional<Timing> Time(const Trial& trial, double seconds) {
  Session session({.num_threads = 1, .memory_limit = 512 << 20, .restrict_files = true});
  Session::NamedTensors feeds;
  if (!session.Create(trial.ToGraphDef(feeds)).ok()) return std::nullopt;
  for (const std::string& init : trial.inits) {
    if (!session.Run(feeds, {}, {init}, nullptr).ok()) return std::nullopt;
  }
  const Node& subject = *session.graph()->FindNode(trial.subject().name);
  std::vector<std::string> fetches, targets;
  for (int i = 0; i < subject.num_outputs(); ++i) {
    if (!internal::IsHandle(subject.output_type(i)))
      fetches.push_back(Text(subject.name(), ":", i));
  }
  if (fetches.empty()) targets = {subject.name()};
  std::vector<Tensor> outputs;
  StagedDeadline deadline({.seconds = seconds});
  const absl::Status status = session.Run(deadline.options(), feeds, fetches, targets, &outputs);
  deadline.Look();
  EXPECT_FALSE(absl::IsInternal(status)) << status << "\n" << trial.DebugString();
  if (!status.ok() && !absl::IsDeadlineExceeded(status)) return std::nullopt;
  return Timing{deadline.seconds(), deadline.longest_stretch()};
}

// A kernel that stops in time has stretches of one length whatever its input. So a stretch is at
// fault if it grows with the input and is a good part of the whole. Chance can only lengthen a
// stretch, so one good run clears the op.
void ExpectShortStretches(const Trial& example, const Enlargement& way, const Timing& first) {
  constexpr int kAttempts = 3;
  if (first.longest_stretch < kShortStretch || Finishes(example, way)) return;
  const Trial larger = Enlarged(example, way, kGrowth * kManyElements);
  std::optional<Timing> timing;
  for (int i = 0; i < kAttempts; ++i) {
    timing = Time(larger, 0.1 * kSlowdown);
    if (!timing || timing->longest_stretch < AllowedSeconds(example.subject().op) ||
        timing->longest_stretch < 0.5 * kGrowth * first.longest_stretch ||
        timing->longest_stretch < timing->seconds * AllowedShare(example)) {
      return;
    }
  }
  ADD_FAILURE() << "no look at the deadline for " << timing->longest_stretch << " s of "
                << timing->seconds << " s, and for " << first.longest_stretch
                << " s on smaller inputs\n"
                << larger.DebugString().substr(0, 1000);
}

// Shows that the ops accept the large inputs.
class Reach : public testing::Environment {
 public:
  void Add(const std::string& op, int64_t cases) {
    ++ops_;
    cases_ += cases;
    if (cases == 0) never_ran_.push_back(op);
  }

  void TearDown() override {
    std::cout << Text(ops_, " ops, ", cases_,
                      " large cases\nNever ran on large inputs: ", absl::StrJoin(never_ran_, " "),
                      "\n");
    if (ops_ < 100) return;  // A filter has chosen them.
    EXPECT_LE(never_ran_.size(), ops_ / 10);
  }

 private:
  size_t ops_ = 0;
  int64_t cases_ = 0;
  std::vector<std::string> never_ran_;
};

Reach* const reach = static_cast<Reach*>(testing::AddGlobalTestEnvironment(new Reach));

class Op : public testing::TestWithParam<std::string> {};

TEST_P(Op, LooksAtItsDeadlineOften) {
  const OpSchema& op = *GlobalOpRegistry().Find(GetParam());
  const int64_t wanted = test::Setting("RUNNEL_CASES", internal::kCanPoison ? 1 : 3);
  Dice dice(test::Setting("RUNNEL_SEED", 1), op.name);
  std::set<std::string> seen;
  int64_t cases = 0;
  for (int64_t i = 0; i < 2 + wanted && cases < wanted && !HasFailure(); ++i) {
    const Trial example = ExampleOf(op, dice);
    if (example.has_control_flow || !Time(example, 1)) continue;
    for (const std::vector<Enlargement>& ways : Enlargements(example)) {
      if (cases == wanted || HasFailure()) break;
      for (const Enlargement& way : ways) {
        const Trial small = Enlarged(example, way, kFewElements);
        if (!seen.insert(small.DebugString()).second || !Time(small, 1)) continue;
        const auto timing = Time(Enlarged(example, way, kManyElements), 0.02 * kSlowdown);
        if (!timing) continue;
        ExpectShortStretches(example, way, *timing);
        ++cases;
        break;
      }
    }
  }
  reach->Add(op.name, cases);
}

std::vector<std::string> OpNames() {
  std::vector<std::string> names;
  for (const OpSchema* op : GlobalOpRegistry().List()) {
    if (op->kernel && !op->inputs.empty() && !AlwaysFinishes(op->name)) names.push_back(op->name);
  }
  return names;
}

INSTANTIATE_TEST_SUITE_P(Every, Op, testing::ValuesIn(OpNames()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace runnel::robustness
