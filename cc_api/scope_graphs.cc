// The parts of Scope that serve code which works on a Graph itself.
#include "runnel/base/errors.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/graphdef/import.h"

namespace runnel {

absl::Status Scope::ToGraph(Graph* graph) const {
  if (!graph) return InvalidArgument("graph must not be null");
  GraphDef graph_def;
  RUNNEL_RETURN_IF_ERROR(ToGraphDef(&graph_def));
  return ImportGraphDef(std::move(graph_def), graph);
}

const std::string& Scope::device() const { return context_->device; }
const std::vector<std::string>& Scope::colocation() const { return context_->colocation; }

}  // namespace runnel
