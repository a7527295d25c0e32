#include "runnel/testing/lone_node.h"

#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/prepared_kernel.h"

namespace runnel::internal {

absl::StatusOr<Node*> LoneNode::AddInput(const test::KnownInput& input) {
  // No Const can hold a handle.
  const bool is_constant = input.value.IsInitialized() && !IsHandle(input.type);
  return graph_->AddNode({.name = Text("inputs/", graph_->num_nodes()),
                          .schema = graph_->registry().Find(is_constant ? "Const" : "Placeholder"),
                          .attrs = {{"dtype", input.type},
                                    is_constant ? AttrMap::Entry("value", input.value)
                                                : AttrMap::Entry("shape", input.shape)}});
}

absl::Status LoneNode::Build(absl::string_view name, absl::string_view op,
                             const std::vector<test::KnownInput>& inputs, const AttrMap& attrs) {
  graph_ = NewGraph();
  NodeSpec spec{.name = std::string(name), .schema = graph_->registry().Find(op), .attrs = attrs};
  if (!spec.schema) return Error(absl::StatusCode::kNotFound, "Runnel has no op ", op);
  for (const auto& [attr, value] : attrs) {
    if (attr.starts_with('_') || spec.schema->FindAttr(attr)) continue;
    return InvalidArgument("op ", op, " has no attr \"", attr, "\"");
  }
  for (const test::KnownInput& input : inputs) {
    RUNNEL_ASSIGN_OR_RETURN(spec.inputs.emplace_back().node, AddInput(input));
  }
  RUNNEL_ASSIGN_OR_RETURN(node_, graph_->AddNode(std::move(spec)));
  return absl::OkStatus();
}

absl::Status LoneNode::Compute(absl::Span<const Tensor> inputs, test::Inputs given,
                               std::vector<Tensor>& outputs) try {
  if (std::ssize(inputs) != node_->num_inputs()) {
    return InvalidArgument("takes ", node_->num_inputs(), " inputs, got ", inputs.size());
  }
  std::vector<KernelInput> described;
  std::vector<const Tensor*> values;
  for (int i = 0; i < node_->num_inputs(); ++i) {
    const Tensor& input = inputs[i];
    if (!input.IsInitialized()) return InvalidArgument("input ", i, " is not initialised");
    if (input.dtype() != node_->input_type(i)) {
      return InvalidArgument("input ", i, " is ", input.dtype(), ", but must be ",
                             node_->input_type(i));
    }
    const bool is_known = given == test::Inputs::kConstant ||
                          ArgAt(node_->schema().inputs, node_->attrs(), i).is_parameter;
    described.push_back({input.dtype(), input.shape(), is_known ? &input : nullptr});
    values.push_back(&input);
  }
  DataTypeVector output_types;
  for (int i = 0; i < node_->num_outputs(); ++i) output_types.push_back(node_->output_type(i));
  RUNNEL_ASSIGN_OR_RETURN(const PreparedKernel prepared,
                          PrepareKernel({&node_->spec(), described, output_types, &cache_}));
  outputs.resize(output_types.size());
  RUNNEL_RETURN_IF_ERROR(prepared.Run(values, absl::MakeSpan(outputs), RunEnvironment::Serial()));
  for (int i = 0; i < node_->num_outputs(); ++i) {
    if (node_->output_shape(i).IsCompatibleWith(outputs[i].shape())) continue;
    return Error(absl::StatusCode::kInternal, "output ", i, " has shape ", outputs[i].shape(),
                 ", but shape inference gave ", node_->output_shape(i));
  }
  return absl::OkStatus();
} catch (...) {
  return CaughtException();
}

absl::StatusOr<std::vector<Tensor>> LoneNode::Run(absl::Span<const Tensor> inputs,
                                                  test::Inputs given) {
  std::vector<Tensor> outputs;
  RUNNEL_RETURN_IF_ERROR(AtNode(Compute(inputs, given, outputs), node_->spec()));
  return outputs;
}

}  // namespace runnel::internal
