#include "runnel/io/tflite/operators/recurrence.h"

namespace runnel::internal::tflite {
namespace {

// A loop costs about 0.8 us a step more than the same nodes in a row, which is most of a small
// layer's time. But each step that is written out adds some 20 nodes to load.
constexpr int64_t kMaxStepsInARow = 32;

// The loop's variables are these, then the states, and then what the body takes from outside.
enum LoopVariable { kCounter, kLimit, kList, kFirstState };

std::string AddCondition(Translation& translation, Values variables) {
  NodeWriter graph(translation.registry, translation.allowance);
  std::vector<Value> arguments;
  for (const Value& variable : variables) arguments.push_back(graph.AddArgument(variable.type));
  const Value goes_on = graph.Add("Less", {arguments[kCounter], arguments[kLimit]});
  return translation.AddFunction(graph, "has_steps", {goes_on});
}

// Gives [steps, batch, width].
Value Loop(const Operator& op, int time_axis, bool goes_backward, Value sequence,
           std::vector<Value>& states, Step step) {
  NodeWriter& g = op.graph;
  Translation& translation = op.subgraph.translation;
  const Attr element_type = {"element_dtype", states[0].type};
  const Value element_shape = g.Add("Shape", {states[0]});
  const Value steps = g.Add("GatherV2", {g.Add("Shape", {sequence}), g.Int(time_axis), g.Int(0)});
  std::vector<Value> variables = {
      g.Int(0), steps, g.Add("TensorListReserve", {element_shape, steps}, {element_type})};
  variables.insert(variables.end(), states.begin(), states.end());

  NodeWriter body(translation.registry, translation.allowance);
  std::vector<Value> results;
  for (const Value& variable : variables) results.push_back(body.AddArgument(variable.type));
  const Value next = body.Add("AddV2", {results[kCounter], body.Int(1)});
  const Value time = goes_backward ? body.Add("Sub", {results[kLimit], next}) : results[kCounter];
  std::vector<Value> inner_states(results.begin() + kFirstState, results.end());
  step(body, body.Add("GatherV2", {sequence, time, body.Int(time_axis)}), inner_states);
  results[kCounter] = next;
  results[kList] = body.Add("TensorListSetItem", {results[kList], time, inner_states[0]});
  std::ranges::copy(inner_states, results.begin() + kFirstState);
  for (const Value& outer : body.captured()) {
    variables.push_back(outer);
    results.push_back(body.Capture(outer));
  }

  const std::string condition = AddCondition(translation, variables);
  const std::string function = translation.AddFunction(body, "step", results);
  const Value loop = g.Add("StatelessWhile", variables,
                           {{"cond", FunctionName{condition}}, {"body", FunctionName{function}}});
  for (size_t i = 0; i < states.size(); ++i) states[i] = NodeWriter::Output(loop, kFirstState + i);
  const int64_t known_steps = op.input(0).shape.dim(time_axis);
  return g.Add("TensorListStack", {NodeWriter::Output(loop, kList), element_shape},
               {element_type, {"num_elements", known_steps}});
}

Value InARow(const Operator& op, int time_axis, bool goes_backward, Value sequence,
             std::vector<Value>& states, Step step) {
  NodeWriter& g = op.graph;
  const int64_t steps = op.input(0).shape.dim(time_axis);
  const Value rows = g.Add("Unpack", {sequence}, {{"num", steps}, {"axis", time_axis}});
  std::vector<Value> results(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t time = goes_backward ? steps - 1 - i : i;
    step(g, NodeWriter::Output(rows, time), states);
    results[time] = states[0];
  }
  return g.Add("Pack", results, {{"axis", time_axis}});
}

}  // namespace

Value Stacked(const Operator& op, absl::Span<const int> positions) {
  const int rank = op.input(positions[0]).shape.rank() == 1 ? 1 : 2;
  if (positions.size() == 1) return op.Weights(positions[0], rank - 1, rank);
  if (!std::ranges::all_of(positions, [&](int i) { return op.IsConstant(i); })) {
    std::vector<Value> parts;
    for (const int i : positions) parts.push_back(op.Weights(i, rank - 1, rank));
    return op.graph.Concat(parts, rank - 1);
  }
  Constant all = op.GetWeights(positions[0]);
  for (const int i : positions.subspan(1)) all.Append(op.GetWeights(i));
  all.MoveFirstAxisTo(rank - 1);
  return std::move(all).WriteReal(op.graph);
}

Value Projected(const Operator& op, int data, absl::Span<const int> weights) {
  NodeWriter& g = op.graph;
  const Value rows = g.Reshape(op.Stored(data), {-1, op.input(weights[0]).shape.dim(1)});
  return g.Add("MatMul", {Dequantize(g, rows, op.input(data).quantization), Stacked(op, weights)});
}

Value ReadState(const Operator& op, int position, int64_t width) {
  const PartialShape& shape = op.input(position).shape;
  const bool is_matrix = shape.rank() == 2 && shape.dim(1) == width;
  return is_matrix ? op.Stored(position) : op.graph.Reshape(op.Stored(position), {-1, width});
}

void WriteState(const Operator& op, int position, Value state) {
  const FileTensor& tensor = op.input(position);
  if (!tensor.table->is_variable()) return;
  op.subgraph.UpdateState(op.InputIndex(position),
                          op.graph.Reshape(state, tensor.stored_shape.dim_sizes()));
}

Value Scan(const Operator& op, Layout layout, bool goes_backward, Value rows,
           std::vector<Value>& states, Step step) {
  NodeWriter& g = op.graph;
  const int time_axis = layout == Layout::kBatchMajor ? 1 : 0;
  const int64_t steps = op.input(0).shape.dim(time_axis);
  if (layout == Layout::kOneStep || steps == 1) {
    step(g, rows, states);
    if (layout == Layout::kOneStep) return states[0];
    return g.Add("ExpandDims", {states[0], g.Int(time_axis)});
  }
  const Value outer = g.SliceLastAxis(g.Add("Shape", {op.Stored(0)}), 0, 2);
  const Value sequence = g.Add("Reshape", {rows, g.Concat({outer, g.IntList({-1})}, 0)});
  if (steps > 0 && steps <= kMaxStepsInARow) {
    return InARow(op, time_axis, goes_backward, sequence, states, step);
  }
  const Value result = Loop(op, time_axis, goes_backward, sequence, states, step);
  return time_axis == 0 ? result : g.Transpose(result, {1, 0, 2});
}

void SetBothWays(const Operator& op, bool merges, Value forward, Value backward) {
  if (merges) return op.SetStored(op.graph.Concat({forward, backward}, 2));
  op.SetStored(forward);
  op.SetStored(backward, 1);
}

}  // namespace runnel::internal::tflite
