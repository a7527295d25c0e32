// Two common reasons for which a published graph cannot run as it is, and what to do about them.
#pragma once

#include <string>

#include "runnel/graph/graph.h"

namespace runnel::internal {

// The types that a node gives if it takes the next element from a tf.data iterator or a queue.
// Runnel has neither, but those tensors can be fed. Empty for other nodes.
DataTypeVector PipelineOutputTypes(const Node& node);

// Tells which tensors to feed in place of such nodes among `nodes`. Empty if there are none.
std::string PipelineAdvice(absl::Span<const Node* const> nodes);

// An error if the node needs a variable, and is given the constant that freezing made of one.
absl::Status CheckIsNotBadlyFrozen(const Node& node);

}  // namespace runnel::internal
