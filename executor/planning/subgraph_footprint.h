#pragma once

#include "runnel/base/footprint.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// Adds the subgraph's nodes and constants, with those of its bodies.
void AddSubgraph(const Subgraph& subgraph, Footprint& footprint);
// Adds the constants of a region's bodies, which all the plans of its node share.
void AddBodies(const Node& node, Footprint& footprint);
// The constants of `subgraph` that `graph`, from which it was extracted, holds too.
Footprint WeightsFrom(const Graph& graph, const Subgraph& subgraph);

}  // namespace runnel::internal
