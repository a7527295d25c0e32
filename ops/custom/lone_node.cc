#include "runnel/ops/custom/lone_node.h"

#include "runnel/base/errors.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/custom/kernel_table.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/proto/node_def.pb.h"

namespace runnel::internal {
namespace {

// The node without its inputs, which its attrs describe.
absl::StatusOr<NodeSpec> ReadSpec(const NodeDef& def) {
  NodeSpec spec{.name = def.name(), .schema = GlobalOpRegistry().Find(def.op())};
  if (!spec.schema) {
    return Error(absl::StatusCode::kNotFound, "Runnel has no op \"", def.op(), "\"");
  }
  for (const auto& [name, proto] : def.attr()) {
    RUNNEL_ASSIGN_OR_RETURN(Attribute value, AttributeFromProto(proto));
    if (spec.schema->FindAttr(name)) spec.attrs.Set(name, std::move(value));
  }
  FillDefaultAttrs(spec);
  RUNNEL_RETURN_IF_ERROR(AtNode(CheckAttrs(spec), spec));
  const int64_t count = CountTensors(spec.schema->inputs, spec.attrs);
  if (count > def.input_size()) {
    return AtNode(InvalidArgument("takes ", count, " inputs, got ", def.input_size()), spec);
  }
  return spec;
}

}  // namespace

LoneNode::LoneNode() = default;
LoneNode::~LoneNode() = default;

absl::StatusOr<Node*> LoneNode::AddInput(const Input& input) {
  // No Const can hold a handle.
  const bool is_constant = input.value.IsInitialized() && !IsHandle(input.type);
  return internal::GraphEditor::Add(
      *graph_, {.name = Text("inputs/", graph_->num_nodes()),
                .schema = graph_->registry().Find(is_constant ? "Const" : "Placeholder"),
                .attrs = {{"dtype", input.type},
                          is_constant ? AttrMap::Entry("value", input.value)
                                      : AttrMap::Entry("shape", input.shape)}});
}

absl::Status LoneNode::Build(absl::string_view name, absl::string_view op,
                             absl::Span<const Input> inputs, const AttrMap& attrs) {
  graph_ = NewGraph();
  NodeSpec spec{.name = std::string(name), .schema = graph_->registry().Find(op), .attrs = attrs};
  if (!spec.schema) return Error(absl::StatusCode::kNotFound, "Runnel has no op ", op);
  for (const auto& [attr, value] : attrs) {
    if (attr.starts_with('_') || spec.schema->FindAttr(attr)) continue;
    return InvalidArgument("op ", op, " has no attr \"", attr, "\"");
  }
  for (const Input& input : inputs) {
    RUNNEL_ASSIGN_OR_RETURN(spec.inputs.emplace_back().node, AddInput(input));
  }
  RUNNEL_ASSIGN_OR_RETURN(node_, internal::GraphEditor::Add(*graph_, std::move(spec)));
  return absl::OkStatus();
}

absl::Status LoneNode::Build(const NodeDef& def) {
  return Guarded([&]() -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const NodeSpec spec, ReadSpec(def));
    const KernelNode described(spec.name, *spec.schema, spec.attrs);
    std::vector<Input> inputs;
    for (const DataType type : described.input_types()) inputs.push_back({type});
    RUNNEL_RETURN_IF_ERROR(Build(spec.name, spec.schema->name, inputs, spec.attrs));
    if (!IsUserOp(*spec.schema)) return absl::OkStatus();
    const auto make = [&] { return MakeOpKernel(spec.name, *spec.schema, spec.attrs); };
    return AtNode(session_.node_states.Get(spec.name, make).status(), spec);
  });
}

absl::Status LoneNode::Compute(absl::Span<const Tensor> inputs, bool are_constant,
                               std::vector<Tensor>& outputs) {
  return Guarded([&]() -> absl::Status {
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
      const bool is_known =
          are_constant || ArgAt(node_->schema().inputs, node_->attrs(), i).is_parameter;
      described.push_back({input.dtype(), input.shape(), is_known ? &input : nullptr});
      values.push_back(&input);
    }
    DataTypeVector output_types;
    for (int i = 0; i < node_->num_outputs(); ++i) output_types.push_back(node_->output_type(i));
    RUNNEL_ASSIGN_OR_RETURN(const PreparedKernel prepared,
                            PrepareKernel({&SpecOf(*node_), described, output_types, &session_}));
    outputs.resize(output_types.size());
    RUNNEL_RETURN_IF_ERROR(prepared.Run(values, absl::MakeSpan(outputs), RunEnvironment::Serial()));
    for (int i = 0; i < node_->num_outputs(); ++i) {
      if (node_->output_shape(i).IsCompatibleWith(outputs[i].shape())) continue;
      return Error(absl::StatusCode::kInternal, "output ", i, " has shape ", outputs[i].shape(),
                   ", but shape inference gave ", node_->output_shape(i));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<Tensor>> LoneNode::Run(absl::Span<const Tensor> inputs,
                                                  bool are_constant) {
  std::vector<Tensor> outputs;
  RUNNEL_RETURN_IF_ERROR(AtNode(Compute(inputs, are_constant, outputs), SpecOf(*node_)));
  return outputs;
}

}  // namespace runnel::internal
