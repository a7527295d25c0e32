// Small graphs that would take lowering too deep, or make it grow without end.

#include "runnel/graph/graph_editor.h"
#include "runnel/io/graph_file.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/tests/executor/small_stack.h"
#include "runnel/tests/executor/test_functions.h"

namespace runnel::test {
namespace {

using internal::FunctionAttr;
using internal::Text;

// A node of `op` that runs `function` once. Both take and give a true flag and a float.
Endpoints RunOnce(TestGraph& g, const std::string& op, const Attribute& function,
                  const Endpoints& in) {
  AttrMap attrs = {{"cond", FunctionAttr("flag")}, {"body", function}};
  if (op != "While") attrs = {{"Tout", DataTypeVector{DT_BOOL, DT_FLOAT}}};
  Endpoints inputs = in;
  if (op == "If") {
    inputs.insert(inputs.begin(), in[0]);
    attrs.Set("then_branch", function);
    attrs.Set("else_branch", FunctionAttr("same"));
  } else if (op == "PartitionedCall") {
    attrs.Set("f", function);
  }
  return {g.Add("LogicalNot", {in[0]}), {g.Add(op, inputs, attrs).node, 1}};
}

// -3, from `depth` functions, each within the last.
Endpoint NestFunctions(TestGraph& g, const std::string& op, int depth) {
  const DataTypeVector types = {DT_BOOL, DT_FLOAT};
  Define(g, "flag", types, [](TestGraph&, const Endpoints& in) { return Endpoints{in[0]}; });
  Define(g, "same", types, [](TestGraph&, const Endpoints& in) { return in; });
  Attribute function = Define(g, "f1", types, [](TestGraph& f, const Endpoints& in) {
    return Endpoints{f.Add("LogicalNot", {in[0]}), f.Add("Neg", {in[1]})};
  });
  for (int i = 2; i <= depth; ++i) {
    function = Define(g, Text("f", i), types, [&](TestGraph& f, const Endpoints& in) {
      return RunOnce(f, op, function, in);
    });
  }
  return RunOnce(g, op, function, {g.Feed(Tensor(true)), g.Feed(Tensor(3.f))})[1];
}

// The same from frames, which may each lie in a branch. They are built from the inside out, so the
// test itself does not recurse.
Endpoint NestFrames(TestGraph& g, int depth, bool in_branches, bool is_shared = false) {
  const Endpoint x = g.Feed(Tensor(3.f));
  Endpoint result;
  Node* entrance = nullptr;
  for (int i = 0; i < depth; ++i) {
    const auto step = [&](const Endpoint& value) {
      if (!entrance) return g.Add("Neg", {value});
      internal::GraphEditor::spec(*entrance).inputs[0] = value;
      return result;
    };
    const Endpoint outside = g.Add("Identity", {x});
    if (in_branches) {
      const Endpoint fork = g.Add("Switch", {outside, g.Add("Equal", {outside, outside})});
      const Endpoint taken = g.Add("Identity", {{fork.node, 1}});
      result = g.Add("Merge", {fork, OnceInAFrame(g, Text("f", i), taken, step)});
    } else {
      result = OnceInAFrame(g, Text("f", i), outside, step, is_shared);
    }
    entrance = outside.node;
  }
  return result;
}

class NestingTest : public ::testing::TestWithParam<std::string> {
 protected:
  static Endpoint Nest(TestGraph& g, int depth) {
    if (!GetParam().starts_with("Frame")) return NestFunctions(g, GetParam(), depth);
    return NestFrames(g, depth, GetParam() == "FrameInBranch");
  }
};

INSTANTIATE_TEST_SUITE_P(Forms, NestingTest,
                         ::testing::Values("PartitionedCall", "If", "While", "Frame",
                                           "FrameInBranch"),
                         [](const auto& test) { return test.param; });

TEST_P(NestingTest, AHundredLevelsRunOnASmallStack) {
  TestGraph g;
  const Endpoint y = Nest(g, 100);
  OnASmallStack([&] {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({y}, {.num_threads = 1}));
    ExpectEqual(out[0], Tensor(-3.f));
  });
}

TEST_P(NestingTest, AHundredLevelsFreezeOnASmallStack) {
  TestGraph g;
  const Endpoint y = Nest(g, 100);
  CallableOptions names{.fetches = {y.name()}};
  for (const Endpoint& feed : g.feeds()) names.feeds.push_back(feed.name());
  OnASmallStack([&] { RUNNEL_EXPECT_OK(Session(g.graph()).Freeze(names)); });
}

TEST_P(NestingTest, MoreAreRefused) {
  for (const int depth : {101, 10000}) {
    // Functions are counted alike whichever op runs them, and branches are found after frames.
    if (depth > 101 && GetParam() != "While" && GetParam() != "Frame") continue;
    TestGraph g;
    const Endpoint y = Nest(g, depth);
    OnASmallStack([&] { RUNNEL_EXPECT_ERROR(g.Run({y}), "nested more than 100 deep"); });
  }
}

TEST(FrameTest, ALoopThatBothAConditionAndABodyNeedIsCountedTwice) {
  TestGraph few;
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, few.Run({NestFrames(few, 3, false, true)}));
  ExpectEqual(out[0], Tensor(-3.f));
  TestGraph many;
  RUNNEL_EXPECT_ERROR(many.Run({NestFrames(many, 60, false, true)}), "unfold to more than");
}

