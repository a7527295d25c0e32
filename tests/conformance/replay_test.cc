// Replays TensorFlow's recorded answers.

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "oneapi/tbb/global_control.h"
#include "runnel/executor/session.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/graph/schema/op_def.h"
#include "runnel/graph/schema/op_schema.h"
#include "runnel/io/graph_file.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/conformance/difference.h"
#include "runnel/tests/conformance/recorded_case.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel::conformance {
namespace {

using internal::SameBits;
using internal::Text;
using Results = absl::StatusOr<std::vector<Tensor>>;

constexpr int kManyThreads = 4;

// Empty if the results are the wanted ones.
std::string Mismatch(const RecordedCase& c, const std::vector<Tensor>& got,
                     const std::vector<Tensor>& want) {
  for (size_t i = 0; i < want.size(); ++i) {
    const std::string difference = Difference(got.at(i), want[i], c.slack);
    if (!difference.empty()) return c.fetches[i] + ": " + difference;
  }
  return "";
}

// Bazel gives a test its files as links, which may lead anywhere.
SessionOptions WithFiles(SessionOptions options) {
  options.readable_folders = {"/"};
  options.writable_folders = {"."};
  return options;
}

absl::Status Initialise(const RecordedCase& c, const GraphDef& graph, Session& session) {
  RUNNEL_RETURN_IF_ERROR(session.Create(graph));
  for (const std::string& node : c.inits) {
    RUNNEL_ASSIGN_OR_RETURN(const Callable init,
                            session.Prepare({.feeds = c.feed_names, .targets = {node}}));
    RUNNEL_RETURN_IF_ERROR(init.Run(c.feeds, nullptr));
  }
  return absl::OkStatus();
}

// Calls twice, since a warm call takes another path than the first, on memory that has been used.
Results RunCase(const RecordedCase& c, const GraphDef& graph, const SessionOptions& options) {
  Session session(WithFiles(options));
  RUNNEL_RETURN_IF_ERROR(Initialise(c, graph, session));
  std::vector<Tensor> first, second;
  RUNNEL_ASSIGN_OR_RETURN(const Callable callable,
                          session.Prepare({.feeds = c.feed_names, .fetches = c.fetches}));
  const absl::Status status = callable.Run(c.feeds, &first);
  const absl::Status again = callable.Run(c.feeds, &second);
  if (!c.want_again) {
    EXPECT_EQ(again.ok(), status.ok()) << c.name;
    EXPECT_TRUE(std::ranges::equal(first, second, SameBits)) << c.name << ": a second call differs";
  } else if (status.ok() && !c.want_again->empty()) {
    EXPECT_EQ(again.ok() ? Mismatch(c, second, *c.want_again) : again.ToString(), "")
        << c.name << ", in a second call";
  }
  RUNNEL_RETURN_IF_ERROR(status);
  return first;
}

// Empty if the results are the recorded ones.
std::string Problem(const RecordedCase& c, const Results& results) {
  const std::string message(results.status().message());
  if (c.is_refused()) {
    for (const std::string& word : c.mentions) {
      if (absl::AsciiStrToLower(message).find(absl::AsciiStrToLower(word)) != message.npos)
        continue;
      return Text("must be refused with \"", word, "\", got \"", message, "\"");
    }
    return results.ok() ? "must be refused" : "";
  }
  return results.ok() ? Mismatch(c, *results, c.want) : "refused: " + message;
}

// Through a Graph, to text, and from there to binary.
absl::StatusOr<GraphDef> SavedAndReloaded(const GraphDef& original) {
  const std::unique_ptr<Graph> graph = NewGraph();
  RUNNEL_RETURN_IF_ERROR(ImportGraphDef(original, graph.get()));
  GraphDef copy;
  graph->ToGraphDef(&copy);
  for (const MessageFormat format : {MessageFormat::kText, MessageFormat::kBinary}) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, SerializeGraph(copy, format));
    RUNNEL_RETURN_IF_ERROR(ParseGraph(bytes, format, &copy));
  }
  return copy;
}

// Whether `shape` has all that `pattern` knows.
bool Fits(const PartialShape& shape, const PartialShape& pattern) {
  const auto fits = [](int64_t size, int64_t known) {
    return known == kUnknownDim || size == known;
  };
  return pattern.unknown_rank() ||
         (!shape.unknown_rank() &&
          std::ranges::equal(shape.dim_sizes(), pattern.dim_sizes(), fits));
}

class Family : public test::InScratchFolder, public testing::WithParamInterface<std::string> {
 protected:
  Family() { std::filesystem::create_directory_symlink(start_ / "tests", "tests"); }

  const std::vector<RecordedCase>& cases() const { return FamilyCases(GetParam()); }

  void ReplayOnOneAndManyThreads(bool optimize) const {
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, kManyThreads);
    for (const RecordedCase& c : cases()) {
      const Results one = RunCase(c, c.graph, {.num_threads = 1, .optimize = optimize});
      const Results many = RunCase(c, c.graph, {.num_threads = kManyThreads, .optimize = optimize});
      EXPECT_EQ(Problem(c, one), "") << c.name;
      EXPECT_EQ(Problem(c, many), Problem(c, one)) << c.name;
      if (!one.ok() || !many.ok()) continue;
      EXPECT_TRUE(std::ranges::equal(*one, *many, SameBits))
          << c.name << ": threads change the bits";
    }
  }
};

TEST_P(Family, MatchesTensorFlowWhenOptimised) { ReplayOnOneAndManyThreads(true); }

TEST_P(Family, MatchesTensorFlowWhenPlain) { ReplayOnOneAndManyThreads(false); }

