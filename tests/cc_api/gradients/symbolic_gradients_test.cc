#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/grad_op_registry.h"
#include "runnel/cc_api/gradients/gradient_checker.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/cc_api/operators.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/io/graph_file.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

class Gradients : public testing::Test {
 protected:
  Output Op(const char* op, const InputList& inputs, const AttrMap& attrs = {}) const {
    return AddOp(root, op, inputs, attrs).output(0);
  }
  Output Placeholder(const PartialShape& shape) const {
    return Op("Placeholder", OutputList(), {{"dtype", DT_FLOAT}, {"shape", shape}});
  }
  absl::StatusOr<Tensor> Gradient(const Output& y, const Output& of,
                                  const ClientSession::FeedType& feeds = {}) {
    RUNNEL_RETURN_IF_ERROR(AddSymbolicGradients(root, {y}, {of}, &found));
    std::vector<Tensor> values;
    RUNNEL_RETURN_IF_ERROR(ClientSession(root).Run(feeds, found, &values));
    return values[0];
  }
  int Count(const std::string& op) const {
    return std::ranges::count(root.graph()->nodes(), op, &Node::type_string);
  }

  const Scope root = Scope::NewRootScope();
  const Output x = ops::Const(root.WithOpName("x"), {1.f, 2.f});
  OutputList found;
};

TEST_F(Gradients, SumOverPathsAndOutputsWithTheirWeights) {
  const Output square = x * x, weights = ops::Const(root, {10.f, 100.f});
  RUNNEL_ASSERT_OK(AddSymbolicGradients(root, {square + x, square, -x}, {x, square},
                                        {weights, x, NoGradient()}, &found));
  std::vector<Tensor> values;
  RUNNEL_ASSERT_OK(ClientSession(root).Run(found, &values));
  ExpectEqual(values[0], AsTensor<float>({32, 508}));
  ExpectEqual(values[1], AsTensor<float>({11, 102}));
}

TEST_F(Gradients, AreAbsentWhereNothingFlows) {
  const Output whole = Op("Cast", {Op("Cast", {x}, {{"DstT", DT_INT32}})}, {{"DstT", DT_FLOAT}});
  const Output stopped = Op("StopGradient", {Op("Unique", {x})});
  for (const Output& y : {Placeholder({2}), whole, stopped, Op("Floor", {x})}) {
    RUNNEL_ASSERT_OK(AddSymbolicGradients(root, {y}, {x}, &found));
    EXPECT_EQ(found, OutputList{NoGradient()});
  }
  ExpectEqual(Gradient(x * Op("StopGradient", {x}), x), AsTensor<float>({1, 2}));
}

TEST_F(Gradients, FlowFromIntegerInputs) {
  const Output n = ops::Const(root, {3, 4});
  ExpectEqual(Gradient(Op("Pack", {n * n, n}), n), AsTensor<int32_t>({7, 9}));
}

TEST_F(Gradients, BuildNothingNeedless) {
  const Output batch = Placeholder({-1, 2}), w = Placeholder({2, 2});
  RUNNEL_ASSERT_OK(AddSymbolicGradients(root, {Op("MatMul", {batch, w}) + x}, {w, x}, &found));
  EXPECT_EQ(Count("MatMul"), 2);
  EXPECT_EQ(Count("Sum"), 1);
  EXPECT_EQ(Count("BroadcastGradientArgs") + Count("Reshape"), 0);
}

TEST_F(Gradients, LeaveOutWhatALaterStitchOverwrites) {
  const Output y = Op("DynamicStitch", {Input({0, 1}), Input({1}), x, Input({5.f})});
  ExpectEqual(Gradient(y, x), AsTensor<float>({1, 0}));
}

