// One operator of the file, as the function that translates it sees it.
#pragma once

#include "runnel/io/tflite/subgraph.h"

namespace runnel::internal::tflite {

// Inputs and outputs are given by their positions, which each method checks.
class Operator {
 public:
  Operator(Subgraph& subgraph, const schema::Operator& table, absl::string_view op);

  template <typename Options>
  const Options& options() const {
    const bool has_them = table.options_type() == schema::OptionsTraits<Options>::enum_value;
    return OrDefaults(has_them ? static_cast<const Options*>(table.options()) : nullptr);
  }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  // Whether an optional input is there.
  bool Has(int i) const { return i < num_inputs() && inputs_[i] != -1; }
  // The tensor's index in the subgraph.
  int InputIndex(int i) const;
  int OutputIndex(int i) const;
  const FileTensor& input(int i) const { return subgraph.tensor(InputIndex(i)); }
  const FileTensor& output(int i = 0) const { return subgraph.tensor(OutputIndex(i)); }
  bool IsConstant(int i) const { return subgraph.IsConstant(InputIndex(i)); }
  Constant GetConstant(int i) const { return subgraph.GetConstant(InputIndex(i)); }

  // An input as the file stores it, and as the numbers that it stands for.
  Value Stored(int i) const { return subgraph.Stored(InputIndex(i)); }
  Value Real(int i) const;
  std::vector<Value> AllStored(int first = 0) const;
  // An input of one element, which may have any rank, as a scalar.
  Value StoredScalar(int i) const;
  // Input i, which is a constant, for a layer to lay out.
  Constant GetWeights(int i) const;
  // The same as float, after `arrange`. The result is kept under `layout`, a number that tells one
  // arrangement from another.
  Value Weights(int i, int64_t layout, absl::FunctionRef<void(Constant&)> arrange) const;
  // Input i as float weights, with their first axis moved to become axis `axis` of `rank`.
  Value Weights(int i, int axis, int rank) const;

  void SetStored(Value value, int i = 0) const { subgraph.Set(OutputIndex(i), value); }
  // Gives each output that of the same position of the node whose first is `first`.
  void SetAllStored(Value first) const;
  // Applies the activation, and quantises if the output is quantised.
  void SetReal(Value value, Activation activation = Activation::NONE, int i = 0) const;
  // What SetReal would store.
  Value ToStored(Value value, Activation activation = Activation::NONE, int i = 0) const;
  // Whether quantising the output clamps it as much as `activation` would.
  bool OutputImplies(Activation activation, int i = 0) const;

  Subgraph& subgraph;
  NodeWriter& graph;
  const schema::Operator& table;
  // The op that the operator's rule names.
  const absl::string_view op;

 private:
  const absl::Span<const int32_t> inputs_, outputs_;
};

Value Activate(NodeWriter& graph, Value x, Activation activation);

// Layers and arithmetic clamp, and pass over any other activation.
Activation ClampOf(Activation activation);

// Arithmetic on these types takes no notice of scales, which old converters gave even to counts.
inline bool IsWideInteger(DataType type) { return type == DT_INT32 || type == DT_INT64; }

}  // namespace runnel::internal::tflite
