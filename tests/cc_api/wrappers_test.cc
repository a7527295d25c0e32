#include "scope_fixture.h"

namespace runnel::test {
namespace {

using Wrappers = ScopeFixture;

TEST_F(Wrappers, InferTypesAndShapes) {
  const ops::Placeholder x(root, DT_DOUBLE, ops::Placeholder::Shape({-1, 3}));
  const ops::MatMul y(root, x, ops::Const(root, 0.0, {5, 3}), ops::MatMul::TransposeB(true));
  EXPECT_EQ(y.product.type(), DT_DOUBLE);
  EXPECT_EQ(y.product.shape().DebugString(), "[?,5]");
  EXPECT_EQ(y.operation.input(0), x.output);
  EXPECT_EQ(y.node()->type_string(), "MatMul");
}

TEST_F(Wrappers, SettersChainAndKeepTheirValues) {
  const auto attrs = ops::MatMul::Attrs().TransposeA(true).TransposeB(true);
  ExpectEqual(Evaluate(ops::MatMul(root, {{1.f}, {2.f}}, {{3.f, 4.f}}, attrs)),
              AsTensor<float>({11}, {1, 1}));
  const auto axes = ops::Squeeze::Axis({0});
  EXPECT_EQ(ops::Squeeze(root, {{1}}, axes).output.shape().DebugString(), "[1]");
}

TEST_F(Wrappers, HaveTensorFlowsNames) {
  const ops::Unstack columns(root, {{1, 2}, {3, 4}}, 2, ops::Unstack::Axis(1));
  EXPECT_EQ(columns[1].name(), "Unstack:1");
  EXPECT_EQ(columns.operation.node()->type_string(), "Unpack");
  ExpectEqual(Evaluate(ops::Stack(root, columns.output)), AsTensor<int>({1, 3, 2, 4}, {2, 2}));
  const ops::Concat joined(root, {ops::Negate(root, columns[0]), columns[1], {9}}, 0);
  EXPECT_EQ(joined.node()->type_string(), "ConcatV2");
  ExpectEqual(Evaluate(joined), AsTensor<int>({-1, -3, 2, 4, 9}));
  ExpectEqual(Evaluate(ops::ReduceSum(root, joined, 0)), Tensor(11));
  static_assert(std::is_same_v<ops::Mul, ops::Multiply>);
}

TEST_F(Wrappers, NameTheirOutputs) {
  const ops::TopK top(root, {1.f, 9.f, 5.f}, 2);
  ExpectEqual(Evaluate(top.values), AsTensor<float>({9, 5}));
  ExpectEqual(Evaluate(top.indices), AsTensor<int>({1, 2}));
}

TEST_F(Wrappers, ListsThatShareALengthMustAgree) {
  ExpectEqual(Evaluate(ops::DynamicStitch(root, {{2}, {0}}, {{5.f}, {6.f}})),
              AsTensor<float>({6, 0, 5}));
  ops::DynamicStitch(root, {{0}}, {{1}, {2}, {3}});
  RUNNEL_EXPECT_ERROR(root.status(), "data must be a list of 1", "got 3");
}

using Literals = ScopeFixture;

TEST_F(Literals, TakeTheTypeThatTheOpNeeds) {
  const Output x = ops::Const(root, {1.5f});
  ExpectEqual(Evaluate(ops::Mul(root, x, 2)), AsTensor<float>({3}));
  ExpectEqual(Evaluate(ops::Sub(root, 0.5, x)), AsTensor<float>({-1}));
  ExpectEqual(Evaluate(ops::Split(root, int64_t{0}, x, 1)[0]), AsTensor<float>({1.5}));
  ExpectEqual(Evaluate(ops::Reshape(root, x, {})), Tensor(1.5f));
}

TEST_F(Literals, AreNotRounded) {
  Scope s = Fresh();
  ops::Mul(s, ops::Const(s, 1.f), 0.1);
  RUNNEL_EXPECT_ERROR(s.status(), "input y", "float cannot hold the double 0.1");
  s = Fresh();
  ops::Add(s, ops::Const<uint8_t>(s, 1), -1);
  RUNNEL_EXPECT_ERROR(s.status(), "-1 is out of the range of uint8");
  s = Fresh();
  ops::Add(s, ops::Const(s, 1.f), Tensor(1));
  RUNNEL_EXPECT_ERROR(s.status(), "is int32, but must be float");
}

using Operators = ScopeFixture;

TEST_F(Operators, BuildInTheScopeOfTheirOperands) {
  const Output x = ops::Const(root.NewSubScope("layer").WithOpName("x"), {1.f, 4.f});
  const ops::Sqrt y(root, x);
  EXPECT_EQ((x + y).name(), "layer/AddV2:0");
  ExpectEqual(Evaluate(-(x + y) * 2 - 1 / y), AsTensor<float>({-5, -12.5}));
  ExpectEqual(Evaluate(ops::Const(root, "a") + "b"), Tensor("ab"));
}

TEST_F(Operators, IntegerDivisionTruncates) {
  const Output quotient = ops::Const(root, {7, -7}) / 2;
  EXPECT_EQ(quotient.node()->type_string(), "Div");
  ExpectEqual(Evaluate(quotient), AsTensor<int>({3, -3}));
  EXPECT_EQ((ops::Const(root, 7.0) / 2).node()->type_string(), "RealDiv");
}

using OpsByName = ScopeFixture;

TEST_F(OpsByName, ShareTheInputsAmongTheArguments) {
  const Output x = ops::Const(root, {1.f});
  ExpectEqual(Evaluate(AddOp(root, "ConcatV2", {x, {2}, 0}).output(0)), AsTensor<float>({1, 2}));
  EXPECT_EQ(AddOp(root, "Pack", {x, x}, {{"axis", 1}}).output(0).shape().DebugString(), "[1,2]");
  AddOp(root, "Neg", {x, x});
  RUNNEL_EXPECT_ERROR(root.status(), "takes 1 input, got 2");
  const Scope other = Fresh();
  AddOp(other, "Neg", {1}, {{"axis", 0}});
  RUNNEL_EXPECT_ERROR(other.status(), "no attr \"axis\"");
}

using BadInput = ScopeFixture;

TEST_F(BadInput, RunningAfterAFailedConstGivesTheFirstError) {
  const Output ragged = ops::Const(root, {{1, 2}, {3}});
  RUNNEL_EXPECT_ERROR(Evaluate(ops::Split(root, 0, -ragged, 2).output[1] + 1), "one shape");
}

TEST_F(BadInput, ADoubleAndAFloatDoNotMix) {
  RUNNEL_EXPECT_ERROR(Evaluate(ops::Add(root, ops::Const(root, 1.0), ops::Const(root, 1.f))),
                      "is float, but must be double");
  const Scope other = Fresh();
  ops::Add(other, 1.0, 1.f);
  RUNNEL_EXPECT_ERROR(other.status(), "is float, but must be double");
}

TEST_F(BadInput, AnOutputThatDoesNotExistIsAnError) {
  const ops::Unstack none(root, {}, 0);
  RUNNEL_EXPECT_ERROR(Evaluate(none.output[0]), "node \"Unstack\"", "does not exist");
  RUNNEL_EXPECT_ERROR(Evaluate(Output(ops::Const(root, 1).op(), -1)), "does not exist");
  ops::Identity(root, none[3]);
  RUNNEL_EXPECT_ERROR(root.status(), "does not exist", "0 outputs");
}

TEST_F(BadInput, AnEmptyOutputIsAnError) {
  const Output empty;
  EXPECT_EQ(empty.type(), DT_INVALID);
  EXPECT_EQ(empty.name(), "");
  EXPECT_TRUE(empty.shape().unknown_rank());
  EXPECT_EQ(empty.op().input(0), empty);
  EXPECT_EQ(-empty + 1, empty);
  RUNNEL_EXPECT_ERROR(Evaluate(empty), "fetch is empty");
  RUNNEL_EXPECT_ERROR(Evaluate(ops::Const(root, 1), {{empty, 1}}), "feed is empty");
  RUNNEL_EXPECT_ERROR(ClientSession(root).Run({}, {}, {Operation()}, nullptr), "target is empty");
  RUNNEL_EXPECT_ERROR(Evaluate(empty * ops::Const(root, 1)), "input x is empty");
  const Scope other = Fresh();
  ops::NoOp(other.WithControlDependencies(empty));
  RUNNEL_EXPECT_ERROR(other.status(), "empty");
}

TEST_F(BadInput, AnOutputOfAnotherGraphIsAnError) {
  const Output stranger = ops::Const(Fresh().WithOpName("stranger"), 1);
  const Output own = ops::Const(root, 1);
  RUNNEL_EXPECT_ERROR(Evaluate(stranger), "\"stranger\"", "another graph");
  RUNNEL_EXPECT_ERROR(Evaluate(own + stranger), "input y", "\"stranger\"", "another graph");
}

}  // namespace
}  // namespace runnel::test