TEST_F(Gradients, OfAVariableSumItsReadsAndGathers) {
  const AttrMap type = {{"dtype", DT_FLOAT}};
  const Output handle =
      Op("VarHandleOp", OutputList(), {{"dtype", DT_FLOAT}, {"shape", PartialShape{2}}});
  const Output read = Op("ReadVariableOp", {handle}, type);
  const Output picked = Op("ResourceGather", {handle, Input({1, 1})}, type);
  const Output first = Op("ResourceGatherNd", {handle, Input({0})}, type);
  RUNNEL_ASSERT_OK(AddSymbolicGradients(root, {read * read, picked, first}, {handle}, &found));
  const Operation assign = AddOp(root, "AssignVariableOp", {handle, x});
  const ClientSession session(root);
  std::vector<Tensor> values;
  RUNNEL_ASSERT_OK(session.Run({}, {}, {assign}, nullptr));
  RUNNEL_ASSERT_OK(session.Run(found, &values));
  ExpectEqual(values[0], AsTensor<float>({3, 6}));
}

TEST_F(Gradients, PassThroughSwitchAndMerge) {
  const Output taken = Op("Placeholder", OutputList(), {{"dtype", DT_BOOL}});
  const Operation sides = AddOp(root, "Switch", {x, taken});
  const Output y = Op("Merge", {-sides.output(0), Op("Square", {sides.output(1)})});
  ExpectEqual(Gradient(y, x, {{taken, true}}), AsTensor<float>({2, 4}));
  ExpectEqual(Gradient(y, x, {{taken, false}}), AsTensor<float>({-1, -1}));
}

