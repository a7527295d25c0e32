#pragma once

#include "runnel/graph/node.h"
#include "runnel/proto/saved_model.pb.h"

namespace runnel::internal {

// Adds what a loader runs to a graph that holds these nodes: a saver for the variables and mutable
// tables in `saved`, and an init op that runs `initializers`. It takes the form of TensorFlow 1,
// which needs no Python objects, and which every version reads.
void AddSaverNodes(absl::Span<Node* const> saved, absl::Span<Node* const> initializers,
                   MetaGraphDef& meta_graph);

}  // namespace runnel::internal
