#include "runnel/graph/lowering/lowering.h"

namespace runnel::internal {

absl::StatusOr<Subgraph> Lower(const Graph& graph, Copier& copier, absl::Span<Node* const> needed,
                               absl::Span<const Endpoint> fetches,
                               absl::Span<Node* const> targets) {
  RUNNEL_ASSIGN_OR_RETURN(Subgraph sketch, CopyWithHandles(copier, needed, fetches, targets, ""));
  Lowering lowering{graph};
  RUNNEL_RETURN_IF_ERROR(lowering.LowerSketch(sketch));
  PruneRegions(sketch);
  return sketch;
}

absl::Status Lowering::LowerSketch(Subgraph& sketch) {
  RUNNEL_RETURN_IF_ERROR(CheckNesting(0));
  ++depth;
  // A call in a branch or a frame must stay one node until it has found its region.
  RUNNEL_RETURN_IF_ERROR(LowerFrames(*this, sketch));
  RUNNEL_RETURN_IF_ERROR(LowerSwitches(*this, sketch));
  RUNNEL_RETURN_IF_ERROR(LowerFunctions(*this, sketch));
  --depth;
  return absl::OkStatus();
}

absl::Status Lowering::CheckNesting(int more) const {
  return depth + more <= kMaxNesting ? absl::OkStatus() : NestedTooDeep();
}

}  // namespace runnel::internal
