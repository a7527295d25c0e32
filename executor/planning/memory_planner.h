#pragma once

#include "runnel/executor/planning/partition.h"
#include "runnel/executor/planning/step_graph.h"

namespace runnel::internal {

// Gives each arena storage its offset, and each step the slots that it may release. A block is
// used again only by a step that `partition` orders after all its users. Returns the arena's size.
size_t PlanMemory(StepGraph& step_graph, const Partition& partition);

}  // namespace runnel::internal
