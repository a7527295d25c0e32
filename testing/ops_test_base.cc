#include "runnel/testing/ops_test_base.h"

#include "runnel/graph/attr_proto.h"
#include "runnel/graph/node_check.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/ops/custom/kernel_table.h"
#include "runnel/proto/node_def.pb.h"
#include "runnel/testing/lone_node.h"

namespace runnel {
namespace {

// The node without its inputs, which its attrs describe.
absl::StatusOr<NodeSpec> ReadSpec(const NodeDef& def) {
  NodeSpec spec{.name = def.name(), .schema = GlobalOpRegistry().Find(def.op())};
  if (!spec.schema) {
    return internal::Error(absl::StatusCode::kNotFound, "Runnel has no op \"", def.op(), "\"");
  }
  for (const auto& [name, proto] : def.attr()) {
    RUNNEL_ASSIGN_OR_RETURN(Attribute value, internal::AttributeFromProto(proto));
    if (spec.schema->FindAttr(name)) spec.attrs.Set(name, std::move(value));
  }
  internal::FillDefaultAttrs(spec);
  RUNNEL_RETURN_IF_ERROR(internal::AtNode(internal::CheckAttrs(spec), spec));
  const int64_t count = internal::CountTensors(spec.schema->inputs, spec.attrs);
  if (count > def.input_size()) {
    return internal::AtNode(InvalidArgument("takes ", count, " inputs, got ", def.input_size()),
                            spec);
  }
  return spec;
}

}  // namespace

OpsTestBase::OpsTestBase() : node_def_(std::make_unique<NodeDef>()) {}
OpsTestBase::~OpsTestBase() = default;

void OpsTestBase::set_node_def(const NodeDef& node_def) { *node_def_ = node_def; }

absl::Status OpsTestBase::InitOp() {
  node_.reset();
  RUNNEL_ASSIGN_OR_RETURN(const NodeSpec spec, ReadSpec(*node_def_));
  const KernelNode node(spec.name, *spec.schema, spec.attrs);
  input_types_ = node.input_types();
  output_types_ = node.output_types();
  auto lone = std::make_unique<internal::LoneNode>();
  RUNNEL_RETURN_IF_ERROR(lone->Build(spec.name, spec.schema->name,
                                     {input_types_.begin(), input_types_.end()}, spec.attrs));
  if (internal::IsUserOp(*spec.schema)) {
    const auto make = [&] { return internal::MakeOpKernel(spec.name, *spec.schema, spec.attrs); };
    RUNNEL_RETURN_IF_ERROR(
        internal::AtNode(lone->cache().NodeState(spec.name, make).status(), spec));
  }
  node_ = std::move(lone);
  return absl::OkStatus();
}

Tensor* OpsTestBase::AddInput(DataType type, const TensorShape& shape) {
  return &inputs_.emplace_back(type, shape);
}

absl::Status OpsTestBase::RunOpKernel() {
  outputs_.clear();
  if (!node_) return absl::FailedPreconditionError("RunOpKernel needs a successful InitOp");
  const std::vector<Tensor> inputs(inputs_.begin(), inputs_.end());
  RUNNEL_ASSIGN_OR_RETURN(outputs_, node_->Run(inputs, test::Inputs::kFed));
  return absl::OkStatus();
}

}  // namespace runnel
