// The parts of Scope that serve code which works on a Graph itself.
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/import.h"
#include "runnel/ops/node_def/node_builder.h"

namespace runnel {

absl::Status Scope::ToGraph(Graph* graph) const try {
  if (!graph) return InvalidArgument("graph must not be null");
  GraphDef graph_def;
  RUNNEL_RETURN_IF_ERROR(ToGraphDef(&graph_def));
  return ImportGraphDef(std::move(graph_def), graph);
} catch (...) {
  return internal::CaughtException();
}

void Scope::UpdateBuilder(NodeBuilder* builder) const {
  for (const Operation& op : control_deps_) builder->ControlInput(op.node());
  if (!context_->device.empty()) builder->Device(context_->device);
  if (!context_->colocation.empty()) builder->Attr("_class", context_->colocation);
}

}  // namespace runnel
