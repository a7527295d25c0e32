#include "scope_fixture.h"

namespace runnel::test {
namespace {

using namespace ops;

class Scopes : public ScopeFixture {
 protected:
  static std::string NameIn(const Scope& scope) { return Const(scope, 1).name(); }
};

TEST_F(Scopes, NamesAreUnique) {
  EXPECT_EQ(NameIn(root), "Const:0");
  EXPECT_EQ(NameIn(root), "Const_1:0");
  EXPECT_EQ(NameIn(root.WithOpName("w")), "w:0");
  EXPECT_EQ(NameIn(root.WithOpName("w")), "w_1:0");
  EXPECT_EQ(NameIn(root.WithOpName("w_", 1)), "w_1_1:0");
  EXPECT_EQ(NameIn(root.WithOpName("w_2")), "w_2:0");
  EXPECT_EQ(NameIn(root.WithOpName("w")), "w_3:0");
  EXPECT_EQ(root.GetUniqueNameForOp("kept"), "kept");
  EXPECT_EQ(NameIn(root.WithOpName("kept")), "kept_1:0");
}

TEST_F(Scopes, SubScopesPrefixNames) {
  const Scope c = root.NewSubScope("c");
  EXPECT_EQ(NameIn(c.WithOpName("y")), "c/y:0");
  EXPECT_EQ(NameIn(c.WithOpName("y")), "c/y_1:0");
  EXPECT_EQ(NameIn(root.NewSubScope("c").NewSubScope("d")), "c_1/d/Const:0");
  EXPECT_EQ(NameIn(root.NewSubScope("blk").WithOpName("x")), "blk/x:0");
  EXPECT_EQ(NameIn(root.WithOpName("blk/x")), "blk/x_1:0");
}

TEST_F(Scopes, ACompositeIsNamedLikeOneOp) {
  const CompositeOpScopes scopes = root.NewSubScope("net").GetCompositeOpScopes("dense");
  EXPECT_EQ(NameIn(scopes.child), "net/dense/Const:0");
  EXPECT_EQ(NameIn(scopes.last), "net/dense:0");
  EXPECT_EQ(NameIn(scopes.last), "net/dense_1:0");
}

TEST_F(Scopes, ControlDependenciesAndDevicesReachTheGraphDef) {
  const Output a = Const(root.WithOpName("a"), 1);
  const NoOp b(root.WithOpName("b"));
  const Scope inner =
      root.WithControlDependencies(a).WithControlDependencies({b}).WithDevice("/cpu:0");
  Identity(inner.ColocateWith(a).NewSubScope("s"), a);
  Identity(inner.WithNoControlDependencies(), a);
  GraphDef def;
  RUNNEL_ASSERT_OK(root.ToGraphDef(&def));
  const NodeDef& node = def.node(2);
  EXPECT_EQ(std::vector(node.input().begin(), node.input().end()),
            (std::vector<std::string>{"a", "^a", "^b"}));
  EXPECT_EQ(node.device(), "/cpu:0");
  EXPECT_EQ(node.attr().at("_class").list().s(0), "loc:@a");
  EXPECT_EQ(def.node(3).input_size(), 1);
}

TEST_F(Scopes, ALongChainOfControlDependenciesIsFreed) {
  Operation last = NoOp(root);
  for (int i = 0; i < 100000; ++i) last = NoOp(root.WithControlDependencies({last}));
  EXPECT_EQ(root.graph()->num_nodes(), 100001);
}

TEST_F(Scopes, TheFirstErrorSticksAndGivesItsLine) {
  const Scope child = root.NewSubScope("dense");
  const Output a = Const(root, 0.f, {2, 3});
  const std::string line = (MatMul(child, a, a), Here());
  child.UpdateStatus(InvalidArgument("a later error"));
  EXPECT_FALSE(root.ok());
  RUNNEL_EXPECT_ERROR(root.status(), line + "node \"dense/MatMul\" (MatMul)", "[2,3]");
  EXPECT_EQ(Const(root, 1).node(), nullptr);
  GraphDef def;
  EXPECT_EQ(root.ToGraphDef(&def), root.status());
}

TEST_F(Scopes, EveryKindOfCallGivesItsLine) {
  Scope s = Fresh();
  std::string line = (s.UpdateStatus(absl::AbortedError("mine")), Here());
  RUNNEL_EXPECT_ERROR(s.status(), "ABORTED", line + "mine");
  line = (Const<int>(s = Fresh(), "text"), Here());
  RUNNEL_EXPECT_ERROR(s.status(), line, "string to int32");
  line = (Const(s = Fresh(), {1, 2}) + Tensor(DT_INT32, {3}), Here());
  RUNNEL_EXPECT_ERROR(s.status(), line, "[2]", "[3]");
  line = (-Identity(s = Fresh(), true), Here());
  RUNNEL_EXPECT_ERROR(s.status(), line, "(Neg)", "bool");
  line = (AddOp(s = Fresh(), "Sofmax", {1.f}), Here());
  RUNNEL_EXPECT_ERROR(s.status(), line, "did you mean \"Softmax\"");
}

TEST_F(Scopes, AnInvalidNameIsAnError) {
  Const(root.WithOpName("two words"), 1);
  RUNNEL_EXPECT_ERROR(root.status(), "\"two words\"", "a name must");
}

TEST(ScopeDeathTest, ExitOnErrorEndsTheProgram) {
  EXPECT_EXIT(Const(Fresh().ExitOnError().NewSubScope("s"), {{1, 2}, {3}}),
              ::testing::ExitedWithCode(1), "building_test.cc.*one shape");
}

TEST_F(Scopes, OpsBuildOnAnImportedGraph) {
  const Scope other = Fresh();
  Const(other, {1.f, 2.f});
  GraphDef def;
  RUNNEL_ASSERT_OK(other.ToGraphDef(&def));
  NodeDef& odd = *def.add_node();
  odd.set_name("odd");
  odd.set_op("Unheard");
  RUNNEL_ASSERT_OK(ImportGraphDef(def, root.graph()));
  EXPECT_EQ(NameIn(root), "Const_1:0");
  ExpectEqual(Evaluate(root.FindOutput("Const") * 2), AsTensor<float>({2, 4}));
  Identity(root, Output(root.graph()->FindNode("odd")));
  RUNNEL_EXPECT_ERROR(root.status(), "node \"odd\" (Unheard)", "no such op");
  other.FindOutput("Cons");
  RUNNEL_EXPECT_ERROR(other.status(), "did you mean \"Const\"");
}

using Constants = ScopeFixture;

absl::StatusOr<Tensor> ValueOf(const Output& constant) {
  if (!constant.node() || !constant.node()->IsConstant()) return InvalidArgument("not a constant");
  Tensor value;
  RUNNEL_RETURN_IF_ERROR(GetNodeAttr(constant.node()->attrs(), "value", &value));
  return value;
}

TEST_F(Constants, TakeTheirTypeFromLiteralsAndTheirShapeFromNesting) {
  EXPECT_EQ(Const(root, 42.0f).op().output_type(0), DT_FLOAT);
  ExpectEqual(ValueOf(Const(root, 2.0)), Tensor(2.0));
  ExpectEqual(ValueOf(Const(root, 1)), Tensor(1));
  ExpectEqual(ValueOf(Const(root, 1LL)), Tensor(int64_t{1}));
  ExpectEqual(ValueOf(Const(root, "a")), Tensor("a"));
  ExpectEqual(ValueOf(Const(root, {true, false})), AsTensor<bool>({true, false}));
  ExpectEqual(ValueOf(Const(root, {{1, 2, 3}, {4, 5, 6}})), IotaTensor(DT_INT32, {2, 3}, 1));
  ExpectEqual(ValueOf(Const(root, {{"0"}, {"1"}})), IotaTensor(DT_STRING, {2, 1}));
}

TEST_F(Constants, EmptyListsAreFloat) {
  ExpectEqual(ValueOf(Const(root, {})), Tensor(DT_FLOAT, {0}));
  ExpectEqual(ValueOf(Const(root, {{}})), Tensor(DT_FLOAT, {1, 0}));
  ExpectEqual(ValueOf(Const(root, {{{}, {}}})), Tensor(DT_FLOAT, {1, 2, 0}));
  ExpectEqual(ValueOf(Const<int>(root, {{{}}})), Tensor(DT_INT32, {1, 1, 0}));
  ExpectEqual(ValueOf(Const<std::string>(root, {})), Tensor(DT_STRING, {0}));
}

TEST_F(Constants, AnExplicitShapeFillsOrReshapes) {
  ExpectEqual(ValueOf(Const(root, 7.0, {2, 1})), AsTensor<double>({7, 7}, {2, 1}));
  ExpectEqual(ValueOf(Const(root, 7, {})), Tensor(7));
  ExpectEqual(ValueOf(Const(root, {"0", "1", "2", "3", "4", "5"}, {2, 3})),
              IotaTensor(DT_STRING, {2, 3}));
}

TEST_F(Constants, AnExplicitTypeConverts) {
  ExpectEqual(ValueOf(Const<half>(root, {1, 2})), IotaTensor(DT_HALF, {2}, 1));
  ExpectEqual(ValueOf(Const<float>(root, 0.1)), Tensor(0.1f));
  ExpectEqual(ValueOf(Const<int8_t>(root, {-1.9, 127.5})), AsTensor<int8_t>({-1, 127}));
  ExpectEqual(ValueOf(Const<float>(root, 3, {1})), AsTensor<float>({3}));
}

TEST_F(Constants, BadLiteralsAreErrors) {
  const auto status_of = [](const Input::Initializer& value) {
    const Scope scope = Fresh();
    Const<uint8_t>(scope, value);
    return scope.status();
  };
  RUNNEL_EXPECT_ERROR(status_of({{}, {{}}}), "one shape", "[0] and [1,0]");
  RUNNEL_EXPECT_ERROR(status_of({{1, 2}, {3}}), "one shape", "[2] and [1]");
  RUNNEL_EXPECT_ERROR(status_of({{2.0}, {"df"}}), "one type", "double and string");
  RUNNEL_EXPECT_ERROR(status_of(Input::Initializer({1, 2, 3}, {2, 2})), "3 elements", "[2,2]");
  RUNNEL_EXPECT_ERROR(status_of(Input::Initializer(1, {-3})), "[-3]");
  RUNNEL_EXPECT_ERROR(status_of(Input::Initializer(1, {1LL << 50})), "out of memory");
  RUNNEL_EXPECT_ERROR(status_of(Tensor()), "not initialised");
  RUNNEL_EXPECT_ERROR(status_of(256), "256 is out of the range of uint8");
}

TEST_F(Constants, CopyTheCallersTensor) {
  Tensor x = AsTensor<int>({1, 2});
  const Output sum = Add(root, Const(root, x), x);
  x.flat<int>().setZero();
  ExpectEqual(Evaluate(sum), AsTensor<int>({2, 4}));
}

TEST_F(Constants, ComeFromProtos) {
  TensorProto proto;
  AsTensor<double>({1, 2}).AsProtoField(&proto);
  ExpectEqual(ValueOf(ConstFromProto(root, proto)), AsTensor<double>({1, 2}));
  proto.set_tensor_content("short");
  ConstFromProto(root, proto);
  RUNNEL_EXPECT_ERROR(root.status(), "node \"Const_1\"");
}

}  // namespace
}  // namespace runnel::test
