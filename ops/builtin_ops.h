#pragma once

#include <memory>

#include "runnel/graph/graph.h"

namespace runnel {

// The built-in ops, and those that the program has added.
OpRegistry& GlobalOpRegistry();

// An empty graph over those ops, whose shape inference evaluates small constants.
std::unique_ptr<Graph> NewGraph();

}  // namespace runnel
