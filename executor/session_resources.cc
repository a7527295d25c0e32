#include "runnel/executor/session_resources.h"

#include "runnel/base/errors.h"
#include "runnel/executor/planning/baked_variables.h"
#include "runnel/executor/runtime.h"
#include "runnel/executor/session_access.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/graph/variable_node.h"
#include "runnel/ops/kernel/file_access.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/ops/kernel/variable.h"
#include "runnel/ops/tables/lookup_table.h"

namespace runnel::internal {
namespace {

absl::Status CheckPairs(const Node& table, const Tensor& keys, const Tensor& values) {
  const Attribute* declared = table.attrs().Find("value_shape");
  const PartialShape value = declared ? declared->Shape() : PartialShape::Scalar();
  // A dense table, which alone has inputs, keeps a row for each bucket.
  const PartialShape shape = table.num_inputs() > 0
                                 ? PartialShape({keys.dim_size(0), value.num_elements()})
                                 : Concatenate(keys.shape(), value);
  if (values.shape() == shape) return absl::OkStatus();
  return InvalidArgument("\"", table.name(), "\" needs values ", shape, " for keys ", keys.shape(),
                         ", got ", values.shape());
}

}  // namespace

bool IsSaved(const Node& node) {
  const std::string& op = node.type_string();
  return NamesVariable(node) || (op.starts_with("Mutable") && node.attrs().Find("key_dtype"));
}

std::vector<std::string> SavedNames(const Node& node) {
  if (NamesVariable(node)) return {node.name()};
  return {node.name() + "-keys", node.name() + "-values"};
}

DataTypeVector SavedTypes(const Node& node) {
  if (NamesVariable(node)) return {node.attrs()["dtype"].Type()};
  return {node.attrs()["key_dtype"].Type(), node.attrs()["value_dtype"].Type()};
}

absl::StatusOr<SessionResources> SessionResources::Of(const Session& session) {
  SessionResources resources;
  resources.graph_ = session.graph();
  resources.runtime_ = SessionAccess::runtime(session);
  if (resources.graph_ && resources.runtime_) return resources;
  return absl::FailedPreconditionError("the session has no graph, or is closed");
}

MemoryBudget* SessionResources::budget() const { return runtime_->budget.get(); }

absl::StatusOr<std::string> SessionResources::ReadAllowedFile(const std::string& path) const {
  return FileAccess(&runtime_->state.files).Read(path);
}

void SessionResources::AllowOwnCheckpoint(const std::string& model_file,
                                          const std::string& prefix) const {
  internal::AllowOwnCheckpoint(model_file, prefix, runtime_->state.files);
}

void SessionResources::HoldFile(const std::string& path) const {
  internal::HoldFile(path, runtime_->state.files);
}

absl::StatusOr<CheckpointReader> SessionResources::OpenAllowedCheckpoint(
    const std::string& prefix) const {
  return FileAccess(&runtime_->state.files).OpenCheckpoint(prefix);
}

absl::StatusOr<std::vector<Tensor>> SessionResources::RunKernel(
    const NodeSpec& spec, absl::Span<const Tensor> inputs,
    const DataTypeVector& output_types) const {
  std::vector<KernelInput> described;
  std::vector<const Tensor*> pointers;
  for (const Tensor& input : inputs) {
    described.push_back({input.dtype(), input.shape()});
    pointers.push_back(&input);
  }
  RUNNEL_ASSIGN_OR_RETURN(const PreparedKernel kernel,
                          PrepareKernel({&spec, described, output_types, &runtime_->state}));
  std::vector<Tensor> results(output_types.size());
  RUNNEL_RETURN_IF_ERROR(kernel.Run(pointers, absl::MakeSpan(results), RunEnvironment::Serial()));
  return results;
}

absl::StatusOr<Tensor> SessionResources::HandleOf(const Node& node) const {
  absl::Status status = node.status();
  status.Update(node.schema().status);
  if (status.ok()) status = CheckAttrs(SpecOf(node));
  if (node.num_inputs() != std::ssize(node.schema().inputs)) {
    status.Update(
        InvalidArgument("takes ", node.schema().inputs.size(), " inputs, got ", node.num_inputs()));
  }
  RUNNEL_RETURN_IF_ERROR(AtNode(status, SpecOf(node)));
  absl::StatusOr<Tensor> handle = internal::HandleOf(node, runtime_->state);
  return handle.ok() ? handle : AtNode(handle.status(), SpecOf(node));
}

absl::StatusOr<Variable*> SessionResources::VariableOf(const Node& node) const {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor handle, HandleOf(node));
  return ObjectAs<Variable>(handle);
}

