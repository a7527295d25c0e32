// Finding the values of small tensors before a run, on demand, for shape functions.
#pragma once

#include "runnel/graph/graph.h"
#include "runnel/graph/node_spec.h"

namespace runnel::internal {

// The port of `output`, with its knowledge settled. Each node is examined at most once.
const Port& InferValue(const Endpoint& output, NodeEvaluator evaluator);

// The elements of an int32 or int64 port with a full or partial value; kUnknownValue if unknown.
Dims KnownInts(const Port& port);
// The inverse. Does nothing unless `values` fit the port's type and shape.
void SetKnownInts(absl::Span<const int64_t> values, Port& port);

}  // namespace runnel::internal
