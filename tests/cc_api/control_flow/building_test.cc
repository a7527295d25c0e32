#include "runnel/tests/cc_api/scope_fixture.h"

namespace runnel::test {
namespace {

class ControlFlowTest : public ScopeFixture {
 protected:
  // A loop's condition, for a counter in variable 0.
  static LoopConditionFn Below(Input limit) {
    return [=](const Scope& s, const OutputList& v) { return ops::Less(s, v[0], limit); };
  }

  const Output flag = ops::Placeholder(root, DT_BOOL);
  const Output x = ops::Const(root, {1.f, 2.f});
};

TEST_F(ControlFlowTest, CondRunsOneBranch) {
  const Output y = Cond(
      root, flag, [&](const Scope& s) { return ops::Square(s, x); },
      [&](const Scope&) { return x - 1; });
  EXPECT_EQ(y.node()->type_string(), "StatelessIf");
  EXPECT_EQ(y.shape(), PartialShape({2}));
  ExpectEqual(Evaluate(y, {{flag, true}}), AsTensor<float>({1, 4}));
  ExpectEqual(Evaluate(y, {{flag, false}}), AsTensor<float>({0, 1}));
}

TEST_F(ControlFlowTest, OperatorsOnOuterValuesStayInTheBranch) {
  const Output n = ops::Placeholder(root, DT_INT32);
  const Output y = Cond(
      root, ops::NotEqual(root, n, 0), [&](const Scope&) { return 12 / n; },
      [&](const Scope&) { return n; });
  ExpectEqual(Evaluate(y, {{n, 4}}), Tensor(3));
  ExpectEqual(Evaluate(y, {{n, 0}}), Tensor(0));
  ExpectEqual(Evaluate(y + 1, {{n, 0}}), Tensor(1));
}

TEST_F(ControlFlowTest, WhileCarriesItsVariables) {
  const Output n = ops::Placeholder(root, DT_INT32);
  const FlowResults last = While(
      root, {0, x}, [&](const Scope& s, const OutputList& v) { return ops::Less(s, v[0], n); },
      [&](const Scope&, const OutputList& v) { return OutputList{v[0] + 1, v[1] * x}; });
  ASSERT_EQ(last.size(), 2);
  EXPECT_EQ(last.operation.node()->type_string(), "StatelessWhile");
  ExpectEqual(Evaluate(last[1], {{n, 3}}), AsTensor<float>({1, 16}));
  ExpectEqual(Evaluate(last[1], {{n, 0}}), AsTensor<float>({1, 2}));
}

TEST_F(ControlFlowTest, ShapesWidenUntilTheyHoldForEveryIteration) {
  std::vector<std::string> seen;
  const FlowResults last =
      While(root, {0, x, x}, Below(2), [&](const Scope& s, const OutputList& v) {
        seen.push_back(v[1].shape().DebugString() + v[2].shape().DebugString());
        return OutputList{v[0] + 1, ops::Concat(s, {v[1], x}, 0), v[1]};
      });
  EXPECT_EQ(seen, std::vector<std::string>({"[2][2]", "[?][2]", "[?][?]"}));
  ExpectEqual(Evaluate(last[2]), AsTensor<float>({1, 2, 1, 2}));
}

TEST_F(ControlFlowTest, ShapeFunctionsSeeOuterConstants) {
  const Output shape = ops::Const(root, {2, 1});
  const auto column = [&](const Scope& s) { return ops::Reshape(s, x, shape); };
  EXPECT_EQ(Cond(root, flag, column, column).shape(), PartialShape({2, 1}));
}

TEST_F(ControlFlowTest, EffectsRunInOrderThoughNoResultNeedsThem) {
  const ResourceVariable total(root, 1);
  const FlowResults loop = While(root, {0}, Below(3), [&](const Scope& s, const OutputList& v) {
    total.AssignAdd(s, 1);
    Cond(
        s, true,
        [&](const Scope& inner) {
          total.Assign(inner, total.Read(inner) * 10);
          return OutputList();
        },
        [](const Scope&) { return OutputList(); });
    return OutputList{v[0] + 1};
  });
  EXPECT_EQ(loop.operation.node()->type_string(), "While");
  const ClientSession session(root);
  std::vector<Tensor> out;
  RUNNEL_ASSERT_OK(session.Run({}, {}, {total.initializer()}, nullptr));
  RUNNEL_ASSERT_OK(session.Run({total.Read(root.WithControlDependencies({loop.operation}))}, &out));
  ExpectEqual(out[0], Tensor(2110));
}

TEST_F(ControlFlowTest, AnOuterControlDependencyMovesToTheNode) {
  const Operation check = ops::Assert(root, flag, {"the flag is down"});
  const auto waiting = [&](const Scope& outer) {
    const auto copy = [&](const Scope& s) {
      return ops::Identity(s.WithControlDependencies({check}), x);
    };
    return Cond(outer, true, copy, copy);
  };
  const Output y = Cond(root, true, waiting, waiting);
  RUNNEL_EXPECT_OK(Evaluate(y, {{flag, true}}));
  RUNNEL_EXPECT_ERROR(Evaluate(y, {{flag, false}}), "the flag is down");
}

TEST_F(ControlFlowTest, ALoopFillsAList) {
  const Output empty = ops::EmptyTensorList(root, {2}, -1, DT_FLOAT);
  const FlowResults last =
      While(root, {0, empty}, Below(3), [&](const Scope& s, const OutputList& v) {
        return OutputList{v[0] + 1,
                          ops::TensorListPushBack(s, v[1], x * ops::Cast(s, v[0], DT_FLOAT))};
      });
  const Output rows = ops::TensorListStack(root, last[1], -1, DT_FLOAT);
  EXPECT_EQ(rows.shape(), PartialShape({-1, 2}));
  ExpectEqual(Evaluate(rows), AsTensor<float>({0, 0, 1, 2, 2, 4}, {3, 2}));
}

TEST_F(ControlFlowTest, ListsNestedVeryDeeplyAreFreedAndRefusedInSums) {
  const Output empty = ops::EmptyTensorList(root, -1, -1, DT_VARIANT);
  const Output deep =
      While(root, {0, empty}, Below(200000), [&](const Scope& s, const OutputList& v) {
        return OutputList{v[0] + 1, ops::TensorListPushBack(s, empty, v[1])};
      })[1];
  ExpectEqual(Evaluate(ops::TensorListLength(root, deep)), Tensor(1));
  const Output sum = ops::AddN(root, {deep, deep});
  RUNNEL_EXPECT_ERROR(Evaluate(ops::TensorListLength(root, sum)), "nested more than 64");
}

TEST_F(ControlFlowTest, BuildWhileLoopTakesTensorFlowsArguments) {
  const auto below_ten = [](const Scope& s, const OutputList& inputs, Output* output) {
    *output = ops::Less(s, inputs[0], 10);
    return s.status();
  };
  const auto add_three = [](const Scope& s, const OutputList& inputs, OutputList* outputs) {
    outputs->push_back(ops::Add(s, inputs[0], 3));
    return s.status();
  };
  const OutputList inputs = {ops::Const(root, 0)};
  OutputList outputs;
  RUNNEL_ASSERT_OK(ops::BuildWhileLoop(root, inputs, below_ten, add_three, "counting", &outputs));
  EXPECT_EQ(outputs[0].name(), "counting:0");
  ExpectEqual(Evaluate(outputs[0]), Tensor(12));
  const auto fail = [](const Scope&, const OutputList&, OutputList*) {
    return InvalidArgument("no");
  };
  RUNNEL_EXPECT_ERROR(ops::BuildWhileLoop(root, inputs, below_ten, fail, "f", &outputs),
                      Here() + "no");
}

TEST(ControlFlowFilesTest, TwoImportedGraphsKeepTheirOwnFunctions) {
  const Scope both = Fresh();
  for (const int value : {1, 2}) {
    const Scope root = Fresh();
    const auto branch = [&](const Scope& s) { return ops::Const(s, value); };
    Cond(root.WithOpName("y", value), true, branch, branch);
    GraphDef graph;
    RUNNEL_ASSERT_OK(root.ToGraphDef(&graph));
    RUNNEL_ASSERT_OK(ImportGraphDef(graph, both.graph()));
  }
  std::vector<Tensor> out;
  RUNNEL_ASSERT_OK(ClientSession(both).Run({both.FindOutput("y1") - both.FindOutput("y2")}, &out));
  ExpectEqual(out[0], Tensor(-1));
}

// Each mistake is made in a scope of its own, on the line that the error must name.
using Mistake = std::function<void(const Scope& root, const Output& one)>;

absl::Status StatusAfter(const Mistake& mistake) {
  const Scope root = Fresh();
  mistake(root, ops::Const(root, 1));
  return root.status();
}

#define EXPECT_REFUSED(mistake, ...)                                                        \
  RUNNEL_EXPECT_ERROR(                                                                      \
      StatusAfter([&](const Scope& root, [[maybe_unused]] const Output& one) { mistake; }), \
      Here(), __VA_ARGS__)

OutputList Int(const Scope& s) { return {ops::Const(s, 1)}; }
OutputList Float(const Scope& s) { return {ops::Const(s, 1.f)}; }
OutputList Nothing(const Scope&) { return {}; }
OutputList Unset(const Scope&) { return {Output()}; }
Output Yes(const Scope& s, const OutputList&) { return ops::Const(s, true); }
Output First(const Scope&, const OutputList& v) { return v[0]; }
OutputList Same(const Scope&, const OutputList& v) { return v; }
OutputList Swap(const Scope&, const OutputList& v) { return {v[1], v[0]}; }

TEST(ControlFlowErrorsTest, NameTheLineAndTheFacts) {
  EXPECT_REFUSED(Cond(root, true, Int, Float), "result 0", "int32 and float");
  EXPECT_REFUSED(Cond(root, true, Int, Nothing), "1 and 0");
  EXPECT_REFUSED(Cond(root, true, Int, Unset), "result 0 of the else function is empty");
  EXPECT_REFUSED(Cond(root, one, Int, Int), "bool scalar", "int32[]");
  EXPECT_REFUSED(Cond(root, {true, false}, Int, Int), "bool scalar", "bool[2]");
  EXPECT_REFUSED(Cond(root, Output(), Int, Int), "cond is empty");
  EXPECT_REFUSED(While(root, {one}, First, Same), "condition must be a bool scalar", "int32[]");
  EXPECT_REFUSED(While(root, {one, 1.f}, Yes, Swap), "variable 0 is int32", "gives float");
  EXPECT_REFUSED(While(root, {1, 2, 3}, Yes, Swap), "3 loop variables, got 2");
  EXPECT_REFUSED(While(root, {one, Output()}, Yes, Same), "initial value 1 is empty");
}

TEST(ControlFlowErrorsTest, AValueFromTheInsideCannotBeUsedOutside) {
  const auto leaked = [](const Scope& root) {
    Output inner;
    Cond(root, true, Int, [&](const Scope& s) { return OutputList{inner = ops::Const(s, 2)}; });
    return inner;
  };
  EXPECT_REFUSED(ops::Neg(root, leaked(root)), "inside of a Cond or While", "as a result");
  EXPECT_REFUSED(leaked(root) + one, "finished Cond or While", "as a result");
  EXPECT_REFUSED(one + leaked(root), "inside of a Cond or While");
}

TEST(ControlFlowErrorsTest, StateIsMadeOutside) {
  const auto inside = [](const Scope& root, const std::function<Output(const Scope&)>& build) {
    Cond(root, true, build, build);
  };
  EXPECT_REFUSED(inside(root, [](auto& s) { return ops::Placeholder(s, DT_FLOAT); }), "outside");
  EXPECT_REFUSED(inside(root, [](auto& s) { return ResourceVariable(s, 1).value(); }), "outside");
  const auto old = [](const Scope& root) { return ops::Variable(root, {}, DT_INT32); };
  EXPECT_REFUSED(inside(root, [&](auto& s) { return ops::Assign(s, old(root), 1); }), "resource");
}

}  // namespace
}  // namespace runnel::test
