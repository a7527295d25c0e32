#include "runnel/testing/ops_test_base.h"

#include "runnel/ops/custom/lone_node.h"
#include "runnel/proto/node_def.pb.h"

namespace runnel {

OpsTestBase::OpsTestBase() : node_def_(std::make_unique<NodeDef>()) {}
OpsTestBase::~OpsTestBase() = default;

void OpsTestBase::set_node_def(const NodeDef& node_def) { *node_def_ = node_def; }

absl::Status OpsTestBase::InitOp() {
  node_.reset();
  auto lone = std::make_unique<internal::LoneNode>();
  RUNNEL_RETURN_IF_ERROR(lone->Build(*node_def_));
  const Node& node = lone->node();
  input_types_.clear();
  output_types_.clear();
  for (int i = 0; i < node.num_inputs(); ++i) input_types_.push_back(node.input_type(i));
  for (int i = 0; i < node.num_outputs(); ++i) output_types_.push_back(node.output_type(i));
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
  RUNNEL_ASSIGN_OR_RETURN(outputs_, node_->Run(inputs, /*are_constant=*/false));
  return absl::OkStatus();
}

}  // namespace runnel
