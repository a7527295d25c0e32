// Lowering leaves a graph with plain ops and regions alone. Ref values become handles, calls are
// inlined, and both forms of control flow become regions. It works on sketches (sketch.h), so that
// a fault in a branch's shapes waits for the run that takes it.
#pragma once

#include <string>
#include <vector>

#include "runnel/graph/copier.h"
#include "runnel/graph/lowering/inlining_budget.h"
#include "runnel/graph/lowering/old_containers.h"
#include "runnel/graph/lowering/sketch.h"

namespace runnel::internal {

inline bool NeedsLowering(const Node& node) {
  return node.schema().traits.structural || node.schema().on_handles ||
         IsOldContainerOp(node.schema());
}

// Lowers the `needed` nodes of `graph`. `copier` has its feeds already.
absl::StatusOr<Subgraph> Lower(const Graph& graph, Copier& copier, absl::Span<Node* const> needed,
                               absl::Span<const Endpoint> fetches, absl::Span<Node* const> targets);

// What one call of Lower shares with the functions that it reaches.
struct Lowering {
  // Runs all the steps below, but for the first and the last, on one sketch.
  absl::Status LowerSketch(Subgraph& sketch);
  absl::Status CheckNesting(int more) const;

  const Graph& graph;  // Has the library.
  InliningBudget budget{graph};
  int calls = 0;  // How many functions are being lowered, one within the other.
  int depth = 0;  // The same, with the regions that are no functions.
};

// The steps, in their order.

// Copies the nodes with their types checked and `prefix` before their names. A Ref value becomes a
// handle, which is read wherever an op takes a plain value.
absl::StatusOr<Subgraph> CopyWithHandles(Copier& copier, absl::Span<Node* const> needed,
                                         absl::Span<const Endpoint> fetches,
                                         absl::Span<Node* const> targets, absl::string_view prefix);

// Makes each frame of Enter and Exit nodes a loop.
absl::Status LowerFrames(Lowering& lowering, Subgraph& sketch);

// Gathers the nodes below Switches into regions that run only if their branch is taken.
absl::Status LowerSwitches(Lowering& lowering, Subgraph& sketch);

// Inlines calls, and makes regions of If, Case and While.
absl::Status LowerFunctions(Lowering& lowering, Subgraph& sketch);

// Drops the outputs, loop variables and inputs of regions that nothing needs, at every depth.
void PruneRegions(Subgraph& sketch);

// Adds a loop over `inputs` that waits for the control inputs of `like`. `body` gives a result for
// each input. Returns the node, and in `outputs` the last value of each input.
Node* AddLoop(SketchEditor& editor, const NodeSpec& like, Endpoints inputs, Subgraph condition,
              Subgraph body, Endpoints& outputs);

}  // namespace runnel::internal