TEST_P(Family, MatchesTensorFlowAfterSavingAndReloading) {
  for (const RecordedCase& c : cases()) {
    if (c.is_refused()) continue;
    const absl::StatusOr<GraphDef> copy = SavedAndReloaded(c.graph);
    EXPECT_EQ(Problem(c, copy.ok() ? RunCase(c, *copy, {.num_threads = 1}) : copy.status()), "")
        << c.name;
  }
}

TEST_P(Family, MatchesTensorFlowAfterFreezing) {
  // How many cases must be refused, since computing their results writes a variable or a table.
  const std::map<std::string, size_t> kWriters = {
      {"control", 1}, {"nesting", 4}, {"tables", 2}, {"variables", 3}};
  std::vector<std::string> refused;
  for (RecordedCase c : cases()) {
    if (c.is_refused() || c.want_again) continue;
    Session session(WithFiles({}));
    ASSERT_EQ(Initialise(c, c.graph, session), absl::OkStatus()) << c.name;
    const absl::StatusOr<GraphDef> frozen = session.Freeze({c.feed_names, c.fetches});
    if (absl::StrContains(frozen.status().message(), "cannot be frozen")) {
      refused.push_back(c.name);
      continue;
    }
    c.inits.clear();
    EXPECT_EQ(Problem(c, frozen.ok() ? RunCase(c, *frozen, {.num_threads = 1}) : frozen.status()),
              "")
        << c.name;
  }
  EXPECT_THAT(refused,
              ::testing::SizeIs(kWriters.contains(GetParam()) ? kWriters.at(GetParam()) : 0));
}

TEST_P(Family, InfersShapesAtLeastAsWellAsTensorFlow) {
  for (const RecordedCase& c : cases()) {
    if (c.is_refused()) continue;
    const std::unique_ptr<Graph> graph = NewGraph();
    ASSERT_EQ(ImportGraphDef(c.graph, graph.get()), absl::OkStatus()) << c.name;
    const GraphSummary summary = SummarizeGraph(*graph, c.fetches).value();
    for (size_t i = 0; i < c.shapes.size(); ++i) {
      const TensorSummary& output = summary.outputs.at(i);
      EXPECT_TRUE(output.dtype == c.want[i].dtype() && Fits(c.want[i].shape(), output.shape) &&
                  Fits(output.shape, c.shapes[i]))
          << Text(c.name, ": inferred ", output.dtype, output.shape, "; TensorFlow infers ",
                  c.shapes[i], " and gives ", c.want[i].dtype(), c.want[i].shape());
    }
  }
}

// The arguments in order, and the attrs' types and defaults in any order.
std::set<std::string> SignatureFacts(const OpDef& op) {
  std::set<std::string> facts;
  for (int i = 0; i < op.input_arg_size(); ++i) {
    facts.insert(Text("input ", i, " ", op.input_arg(i).ShortDebugString()));
  }
  for (int i = 0; i < op.output_arg_size(); ++i) {
    facts.insert(Text("output ", i, " ", op.output_arg(i).ShortDebugString()));
  }
  for (const OpDef::AttrDef& attr : op.attr()) {
    facts.insert(
        Text(attr.name(), ": ", attr.type(), " = ", attr.default_value().ShortDebugString()));
  }
  return facts;
}

TEST_P(Family, HasTensorFlowsSignatures) {
  const OpList recorded = RecordedSignatures(GetParam());
  ASSERT_GT(recorded.op_size(), 0);
  for (const OpDef& theirs : recorded.op()) {
    const OpSchema* ours = GlobalOpRegistry().Find(theirs.name());
    EXPECT_NE(ours, nullptr) << theirs.name() << " is not registered";
    if (!ours) continue;
    EXPECT_THAT(SignatureFacts(ToOpDef(*ours)), testing::ContainerEq(SignatureFacts(theirs)))
        << theirs.name();
  }
}

INSTANTIATE_TEST_SUITE_P(Recorded, Family, testing::ValuesIn(FamilyNames()),
                         [](const auto& info) { return info.param; });

TEST(Ops, EachHasARecordedCase) {
  std::set<std::string> without_a_case;
  for (const OpSchema* op : GlobalOpRegistry().List()) without_a_case.insert(op->name);
  for (const std::string& family : FamilyNames()) {
    for (const RecordedCase& c : FamilyCases(family)) {
      if (c.is_refused()) continue;
      for (const NodeDef& node : c.graph.node()) without_a_case.erase(node.op());
      for (const FunctionDef& function : c.graph.library().function()) {
        for (const NodeDef& node : function.node_def()) without_a_case.erase(node.op());
      }
    }
  }
  EXPECT_THAT(without_a_case, testing::IsEmpty());
}

TEST(Difference, AllowsRoundingAndNothingMore) {
  EXPECT_EQ(Difference(Tensor(1.0001f), Tensor(1.f), 1), "");
  EXPECT_EQ(Difference(Tensor(NAN), Tensor(NAN), 1), "");
  EXPECT_EQ(Difference(Tensor(1.001f), Tensor(1.f), 1), "element 0 is 1.001, want 1");
  EXPECT_NE(Difference(Tensor(NAN), Tensor(1.f), 1), "");
  EXPECT_NE(Difference(Tensor(1.f), Tensor(INFINITY), 1), "");
  EXPECT_NE(Difference(Tensor(1.f), Tensor(1.0), 1), "");
  EXPECT_NE(Difference(Tensor(uint8_t{1}), Tensor(uint8_t{2}), 1), "");
  EXPECT_NE(Difference(Tensor(INT64_MAX), Tensor(INT64_MAX - 1), 1), "");
}

}  // namespace
}  // namespace runnel::conformance
