#pragma once

#include "runnel/graph/graph.h"
#include "runnel/graph/inference/shape_context.h"

namespace runnel::internal {

// Checks that the outputs' types are supported, and runs the op's shape function, which may throw.
absl::Status RunShapeFunction(const OpSchema& schema, ShapeContext& context);

// Sets the shapes of a checked node's outputs. The message does not name the node.
absl::Status InferShapes(Node& node, NodeEvaluator evaluator);

}  // namespace runnel::internal
