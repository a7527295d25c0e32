#include "runnel/cc_api/inspection/drawing.h"

#include <cstdlib>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/control_flow.h"
#include "runnel/cc_api/inspection/graphviz.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/io/graph_file.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/io/scratch_folder.h"

namespace runnel {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string Op(absl::string_view name, absl::string_view op, absl::string_view inputs,
               absl::string_view attrs = "", absl::string_view field = "node") {
  return absl::StrFormat(
      R"(%s { name: "%s" op: "%s" input: [%s] attr { key: "T" value { type: DT_FLOAT } } %s })",
      field, absl::CEscape(name), op, inputs, attrs);
}

const std::string kInputs = R"(
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape { dim { size: -1 } dim { size: 5 } } } } }
  node { name: "w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 5 } } } } } })";

const std::string kNested = Op("w/read", "Identity", "'w'") +
                            Op("a/b/mul", "Mul", "'x', 'w/read'") +
                            Op("a/b/neg", "Neg", "'a/b/mul'") + Op("a/exp", "Exp", "'a/b/neg'") +
                            Op("y", "Neg", "'x', '^a/exp'");

// A function "f" of one float, whose node "n" is `op`.
std::string Function(absl::string_view op) {
  return R"(library { function { signature { name: "f" input_arg { name: "a" type: DT_FLOAT }
              output_arg { name: "b" type: DT_FLOAT } } ret { key: "b" value: "n" })" +
         Op("n", op, "'a'", "", "node_def") + "} }";
}

std::string Chain(int length, std::string (*name)(int)) {
  std::string text;
  for (int i = 0; i < length; ++i) text += Op(name(i), "Neg", "'" + (i ? name(i - 1) : "x") + "'");
  return text;
}

size_t Count(const std::string& text, const char* part) {
  return std::vector<absl::string_view>(absl::StrSplit(text, part)).size() - 1;
}

class Drawing : public test::InScratchFolder {
 protected:
  ~Drawing() override { setenv("PATH", path_.c_str(), 1); }

  const Graph& Import(const std::string& text) {
    GraphDef graph_def;
    RUNNEL_EXPECT_OK(ParseGraph(kInputs + text, MessageFormat::kText, &graph_def));
    graph_ = NewGraph();
    RUNNEL_EXPECT_OK(ImportGraphDef(graph_def, graph_.get()));
    return *graph_;
  }

  // Graphviz must accept every picture.
  static std::string Dot(const Graph& graph, const DrawOptions& options = {}) {
    RUNNEL_EXPECT_OK(DrawGraph("g.svg", graph, options));
    return GraphToDot(graph, options).value_or("");
  }

  static void UseAsDot(const std::string& script) {
    Put("dot", "#!/bin/sh\n" + script);
    std::filesystem::permissions("dot", std::filesystem::perms::owner_all);
    setenv("PATH", std::filesystem::current_path().c_str(), 1);
  }

 private:
  const std::string path_ = std::getenv("PATH");
  std::unique_ptr<Graph> graph_;
};

TEST_F(Drawing, ScopesAreOpenToTheDepth) {
  const Graph& graph = Import(kNested);
  for (const int depth : {0, 1, 2}) {
    EXPECT_EQ(Count(Dot(graph, {.depth = depth}), "subgraph"), depth);
  }
  EXPECT_THAT(Dot(graph, {.depth = 0}), AllOf(HasSubstr("<b>a</b>"), Not(HasSubstr("<b>exp")),
                                              HasSubstr("3 nodes, 5 weights")));
  EXPECT_EQ(Dot(graph), Dot(graph, {.depth = 99}));
}

TEST_F(Drawing, EdgesHaveShapesAndConstantsAreTucked) {
  const std::string dot = Dot(Import(kNested));
  EXPECT_THAT(dot, AllOf(ContainsRegex("<b>mul</b>[^\n]*w: float\\[5\\]"), Not(HasSubstr("read")),
                         HasSubstr("n0 -> n1 [label=<  float[?,5]>]")));
  EXPECT_EQ(Count(dot, "style=dashed"), 1);
}

