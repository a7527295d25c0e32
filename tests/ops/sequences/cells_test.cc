#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/gradient_checker.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/testing/testing.h"
#include "runnel/tests/simd/for_each_target.h"

namespace runnel::test {
namespace {

std::vector<TensorShape> LstmShapes(const TensorShape& x, int64_t cells) {
  const TensorShape state{x.dim(-2), cells}, vector{cells};
  return {x, state, state, {x.dim(-1) + cells, 4 * cells}, vector, vector, vector, {4 * cells}};
}

std::vector<Tensor> RandomTensors(const std::vector<TensorShape>& shapes) {
  std::vector<Tensor> values;
  values.reserve(shapes.size());
  for (const TensorShape& shape : shapes) {
    values.push_back(RandomTensor(DT_FLOAT, shape, values.size()));
  }
  return values;
}

std::vector<Tensor> BlockInputs(int64_t steps, const TensorShape& x, int64_t cells) {
  std::vector<Tensor> inputs = RandomTensors(LstmShapes(x, cells));
  inputs.insert(inputs.begin(), Tensor(steps));
  return inputs;
}

// A cell whose inputs are placeholders of unknown shapes. A block takes two of its steps.
struct CellGraph {
  CellGraph(absl::string_view op, const std::vector<TensorShape>& shapes, const AttrMap& attrs = {})
      : values(RandomTensors(shapes)) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      xs.push_back(AddOp(root, "Placeholder", OutputList(), {{"dtype", DT_FLOAT}}).output(0));
    }
    OutputList inputs = xs;
    if (op[0] == 'B') inputs.insert(inputs.begin(), ops::Const(root, int64_t{2}));
    cell = AddOp(root, op, inputs, attrs);
  }

  void ExpectTrueGradient(int output, const TensorShape& shape) const {
    const auto error =
        internal::GradientError(root, xs, values, {cell.output(output)}, {shape}, DT_FLOAT);
    RUNNEL_ASSERT_OK(error.status());
    // With a step of 1e-3, a float's rounding alone is 1e-4 of the function's size.
    EXPECT_LT(*error, 1e-3) << "output " << output;
  }

  Scope root = Scope::NewRootScope();
  std::vector<Tensor> values;
  OutputList xs;
  Operation cell;
};

TEST(LstmTest, HasTheGradientsOfFiniteDifferences) {
  for (const std::string op : {"LSTMBlockCell", "BlockLSTM", "BlockLSTMV2"}) {
    for (const bool peepholes : {false, true}) {
      SCOPED_TRACE(op);
      const TensorShape x = op[0] == 'B' ? TensorShape{3, 2, 2} : TensorShape{2, 2};
      TensorShape y = x;
      y.set_dim(y.rank() - 1, 3);
      const CellGraph graph(op, LstmShapes(x, 3), {{"use_peephole", peepholes}});
      graph.ExpectTrueGradient(1, y);
      graph.ExpectTrueGradient(6, y);
    }
  }
}

TEST(GruTest, HasTheGradientOfFiniteDifferences) {
  CellGraph("GRUBlockCell", {{2, 4}, {2, 3}, {7, 6}, {7, 3}, {6}, {3}})
      .ExpectTrueGradient(3, {2, 3});
}

TEST(LstmTest, RefusesTheGradientOfAGate) {
  const CellGraph graph("LSTMBlockCell", LstmShapes({2, 2}, 3));
  OutputList gradients;
  RUNNEL_EXPECT_ERROR(
      AddSymbolicGradients(graph.root, {graph.cell.output(2)}, graph.xs, &gradients), "output 2");
}

TEST(LstmTest, GivesZerosForTheStepsThatItLeavesOut) {
  const auto outputs = RunOpOutputs("BlockLSTM", BlockInputs(1, {2, 1, 4}, 1));
  RUNNEL_ASSERT_OK(outputs.status());
  for (const Tensor& output : *outputs) {
    EXPECT_NE(output.flat<float>()(0), 0);
    EXPECT_EQ(output.flat<float>()(1), 0);
  }
}

TEST(LstmTest, AgreesOnEveryTargetWithConstantAndFedWeights) {
  for (const int64_t inputs_each : {0, 21}) {
    const std::vector<Tensor> inputs = BlockInputs(3, {3, 5, inputs_each}, 19);
    const auto h = [&](Inputs given) {
      return RunOpOutputs("BlockLSTM", inputs, {{"use_peephole", true}}, given).value().back();
    };
    const Tensor best = h(Inputs::kConstant);
    internal::simd::ForEachTarget([&] { ExpectClose(h(Inputs::kFed), best, 1e-5, 0); });
  }
}

TEST(LstmTest, RefusesMoreStepsThanTheSequenceHas) {
  RUNNEL_EXPECT_ERROR(RunOp("BlockLSTMV2", BlockInputs(3, {2, 1, 4}, 1)), "[2,1,4]", "got 3");
}

}  // namespace
}  // namespace runnel::test
