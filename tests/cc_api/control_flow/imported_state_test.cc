// Which effects of an imported function take place, and what its gradient sees of them.

#include "gmock/gmock.h"
#include "runnel/tests/cc_api/control_flow/imported_graph.h"
#include "runnel/tests/cc_api/control_flow/samples.h"

namespace runnel::test {
namespace {

using ::testing::ElementsAre;

const CallerForm kForms[] = {{"StatefulPartitionedCall"},
                             {"PartitionedCall"},
                             {"Name"},
                             {"If"},
                             {"If", true},
                             {"StatelessIf"},
                             {"Case"},
                             {"Case", true},
                             {"While"},
                             {"While", true},
                             {"StatelessWhile"}};

class CallerTest : public ::testing::TestWithParam<CallerForm> {
 protected:
  // The variable's value after a function that would add 3 and 9 to it, unasked by its result.
  static float AfterEffects(const std::string& more) {
    const std::string nodes = FloatNode("square", "Square", {"x"}) +
                              FloatNode("three", "AssignAddVariableOp", {"v", "x"}) +
                              FloatNode("nine", "AssignAddVariableOp", {"v", "square:y:0"});
    const ImportedGraph g(NestedFunctions({GetParam()}, nodes, "square:y:0", more));
    return g.Run({g.Read(g.root.WithControlDependencies(g.y))}).at(0);
  }
  static bool IsCall() { return GetParam().op.ends_with("Call"); }
};

INSTANTIATE_TEST_SUITE_P(Forms, CallerTest, ::testing::ValuesIn(kForms), [](const auto& test) {
  return test.param.op + (test.param.is_inlined ? "Inlined" : "");
});

// The values are those of TensorFlow 2.19.
TEST_P(CallerTest, RunsTheEffectsThatTensorFlowRuns) {
  const bool only_listed = IsCall() || GetParam().is_inlined;
  EXPECT_EQ(AfterEffects(""), only_listed ? 2 : 14);
  EXPECT_EQ(AfterEffects("control_ret { key: 'nine' value: 'nine' }"), only_listed ? 11 : 14);
  EXPECT_EQ(AfterEffects("attr { key: '_noinline' value { b: true } }"), IsCall() ? 2 : 14);
}

TEST_P(CallerTest, ItsGradientSeesNoLaterWrite) {
  for (const CallerForm& inner : kForms) {
    SCOPED_TRACE(inner.op);
    const std::string nodes =
        ProductNodes() + FloatNode("twice", "Mul", {"product:z:0", "read:value:0"});
    const ImportedGraph g(NestedFunctions({GetParam(), inner}, nodes, "twice:z:0"));
    const Operation write = g.Assign(g.root.WithControlDependencies(g.y), 100);
    const Scope later = g.root.WithControlDependencies({write});
    const Output by_x = GradientOf(later, g.y, g.x), by_v = GradientOf(later, g.y, g.v);
    EXPECT_THAT(g.Run({by_x, by_v, GradientOf(later, by_x, g.v), g.y, g.Read(later)}),
                ElementsAre(4, 12, 4, 12, 100));
  }
}

TEST_P(CallerTest, ItsGradientSeesAWriteThatAnArgumentFollows) {
  const std::string write = R"(
    node { name: 'write' op: 'AssignVariableOp' input: ['v', 'x']
           attr { key: 'dtype' value { type: DT_FLOAT } } }
    node { name: 'late' op: 'Identity' input: ['x', '^write']
           attr { key: 'T' value { type: DT_FLOAT } } })";
  std::string text = NestedFunctions({GetParam()}, ProductNodes(), "product:z:0");
  text.replace(text.find("'x', 'v']"), 3, "'late'");
  const ImportedGraph g(text + write);
  EXPECT_THAT(g.Run({GradientOf(g.root, g.y, g.x), g.y}), ElementsAre(3, 9));
}

TEST_P(CallerTest, ItsGradientRepeatsNoWriteAndSeesWhatWasRead) {
  const std::string nodes =
      ProductNodes() + FloatNode("write", "AssignAddVariableOp", {"v", "product:z:0"});
  const ImportedGraph g(NestedFunctions({GetParam()}, nodes, "product:z:0",
                                        "control_ret { key: 'write' value: 'write' }"));
  const Output gradient = GradientOf(g.root, g.y, g.x);
  EXPECT_THAT(g.Run({gradient, g.Read(g.root.WithControlDependencies(gradient))}),
              ElementsAre(2, 8));
}

TEST_P(CallerTest, ItsGradientSeesTheSameRandomNumber) {
  const std::string nodes = FloatNode("shape", "Shape", {"x"}) + R"(node_def {
      name: 'noise' op: 'RandomUniform' input: 'shape:output:0'
      attr { key: 'T' value { type: DT_INT32 } } attr { key: 'dtype' value { type: DT_FLOAT } }
    })" + FloatNode("product", "Mul", {"x", "noise:output:0"});
  const ImportedGraph g(NestedFunctions({GetParam()}, nodes, "product:z:0"));
  const std::vector<float> got = g.Run({GradientOf(g.root, g.y, g.x), g.y});
  EXPECT_EQ(3 * got.at(0), got.at(1));
}