TEST_F(Drawing, FetchesPruneAndLabelsRename) {
  const Graph& graph = Import(kNested);
  EXPECT_THAT(Dot(graph, {.fetches = {"a/b/mul"}, .labels = {{"x", "in"}, {"a/b/mul", "out"}}}),
              AllOf(HasSubstr("<b>in</b>"), HasSubstr("<b>out</b>"), Not(HasSubstr("Neg"))));
  RUNNEL_EXPECT_ERROR(GraphToDot(graph, {.fetches = {"a/exq"}}), "did you mean \"a/exp\"");
  RUNNEL_EXPECT_ERROR(GraphToDot(graph, {.depth = -1}), "depth", "-1");
  RUNNEL_EXPECT_ERROR(DrawGraph("g.png", graph), "g.png", ".svg or .dot");
}

TEST_F(Drawing, AProfileColoursTheSlowestScope) {
  const Profile profile{.events = {{.node = "a/b/mul", .duration_ns = 4000},
                                   {.node = "a/exp", .duration_ns = 2000},
                                   {.node = "y", .duration_ns = 2000}},
                        .runs = 2};
  EXPECT_THAT(Dot(Import(kNested), {.depth = 0, .profile = &profile}),
              AllOf(ContainsRegex("<b>a</b>[^\n]*3.0 µs, 75.0%[^\n]*#ff8c6e"),
                    ContainsRegex("<b>y</b>[^\n]*1.0 µs, 25.0%[^\n]*#ffd8ce")));
}

TEST_F(Drawing, FaultsAndCyclesAreDrawn) {
  EXPECT_THAT(
      Dot(Import(Op("q", "PyFunc", "'x'") + Op("r", "Neg", "'q:7'") + Op("s", "Neg", "'gone'") +
                 Op("ping", "Neg", "'pong'") + Op("pong", "Neg", "'ping', '^pong'"))),
      AllOf(HasSubstr("unsupported PyFunc"), HasSubstr("broken Neg"), HasSubstr("dir=back")));
  EXPECT_THAT(Dot(*NewGraph()), Not(HasSubstr("n0")));
}

TEST_F(Drawing, CallsShowTheirFunctions) {
  const std::string call = Op("call", "f", "'x'");
  EXPECT_THAT(Dot(Import(call + Function("Tanh"))),
              AllOf(HasSubstr(">call/n<"), HasSubstr(">Tanh<")));
  EXPECT_THAT(Dot(Import(call + Function("PyFunc"))), HasSubstr("unsupported PyFunc"));
  EXPECT_THAT(Dot(Import(call + Function("f"))), AllOf(HasSubstr(">call<"), HasSubstr(">f<")));
}

TEST_F(Drawing, AFrameHasAnEdgeBack) {
  const std::string dot =
      Dot(Import(Op("enter", "Enter", "'x'", "attr { key: 'frame_name' value { s: 'f' } }") +
                 Op("merge", "Merge", "'enter', 'next'", "attr { key: 'N' value { i: 2 } }") +
                 Op("neg", "Neg", "'merge'") + Op("next", "NextIteration", "'neg'")));
  EXPECT_EQ(Count(dot, "float[?,5]> dir=back"), 1);
}

TEST_F(Drawing, ShapesInALoopHoldForEveryIteration) {
  const Scope root = Scope::NewRootScope();
  const Output flag = AddOp(root, "Placeholder", {}, {{"dtype", DT_BOOL}}).output(0);
  const auto grow = [&](const Scope& s, const OutputList& v) {
    return Cond(
        s, flag, [&](const Scope& t) { return AddOp(t, "Tile", {v[0], {2, 1}}).output(0); },
        [&](const Scope& t) { return AddOp(t, "Neg", {v[0]}).output(0); });
  };
  While(
      root, {Input({{1.f, 2.f, 3.f}})}, [&](const Scope&, const OutputList&) { return flag; },
      [&](const Scope& s, const OutputList& v) { return OutputList{grow(s, v)}; });
  RUNNEL_ASSERT_OK(root.status());
  EXPECT_THAT(Dot(*root.graph()),
              AllOf(HasSubstr("loop variable"), HasSubstr("then/Tile"), HasSubstr("else/Neg"),
                    HasSubstr("float[?,3]> dir=back"), Not(HasSubstr("<  float[1,3]"))));
}