// Functions f0 to f`depth`, each of which calls the next `calls` times.
Endpoint CallChain(TestGraph& g, int depth, int calls, const std::string& last) {
  for (int i = 0; i <= depth; ++i) {
    Define(g, Text("f", i), {DT_FLOAT}, [&](TestGraph& f, Endpoints in) {
      for (int k = 0; k < calls; ++k) in[0] = Call(f, i < depth ? Text("f", i + 1) : last, in[0]);
      return in;
    });
  }
  Define(g, "negate", {DT_FLOAT}, Unary("Neg"));
  return Call(g, "f0", g.Feed({1}));
}

TEST(CallTest, RecursionAndRunawayInliningAreRefused) {
  TestGraph recursive;
  RUNNEL_EXPECT_ERROR(recursive.Run({CallChain(recursive, 1, 1, "f0")}), "recursive",
                      "f0 -> f1 -> f0");
  TestGraph wide;
  RUNNEL_EXPECT_ERROR(wide.Run({CallChain(wide, 40, 2, "negate")}), "with every call inlined");
}

TEST(CallTest, CopiesOfALargeConstantCountAgainstTheLimit) {
  TestGraph g;
  Define(g, "large", {DT_FLOAT},
         [](TestGraph& f, const Endpoints&) { return Endpoints{f.Weights({65536})}; });
  RUNNEL_EXPECT_ERROR(g.Run({CallChain(g, 13, 2, "large")}), "with every call inlined");
}

TEST(BranchTest, ALongChainOfSwitchesHandsItsValueOn) {
  TestGraph g;
  const Endpoint flag = g.Feed(Tensor(false));
  Endpoint value = g.Feed(Tensor(3.f));
  for (int i = 0; i < 20000; ++i) value = g.Add("Switch", {value, flag});
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({value}));
  ExpectEqual(out[0], Tensor(3.f));
}

TEST(BranchTest, ANodeMayDependOn1024Conditions) {
  for (const int count : {1024, 1025}) {
    TestGraph g;
    Endpoint flag = g.Feed(Tensor(false));
    std::vector<Node*> pivots;
    for (int i = 0; i < count; ++i) {
      flag = g.Add("LogicalOr", {flag, flag});
      pivots.push_back(g.Add("Identity", {g.Add("Switch", {flag, flag})}).node);
    }
    const auto out = g.Run({g.Add("Identity", {g.Scalar(3)}, {}, pivots)});
    if (count == 1024) {
      RUNNEL_ASSERT_OK(out);
      ExpectEqual(out->at(0), Tensor(3.f));
    } else {
      RUNNEL_EXPECT_ERROR(out, "more than 1024 conditions");
    }
  }
}

