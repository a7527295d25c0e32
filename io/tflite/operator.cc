#include "runnel/io/tflite/operator.h"

#include <cmath>
#include <numeric>

namespace runnel::internal::tflite {

Operator::Operator(Subgraph& subgraph, const schema::Operator& table, absl::string_view op)
    : subgraph(subgraph),
      graph(subgraph.graph),
      table(table),
      op(op),
      inputs_(Numbers(table.inputs())),
      outputs_(Numbers(table.outputs())) {
  subgraph.translation.allowance.Spend(inputs_.size() + outputs_.size(), 4 * sizeof(Value));
  // A translation may copy or compare its tensors' scales.
  for (const auto& indices : {inputs_, outputs_}) {
    for (const int index : indices) {
      if (index == -1) continue;
      subgraph.translation.allowance.Spend(subgraph.tensor(index).quantization.scales.size(), 16);
    }
  }
  graph.SetScope(outputs_.empty() ? op : output().name);
}

int Operator::InputIndex(int i) const {
  if (!Has(i)) Refuse("input ", i, " is missing");
  return inputs_[i];
}

int Operator::OutputIndex(int i) const {
  if (i >= num_outputs()) Refuse("output ", i, " is missing");
  return outputs_[i];
}

Value Operator::Real(int i) const {
  const DataType type = input(i).type;
  return IsWideInteger(type) && type == output().type ? Stored(i) : subgraph.Real(InputIndex(i));
}

std::vector<Value> Operator::AllStored(int first) const {
  std::vector<Value> values;
  for (int i = first; i < num_inputs(); ++i) values.push_back(Stored(i));
  return values;
}

Value Operator::StoredScalar(int i) const {
  return input(i).shape.rank() == 0 ? Stored(i) : graph.Reshape(Stored(i), {});
}

Constant Operator::GetWeights(int i) const {
  Constant constant = GetConstant(i);
  constant.Widen();
  if (input(0).type == DT_FLOAT && input(i).type == DT_UINT8) constant.ReadAsSigned();
  return constant;
}

Value Operator::Weights(int i, int64_t layout, absl::FunctionRef<void(Constant&)> arrange) const {
  Value& weights = subgraph.Rearranged(InputIndex(i), layout);
  if (weights) return weights;
  Constant constant = GetWeights(i);
  arrange(constant);
  return weights = std::move(constant).WriteReal(graph);
}

Value Operator::Weights(int i, int axis, int rank) const {
  if (IsConstant(i)) {
    return Weights(i, -axis, [&](Constant& weights) {
      if (weights.shape().rank() != rank) {
        Refuse("input ", i, " must have rank ", rank, ", got ", weights.shape());
      }
      weights.MoveFirstAxisTo(axis);
    });
  }
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  return axis == 0 ? Real(i) : graph.Transpose(Real(i), order);
}

void Operator::SetAllStored(Value first) const {
  for (int i = 0; i < num_outputs(); ++i) SetStored(NodeWriter::Output(first, i), i);
}

void Operator::SetReal(Value value, Activation activation, int i) const {
  SetStored(ToStored(value, activation, i), i);
}

Value Operator::ToStored(Value value, Activation activation, int i) const {
  const FileTensor& tensor = output(i);
  if (value.type != DT_FLOAT) return Activate(graph, value, activation);
  if (!OutputImplies(activation, i)) value = Activate(graph, value, activation);
  return Quantize(graph, value, tensor.quantization, tensor.type);
}

bool Operator::OutputImplies(Activation activation, int i) const {
  if (activation == Activation::NONE) return true;
  const Quantization& quantization = output(i).quantization;
  if (quantization.scales.size() != 1) return false;
  const auto [low, high] = RangeOf(output(i).type);
  const float zero = quantization.zero_points[0];
  if (zero != low) return false;
  return activation == Activation::RELU ||
         (activation == Activation::RELU6 &&
          zero + std::nearbyint(6 / quantization.scales[0]) >= high);
}

Value Activate(NodeWriter& graph, Value x, Activation activation) {
  switch (activation) {
    case Activation::NONE:
      return x;
    case Activation::RELU:
      return graph.Add("Relu", {x});
    case Activation::RELU_N1_TO_1:
      return graph.Clip(x, -1, 1);
    case Activation::RELU6:
      return graph.Add("Relu6", {x});
    case Activation::TANH:
      return graph.Add("Tanh", {x});
    case Activation::SIGN_BIT:
      return graph.Cast(graph.Add("Less", {x, graph.Scalar(x.type, 0)}), x.type);
  }
  Refuse("activation number ", static_cast<int>(activation), " is unknown");
}

Activation ClampOf(Activation activation) {
  const bool is_curve = activation == Activation::TANH || activation == Activation::SIGN_BIT;
  return is_curve ? Activation::NONE : activation;
}

}  // namespace runnel::internal::tflite
