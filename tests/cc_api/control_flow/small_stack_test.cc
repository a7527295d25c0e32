// Whatever is within the limits on nesting fits a stack of 256 KB.

#include "runnel/tests/executor/small_stack.h"
#include "gmock/gmock.h"
#include "runnel/tests/cc_api/control_flow/imported_graph.h"
#include "runnel/tests/cc_api/control_flow/samples.h"

namespace runnel::test {
namespace {

using ::testing::ElementsAre;

constexpr size_t kDepth = 100;

class SmallStackTest : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string Nested() {
    const std::string mixed[] = {"While", "If", "Name", "Case", "StatefulPartitionedCall"};
    std::vector<CallerForm> callers;
    for (size_t i = 0; i < kDepth; ++i) {
      callers.push_back({GetParam() == "Mixed" ? mixed[i % std::size(mixed)] : GetParam()});
    }
    return NestedFunctions(callers, ProductNodes(), "product:z:0");
  }
};

INSTANTIATE_TEST_SUITE_P(Forms, SmallStackTest,
                         ::testing::Values("StatefulPartitionedCall", "If", "While", "Mixed"),
                         [](const auto& test) { return test.param; });

TEST_P(SmallStackTest, ImportsAndRuns) {
  OnASmallStack([] {
    const ImportedGraph g(Nested());
    EXPECT_THAT(g.Run({g.y}), ElementsAre(6));
  });
}

TEST_P(SmallStackTest, Freezes) {
  OnASmallStack([] {
    const ImportedGraph g(Nested());
    const Operation assign = g.Assign(g.root, 5);
    const Session session(g.root.graph_as_shared_ptr());
    RUNNEL_ASSERT_OK(session.Run({}, {}, {assign.node()->name()}, nullptr));
    RUNNEL_ASSERT_OK_AND_ASSIGN(const GraphDef graph, session.Freeze({{"flag", "x"}, {"y:1"}}));
    Session frozen;
    RUNNEL_ASSERT_OK(frozen.Create(graph));
    std::vector<Tensor> out;
    RUNNEL_ASSERT_OK(frozen.Run({{"flag", Tensor(true)}, {"x", Tensor(3.f)}}, {"y:1"}, {}, &out));
    ExpectEqual(out[0], Tensor(15.f));
  });
}

TEST_P(SmallStackTest, Draws) {
  OnASmallStack([] {
    const ImportedGraph g(Nested());
    RUNNEL_ASSERT_OK_AND_ASSIGN(const std::string dot,
                                GraphToDot(*g.root.graph(), {.depth = 1000}));
    EXPECT_THAT(dot, ::testing::HasSubstr("product"));
  });
}

TEST_P(SmallStackTest, Differentiates) {
  OnASmallStack([] {
    const ImportedGraph g(Nested());
    EXPECT_THAT(g.Run({GradientOf(g.root, g.y, g.x)}), ElementsAre(2));
  });
}

// Loops of one iteration and branches in turn, each of which adds 1 to `x`.
void Nest(const Scope& scope, Output& x, size_t depth);

Output InALoop(const Scope& scope, const Output& x, size_t depth) {
  const auto goes_on = [](const Scope&, const OutputList& v) { return v[0]; };
  const auto step = [depth](const Scope& s, OutputList v) {
    v[0] = ops::LogicalNot(s, v[0]);
    Nest(s, v[1], depth);
    return v;
  };
  return While(scope, OutputList{ops::Const(scope, true), x}, goes_on, step)[1];
}

Output InABranch(const Scope& scope, const Output& x, size_t depth) {
  const auto taken = [&](const Scope& s) {
    Output value = x;
    Nest(s, value, depth);
    return value;
  };
  return Cond(scope, true, taken, [&](const Scope&) { return x; });
}

// The loop can run beside the next level, so each level's plan has tasks.
void Increment(const Scope& scope, Output& x) { x = x + InALoop(scope, ops::Const(scope, 1), 0); }

void Nest(const Scope& scope, Output& x, size_t depth) {
  if (depth == 0) return;
  x = (depth % 2 == 0 ? InALoop : InABranch)(scope, x, depth - 1);
  Increment(scope, x);
}

TEST(SmallStackLambdaTest, BuildsAndRuns) {
  OnASmallStack([] {
    const Scope root = Fresh();
    const Output x = ops::Placeholder(root, DT_INT32);
    Output y = x;
    Nest(root, y, kDepth);
    std::vector<Tensor> out;
    RUNNEL_ASSERT_OK(ClientSession(root).Run({{x, 0}}, {y}, &out));
    ExpectEqual(out[0], Tensor(int{kDepth}));
  });
}

TEST(SmallStackMessageTest, ReadsWritesAndImportsAHundredLevels) {
  // The node, its attr's entry and the value are three levels, and each function adds three.
  std::string value = "i: 1";
  for (int i = 0; i < 32; ++i)
    value = "func { name: 'f' attr { key: 'a' value { " + value + " } } }";
  const std::string text = "node { name: 'n' op: 'NoOp' attr { key: '_a' value { " + value + "}}}";
  OnASmallStack([&] {
    GraphDef graph;
    RUNNEL_ASSERT_OK(ParseGraph(text, MessageFormat::kText, &graph));
    for (const MessageFormat format : {MessageFormat::kBinary, MessageFormat::kText}) {
      RUNNEL_ASSERT_OK_AND_ASSIGN(const std::string bytes, SerializeGraph(graph, format));
      RUNNEL_ASSERT_OK(ParseGraph(bytes, format, &graph));
    }
    Session session;
    RUNNEL_ASSERT_OK(session.Create(graph));
    RUNNEL_EXPECT_OK(session.Run({}, {}, {"n"}, nullptr));
  });
}

}  // namespace
}  // namespace runnel::test
