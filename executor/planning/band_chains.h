// Large images do not fit the second-level cache, so each layer would write its result to memory
// for the next to read back. A *chain* is several layers that run as one step instead: a band of
// lines goes through all of them before the next band starts. The results have the same bits.
#pragma once

#include "runnel/executor/planning/step_graph.h"

namespace runnel::internal {

// Joins consecutive steps into chains, where a cost model says that it pays.
void JoinBandChains(StepGraph& step_graph, int num_threads);

}  // namespace runnel::internal
