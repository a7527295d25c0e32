// Gradients of the recurrent cells and of the CTC loss. As in TensorFlow, they pass through the
// clipping of an LSTM's state.

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/register.h"

namespace runnel::internal {
namespace {

// Outputs of the LSTM ops, and of the GRU.
constexpr int kState = 1, kLstmOutput = 6, kGruOutput = 3;

// The ops' other outputs exist for the backward ops, which take no gradients of them.
bool FlowsOnlyFrom(GradientContext& c, std::initializer_list<int> outputs) {
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (!c.has_grad(i) || std::ranges::count(outputs, i) > 0) continue;
    c.Fail(Error(absl::StatusCode::kUnimplemented, "output ", i,
                 " serves only to compute gradients, and has none itself"));
    return false;
  }
  return true;
}

Term BackwardLstm(const GradientContext& c, const char* op, int results) {
  Terms inputs;
  for (int i = 0; i < c.num_inputs(); ++i) inputs.push_back(c.input(i));
  for (int i = 0; i < results; ++i) inputs.push_back(c.output(i));
  return c.OpWithAttrs(op, {inputs, c.grad(kState), c.grad(kLstmOutput)});
}

// Sets the gradients of the weights and the bias that made some sums from x and a state.
void SetLayer(GradientContext& c, int weights, int bias, Term state, Term d_sums) {
  if (c.wants(bias)) c.Set(bias, Op("BiasAddGrad", {d_sums}));
  if (!c.wants(weights)) return;
  c.Set(weights,
        Op("MatMul", {Op("ConcatV2", {c.input(0), state, 1}), d_sums}, {{"transpose_a", true}}));
}

void LstmCellGradient(GradientContext& c) {
  if (!FlowsOnlyFrom(c, {kState, kLstmOutput})) return;
  const Term back = BackwardLstm(c, "LSTMBlockCellGrad", kLstmOutput), d_sums = back[1];
  c.Set(1, back[0]);
  for (int i = 0; i < 3; ++i) c.Set(4 + i, back[2 + i]);
  SetLayer(c, 3, 7, c.input(2), d_sums);
  if (!c.wants(0) && !c.wants(2)) return;
  const Term joined = Op("MatMul", {d_sums, c.input(3)}, {{"transpose_b", true}});
  const Term parts = Op("SplitV", {joined, Packed({DimOf(c.input(0), 1), DimOf(c.input(2), 1)}), 1},
                        {{"num_split", 2}});
  c.Set(0, parts[0]);
  c.Set(2, parts[1]);
}

void BlockLstmGradient(GradientContext& c, const char* op) {
  if (!FlowsOnlyFrom(c, {kState, kLstmOutput})) return;
  const Term back = BackwardLstm(c, op, c.num_outputs());
  for (int i = 1; i < c.num_inputs(); ++i) c.Set(i, back[i - 1]);
}

void GruGradient(GradientContext& c) {
  if (!FlowsOnlyFrom(c, {kGruOutput})) return;
  const Term h_prev = c.input(1), r = c.output(0);
  const Term back =
      Op("GRUBlockCellGrad", {c.input(0), h_prev, c.input(2), c.input(3), c.input(4), c.input(5), r,
                              c.output(1), c.output(2), c.grad(kGruOutput)});
  c.Set(0, back[0]);
  c.Set(1, back[1]);
  SetLayer(c, 2, 4, h_prev, back[3]);
  SetLayer(c, 3, 5, h_prev * r, back[2]);
}

}  // namespace

void RegisterRecurrentGradients(GradientTable& table) {
  table.Add("CTCLoss", [](GradientContext& c) {
    if (FlowsOnlyFrom(c, {0})) c.Set(0, Op("ExpandDims", {c.grad(), -1}) * c.output(1));
  });
  table.Add("LSTMBlockCell", LstmCellGradient);
  table.Add("BlockLSTM", [](GradientContext& c) { BlockLstmGradient(c, "BlockLSTMGrad"); });
  table.Add("BlockLSTMV2", [](GradientContext& c) { BlockLstmGradient(c, "BlockLSTMGradV2"); });
  table.Add("GRUBlockCell", GruGradient);
  table.AddZero("CTCGreedyDecoder CTCBeamSearchDecoder");
  table.AddLacking("LSTMBlockCellGrad BlockLSTMGrad BlockLSTMGradV2 GRUBlockCellGrad");
}

}  // namespace runnel::internal
