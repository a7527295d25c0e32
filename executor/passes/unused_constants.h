#pragma once

#include "runnel/executor/passes/rewriter.h"
#include "runnel/graph/graph_editor.h"

namespace runnel::internal {

// Frees the constants that only the replaced `node` read. Otherwise a pass that makes a constant
// for each link of a long chain would hold them all until it ends.
inline void ReleaseUnusedConstants(const Rewriter& rewriter, const Node& node) {
  for (const Endpoint& input : node.inputs()) {
    if (input.node->IsConstant() && rewriter.Uses(input) == 0 &&
        !rewriter.HasControlEdges(*input.node)) {
      GraphEditor::spec(*input.node).attrs.Set("value", Tensor());
    }
  }
}

}  // namespace runnel::internal