// Runs the node called `name`, which is a call of "f", with these functions.
absl::StatusOr<Tensor> RunCall(const std::string& name, const std::string& bindings,
                               const std::string& functions) {
  const std::string text = Text("node { name: '", name, R"(' op: 'PartitionedCall'
             attr { key: 'Tout' value { list { type: DT_FLOAT } } }
             attr { key: 'f' value { func { name: 'f' )",
                                bindings, " } } } } library { ", functions, " }");
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(ParseGraph(text, MessageFormat::kText, &graph));
  Session session;
  RUNNEL_RETURN_IF_ERROR(session.Create(graph));
  std::vector<Tensor> out;
  RUNNEL_RETURN_IF_ERROR(session.Run({}, {name}, {}, &out));
  return out[0];
}

// "f" unpacks `count` ones, and adds up `summands`.
std::string SumOfOnes(int count, const std::string& summands) {
  return Text(R"(function {
      signature { name: 'f' output_arg { name: 'y' type: DT_FLOAT } }
      ret { key: 'y' value: 'sum:sum:0' }
      node_def { name: 'ones' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } }
                 attr { key: 'value' value { tensor { dtype: DT_FLOAT float_val: 1
                                                      tensor_shape { dim { size: )",
              count, R"( } } } } } }
      node_def { name: 'parts' op: 'Unpack' input: 'ones:output:0'
                 attr { key: 'T' value { type: DT_FLOAT } } attr { key: 'num' value { i: )",
              count, R"( } } }
      node_def { name: 'sum' op: 'AddN' input: [)",
              summands, "] } }");
}

TEST(CallTest, AWholeListAsAnInputMayHave256Tensors) {
  ExpectEqual(RunCall("call", "", SumOfOnes(256, "'parts:output'")), Tensor(256.f));
  RUNNEL_EXPECT_ERROR(RunCall("call", "", SumOfOnes(257, "'parts:output'")), "\"parts:output\"",
                      "257 tensors", "limit is 256");
  ExpectEqual(RunCall("call", "", SumOfOnes(257, "'parts:output:0', 'parts:output:256'")),
              Tensor(2.f));
}

TEST(CallTest, TheNamesOfInlinedNodesStayShort) {
  const absl::Status status =
      RunCall(std::string(100000, 'c'), "", SumOfOnes(2, "'ones:output:0', 'parts:output:0'"))
          .status();
  RUNNEL_EXPECT_ERROR(status, "ccc/sum\" (AddN)");
  EXPECT_LT(status.message().size(), 1000);
}

// The limits on inlining could not see which functions it would reach.
TEST(CallTest, AFunctionThatIsGivenAFunctionIsRefused) {
  const std::string apply = R"(function {
      signature { name: 'f' output_arg { name: 'y' type: DT_FLOAT } attr { name: 'g' type: 'func' } }
      ret { key: 'y' value: 'inner:output:0' }
      node_def { name: 'inner' op: 'PartitionedCall' attr { key: 'f' value { placeholder: 'g' } }
                 attr { key: 'Tout' value { list { type: DT_FLOAT } } } } })";
  RUNNEL_EXPECT_ERROR(RunCall("call", "attr { key: 'g' value { func { name: 'f' } } }", apply),
                      "\"inner\"", "cannot be given a function as an attr");
}

TEST(CallTest, AFunctionMayBeGiven1024Attrs) {
  std::string bindings;
  for (int i = 0; i < 1024; ++i) bindings += Text("attr { key: 'a", i, "' value { i: 0 } } ");
  const std::string function = SumOfOnes(2, "'parts:output'");
  ExpectEqual(RunCall("call", bindings, function), Tensor(2.f));
  RUNNEL_EXPECT_ERROR(RunCall("call", bindings + "attr { key: 'b' value { i: 0 } }", function),
                      "1024 attrs, got 1025");
}

}  // namespace
}  // namespace runnel::test