TEST_F(Drawing, NamesStayText) {
  std::string text;
  for (const std::string name :
       {"q\"];", "\\N\\", "<i>&amp;", "a\nb\xff", "é", " ", "", "/", "]]>"}) {
    text += Op(name, absl::CEscape(name), "'x'") + Op(name + "/n", "Neg", "'x'");
  }
  Dot(Import(text + Op(std::string(100'000, '/'), "Neg", "'x'")));
  EXPECT_THAT(Get("g.svg"), AllOf(HasSubstr(">q&quot;];<"), HasSubstr(">\\N\\<"),
                                  HasSubstr(">&lt;i&gt;&amp;amp;<"), HasSubstr(">a\\x0ab\\xff<"),
                                  HasSubstr(">é<"), HasSubstr(">]]&gt;<")));
}

TEST_F(Drawing, NeighboursAreGroupedByPrefixOnlyIfTheyStandTogether) {
  const auto block = [](int i) { return absl::StrCat("block", i / 30, "_layer", i % 30); };
  EXPECT_THAT(Dot(Import(Chain(90, block)), {.depth = 0}), HasSubstr("<b>block2_*</b>"));
  const auto kind = [](int i) { return absl::StrCat(i % 8 < 4 ? "dense_" : "relu_", i); };
  EXPECT_THAT(Dot(Import(Chain(90, kind)), {.depth = 0}), Not(HasSubstr("_*")));
}

TEST_F(Drawing, AHugeGraphIsCollapsedOrRefused) {
  const Graph& graph = Import(Chain(5000, [](int i) { return absl::StrCat("n", i); }));
  EXPECT_EQ(Count(Dot(graph), "penwidth"), 24);
  RUNNEL_EXPECT_ERROR(DrawGraph("deep.svg", graph, {.depth = 9}), "5003 boxes", "lower the depth");
  RUNNEL_EXPECT_OK(DrawGraph("deep.dot", graph, {.depth = 9}));
}

TEST_F(Drawing, TroubleWithGraphvizLeavesTheOldFile) {
  const Graph& graph = Import(kNested);
  Put("g.svg", "old");
  UseAsDot("echo '<svg>'; echo no luck >&2; exit 1");
  RUNNEL_EXPECT_ERROR(DrawGraph("g.svg", graph), "dot failed: no luck");
  UseAsDot("exec /bin/sleep 60");
  RUNNEL_EXPECT_ERROR(internal::DotToSvg("", std::chrono::seconds(0)), "no layout in 0 s");
  std::filesystem::remove("dot");
  RUNNEL_EXPECT_ERROR(DrawGraph("g.svg", graph), "not on the PATH", "graphviz");
  EXPECT_THAT(Listing(), testing::ElementsAre("g.svg"));
  EXPECT_EQ(Get("g.svg"), "old");
}

TEST_F(Drawing, AFewBytesOfAFileCostLittle) {
  std::string text = R"(
    node { name: "zeros" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
      attr { key: "value" value { tensor { dtype: DT_FLOAT
        tensor_shape { dim { size: 1099511627776 } } } } } })";
  EXPECT_THAT(
      Dot(Import(text + Op("n", "Neg", "'zeros'"))),
      AllOf(HasSubstr("zeros: float[1099511627776]"), HasSubstr("<  float[1099511627776]")));
  text = R"(node { name: "any" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } })";
  for (int i = 0; i < 100; ++i) {
    text += Op(absl::StrCat("u", i), "Unpack", "'any'", "attr { key: 'num' value { i: 1000000 } }");
  }
  EXPECT_EQ(Count(Dot(Import(text)), ">Unpack<"), 100);
  EXPECT_THAT(Dot(Import(Op(std::string(2000, 'c'), "f", "'x'") + Function("Tanh"))),
              Not(HasSubstr("Tanh")));
}

TEST_F(Drawing, ABranchThatLacksAFunctionStaysOneNode) {
  const std::string only_then = "attr { key: 'then_branch' value { func { name: 'f' } } }";
  EXPECT_THAT(Dot(Import(Op("c", "If", "'x', 'x'", only_then) + Function("Tanh"))),
              AllOf(HasSubstr(">If<"), Not(HasSubstr("Tanh"))));
}

}  // namespace
}  // namespace runnel