bool SessionResources::IsInitialized(const Node& node) const {
  const absl::StatusOr<Variable*> variable = VariableOf(node);
  return variable.ok() && (*variable)->IsInitialized();
}

void SessionResources::MarkUnfilled(const Node& node, const absl::Status& reason) const {
  if (!node.schema().FindAttr("key_dtype") || !node.schema().FindAttr("shared_name")) return;
  const absl::StatusOr<Tensor> handle = HandleOf(node);
  if (!handle.ok()) return;
  const absl::StatusOr<LookupTable*> table = ObjectAs<LookupTable>(*handle);
  if (!table.ok() || (*table)->Size() > 0) return;
  (*table)->SetFault(
      WithContext(reason, Text((*table)->Describe(), " could not be filled as the model loaded")));
}

absl::StatusOr<std::vector<Tensor>> SessionResources::ValuesOf(const Node& node) const {
  const DataTypeVector types = SavedTypes(node);
  if (NamesVariable(node)) {
    RUNNEL_ASSIGN_OR_RETURN(const Variable* variable, VariableOf(node));
    RUNNEL_ASSIGN_OR_RETURN(Tensor value, variable->Snapshot(types[0]));
    return std::vector{std::move(value)};
  }
  RUNNEL_ASSIGN_OR_RETURN(const Tensor table, HandleOf(node));
  return RunKernel({.schema = graph_->registry().Find("LookupTableExportV2"),
                    .attrs = {{"Tkeys", types[0]}, {"Tvalues", types[1]}}},
                   {table}, types);
}

absl::StatusOr<std::vector<CheckpointTensor>> SessionResources::Snapshot(
    absl::Span<Node* const> nodes) const {
  std::vector<CheckpointTensor> tensors;
  for (const Node* node : nodes) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values, ValuesOf(*node));
    const std::vector<std::string> names = SavedNames(*node);
    for (size_t i = 0; i < names.size(); ++i) tensors.push_back({names[i], values[i]});
  }
  return tensors;
}

absl::Status SessionResources::Check(const Node& node, absl::Span<const Tensor> values) const {
  RUNNEL_RETURN_IF_ERROR(HandleOf(node).status());
  const DataTypeVector types = SavedTypes(node);
  for (size_t i = 0; i < types.size(); ++i) {
    if (values[i].dtype() == types[i]) continue;
    return InvalidArgument("\"", node.name(), "\" holds ", types[i], ", not ", values[i].dtype());
  }
  if (!NamesVariable(node)) return CheckPairs(node, values[0], values[1]);
  RUNNEL_ASSIGN_OR_RETURN(const Variable* variable, VariableOf(node));
  return variable->CheckAssignable(values[0], Variable::ShapeRule::kDeclared);
}

absl::Status SessionResources::Store(const Node& node, absl::Span<const Tensor> values) const {
  if (NamesVariable(node)) {
    RUNNEL_ASSIGN_OR_RETURN(Variable * variable, VariableOf(node));
    variable->Adopt(values[0]);
    return absl::OkStatus();
  }
  RUNNEL_ASSIGN_OR_RETURN(const Tensor table, HandleOf(node));
  const NodeSpec import{.schema = graph_->registry().Find("LookupTableImportV2"),
                        .attrs = {{"Tin", values[0].dtype()}, {"Tout", values[1].dtype()}}};
  return AtNode(RunKernel(import, {table, values[0], values[1]}, {}).status(), SpecOf(node));
}

}  // namespace runnel::internal
