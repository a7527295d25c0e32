#pragma once

#include "runnel/executor/draft.h"
#include "runnel/executor/partition.h"

namespace runnel::internal {

// Gives each arena storage its offset, and each step the slots that it may release. A region is
// used again only by a step that `partition` orders after all its users. Returns the arena's size.
size_t PlanMemory(Draft& draft, const Partition& partition);

}  // namespace runnel::internal