TEST_F(Gradients, DoNotRecurseOnDepth) {
  Output y = x;
  for (int i = 0; i < 50'000; ++i) y = Op("Neg", {y});
  ExpectEqual(Gradient(y, x), AsTensor<float>({1, 1}));
}

// Imports nodes that are each given as a name, an op and inputs.
void Import(const Scope& scope, const std::vector<std::vector<std::string>>& nodes) {
  GraphDef graph;
  for (const std::vector<std::string>& words : nodes) {
    NodeDef& node = *graph.add_node();
    node.set_name(words[0]);
    node.set_op(words[1]);
    (*node.mutable_attr())["T"].set_type(DT_FLOAT);
    for (size_t i = 2; i < words.size(); ++i) node.add_input(words[i]);
  }
  RUNNEL_ASSERT_OK(ImportGraphDef(graph, scope.graph()));
}

TEST_F(Gradients, OfImportedNodesAreAsSimple) {
  Import(root, {{"_a", "Mul", "b", "x"}, {"b", "Neg", "x"}});
  ExpectEqual(Gradient(root.FindOutput("_a"), x), AsTensor<float>({-2, -4}));
  EXPECT_EQ(Count("BroadcastGradientArgs"), 0);
}

TEST_F(Gradients, NameAllOpsThatLackOneAndAddNothing) {
  Import(root, {{"a", "PyFunc", "x"}, {"b", "Unique", "a"}, {"c", "Unique", "b"}});
  const int nodes = root.graph()->num_nodes();
  RUNNEL_EXPECT_ERROR(Gradient(root.FindOutput("c"), x), "2 ops", "PyFunc (node \"a\")",
                      "Unique (node \"b\" and 1 more)");
  EXPECT_EQ(root.graph()->num_nodes(), nodes);
  EXPECT_TRUE(root.ok());
}

TEST_F(Gradients, RefuseFaultyGraphs) {
  Import(root, {{"a", "Mul", "x"}, {"b", "Mul", "c", "x"}, {"c", "Neg", "b"}});
  RUNNEL_EXPECT_ERROR(Gradient(root.FindOutput("a"), x), "\"a\"", "takes 2 inputs");
  RUNNEL_EXPECT_ERROR(Gradient(root.FindOutput("c"), x), "cycle");
  RUNNEL_EXPECT_ERROR(Gradient(Op("PreventGradient", {x}, {{"message", "not smooth"}}), x),
                      "PreventGradient", "not smooth");
}

void ImportText(const Scope& scope, const std::string& text) {
  GraphDef graph;
  RUNNEL_ASSERT_OK(ParseGraph(text, MessageFormat::kText, &graph));
  RUNNEL_ASSERT_OK(ImportGraphDef(graph, scope.graph()));
}

TEST_F(Gradients, LeaveNoCycleForInferenceToFollow) {
  ops::Const(root.WithOpName("one"), {1});
  ImportText(root, R"(
    node { name: "a" op: "Reshape" input: ["b", "one"] attr { key: "T" value { type: DT_INT32 } } }
    node { name: "b" op: "Reshape" input: ["a", "one"] attr { key: "T" value { type: DT_INT32 } } })");
  for (const char* name : {"a", "b"}) {
    RUNNEL_EXPECT_OK(AddSymbolicGradients(root, {root.FindOutput(name)}, {x}, &found));
  }
  EXPECT_EQ(Op("Reshape", {x, root.FindOutput("a")}).shape().rank(), 1);
}

TEST_F(Gradients, RefuseFunctionsThatEachCallTheNextTwice) {
  std::string text = "node { name: 'y' op: 'f0' input: 'x' } library {";
  for (int i = 0; i <= 40; ++i) {
    const std::string next = internal::Text("f", i + 1);
    text += internal::Text("function { signature { name: 'f", i, "'",
                           "input_arg { name: 'a' type: DT_FLOAT }",
                           "output_arg { name: 'z' type: DT_FLOAT } }");
    text += i == 40 ? "ret { key: 'z' value: 'a' } }"
                    : internal::Text("node_def { name: 'b' op: '", next, "' input: 'a' }",
                                     "node_def { name: 'c' op: '", next, "' input: 'b:z:0' }",
                                     "ret { key: 'z' value: 'c:z:0' } }");
  }
  ImportText(root, text + "}");
  RUNNEL_EXPECT_ERROR(Gradient(root.FindOutput("y"), x), "with every call inlined");
}

TEST_F(Gradients, OfAConcatenationOnAHugeAxisFailAsItDoes) {
  const Output unknown = Placeholder(PartialShape());
  const Output y = Op("ConcatV2", {unknown, unknown, std::numeric_limits<int32_t>::max()});
  RUNNEL_EXPECT_ERROR(Gradient(y, unknown, {{unknown, {1.f}}}), "2147483647");
}

TEST_F(Gradients, ThatAreLookedUpCheckTheirArguments) {
  ops::GradFunc function = nullptr;
  RUNNEL_ASSERT_OK(ops::GradOpRegistry::Global()->Lookup("Einsum", &function));
  ImportText(
      root, "node { name: 'e' op: 'Einsum' input: 'x' attr { key: 'equation' value { s: 'i' } } }");
  RUNNEL_EXPECT_ERROR(function(root, root.FindOutput("e").op(), {x}, &found), "\"e\"", "->");
  const Operation square = Op("Square", {x}).op();
  RUNNEL_EXPECT_ERROR(function(root, square, {x}, nullptr), "must not be null");
  RUNNEL_EXPECT_ERROR(function(root, square, {Output(x.node(), 3)}, &found), "\"x:3\"");
  RUNNEL_EXPECT_OK(function(root, square, {NoGradient()}, &found));
  EXPECT_THAT(found, testing::ElementsAre(NoGradient()));
}

TEST_F(Gradients, RefuseWrongArguments) {
  RUNNEL_EXPECT_ERROR(AddSymbolicGradients(root, {Output()}, {x}, &found), "outputs[0]", "empty");
  RUNNEL_EXPECT_ERROR(AddSymbolicGradients(root, {x}, {Output(x.node(), 1)}, &found), "\"x:1\"");
  RUNNEL_EXPECT_ERROR(AddSymbolicGradients(Scope::NewRootScope(), {x}, {x}, &found),
                      "another graph");
  RUNNEL_EXPECT_ERROR(AddSymbolicGradients(root, {x}, {x}, {}, &found), "1 outputs, got 0");
  RUNNEL_EXPECT_ERROR(AddSymbolicGradients(root, {x}, {x}, {Placeholder({3})}, &found),
                      "grad_inputs[0]", "float[3]", "float[2]");
}

// Twice the true gradient of an identity, or a mistake that the op's attr picks.
absl::Status OwnGradient(const Scope& scope, const Operation& op, const OutputList& given,
                         OutputList* results) {
  const std::string& mistake = op.node()->attrs()["mistake"].String();
  if (mistake != "count")
    results->push_back(mistake == "type" ? ops::Const(scope, 1) : given[0] * 2);
  return scope.status();
}

const bool kDefined = [] {
  for (const char* name : {"TestOwn", "TestConstant"}) {
    GlobalOpRegistry()
        .Define(name)
        .Input("x: float")
        .Output("y: float")
        .Attr("mistake: string = ''")
        .Identity()
        .Shape(internal::UnchangedShape);
  }
  return true;
}();
REGISTER_GRADIENT_OP("TestOwn", OwnGradient);
REGISTER_NO_GRADIENT_OP("TestConstant");

TEST_F(Gradients, MayBeTheUsersOwn) {
  ExpectEqual(Gradient(Op("TestOwn", {x}) + Op("TestConstant", {x}), x), AsTensor<float>({2, 2}));
  RUNNEL_EXPECT_ERROR(Gradient(Op("TestOwn", {x}, {{"mistake", "count"}}), x), "1 inputs, got 0");
  RUNNEL_EXPECT_ERROR(Gradient(Op("TestOwn", {x}, {{"mistake", "type"}}), x), "int32[]",
                      "float[2]");
  EXPECT_FALSE(ops::GradOpRegistry::Global()->Register("TestOwn", nullptr));
}

TEST_F(Gradients, ThatAreBuiltInCanBeLookedUp) {
  const ops::GradOpRegistry& registry = *ops::GradOpRegistry::Global();
  ops::GradFunc function = nullptr;
  RUNNEL_ASSERT_OK(registry.Lookup("Square", &function));
  RUNNEL_ASSERT_OK(function(root, Op("Square", {x}).op(), {x}, &found));
  std::vector<Tensor> values;
  RUNNEL_ASSERT_OK(ClientSession(root).Run(found, &values));
  ExpectEqual(values[0], AsTensor<float>({2, 8}));
  RUNNEL_ASSERT_OK(registry.Lookup("Shape", &function));
  EXPECT_EQ(function, nullptr);
  RUNNEL_EXPECT_ERROR(registry.Lookup("Unique", &function), "Unique has no gradient");
}

TEST_F(Gradients, CheckerTellsRightFromWrong) {
  const Output a = Placeholder({2}), b = Placeholder({});
  float error = -1;
  RUNNEL_ASSERT_OK((ComputeGradientError<float, float, float>(root, {a, b}, {{2}, {}}, {a * b, b},
                                                              {{2}, {}}, &error)));
  EXPECT_NEAR(error, 0, 1e-3);
  const Tensor at = AsTensor<float>({-1, 300});
  RUNNEL_ASSERT_OK(
      (ComputeGradientError<float, float, float>(root, a, at, Op("TestOwn", {a}), {2}, &error)));
  EXPECT_NEAR(error, 1, 1e-3);
  RUNNEL_ASSERT_OK(
      (ComputeGradientError<float, float, float>(root, a, at, Op("Sqrt", {a}), {2}, &error)));
  EXPECT_THAT(error, testing::IsNan());
  RUNNEL_EXPECT_ERROR((ComputeGradientError<float, float, float>(root, a, at, -a, {3}, &error)),
                      "[3]", "[2]");
  RUNNEL_EXPECT_ERROR((ComputeGradientError<float, double, float>(root, a, at, -a, {2}, &error)),
                      "float", "double");
}

}  // namespace
}  // namespace runnel::test