TEST_P(CallerTest, ItsGradientWakesNoEffectThatWasNotListed) {
  const std::string nodes =
      FloatNode("square", "Square", {"x"}) + FloatNode("write", "AssignAddVariableOp", {"v", "x"});
  const ImportedGraph g(NestedFunctions({GetParam(), {"StatelessIf", true}}, nodes, "square:y:0"));
  const Output gradient = GradientOf(g.root, g.y, g.x);
  EXPECT_THAT(g.Run({gradient, g.y, g.Read(g.root.WithControlDependencies(gradient))}),
              ElementsAre(6, 9, 2));
}

TEST(ImportedCallTest, ItsGradientFollowsAHandleThroughALoop) {
  const std::string nodes = R"(
    node_def { name: 'off' op: 'LogicalNot' input: 'flag' }
    node_def {
      name: 'loop' op: 'While' input: ['off:y:0', 'x', 'v']
      attr { key: 'T' value { list { type: [DT_BOOL, DT_FLOAT, DT_RESOURCE] } } }
      attr { key: 'cond' value { func { name: 'is_on' } } }
      attr { key: 'body' value { func { name: 'keep' } } }
    })" + FloatNode("read", "ReadVariableOp", {"loop:output:2"}) +
                            FloatNode("product", "Mul", {"loop:output:1", "read:value:0"});
  const ImportedGraph g(NestedFunctions({{"StatefulPartitionedCall"}}, nodes, "product:z:0"));
  EXPECT_THAT(g.Run({GradientOf(g.root, g.y, g.x), GradientOf(g.root, g.y, g.v)}),
              ElementsAre(2, 3));
}

TEST(ImportedCallTest, ItsGradientIsRefusedIfItNeedsAReferenceVariable) {
  const std::string nodes = R"(node_def {
      name: 'factor' op: 'VariableV2' attr { key: 'dtype' value { type: DT_FLOAT } }
      attr { key: 'shape' value { shape {} } }
    })" + FloatNode("product", "Mul", {"x", "factor:ref:0"});
  const ImportedGraph g(NestedFunctions({{"StatefulPartitionedCall"}}, nodes, "product:z:0"));
  GradientOf(g.root, g.y, g.x);
  RUNNEL_EXPECT_ERROR(g.root.status(), "\"factor\" (VariableV2)", "cannot run it again");
}

TEST(ImportedLoopTest, ItsGradientTakesAsManyIterationsAsItsConditionAllowed) {
  std::string text =
      NestedFunctions({{"While"}}, FloatNode("square", "Square", {"x"}), "square:y:0");
  const std::string plain = "ret { key: 'on' value: 'flag' }";
  text.replace(text.find(plain), plain.size(),
               FloatNode("limit", "ReadVariableOp", {"v"}) +
                   FloatNode("less", "Less", {"x", "limit:value:0"}) +
                   "ret { key: 'on' value: 'less:z:0' }");
  const ImportedGraph g(text);
  RUNNEL_ASSERT_OK(g.session.Run({}, {}, {g.Assign(g.root, 10)}, nullptr));
  const Operation write = g.Assign(g.root.WithControlDependencies(g.y), 0);
  EXPECT_THAT(g.Run({GradientOf(g.root.WithControlDependencies({write}), g.y, g.x), g.y}),
              ElementsAre(4 * 27, 81));
}

}  // namespace
}  // namespace runnel::test
