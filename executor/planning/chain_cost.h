#pragma once

#include "runnel/executor/planning/chain_layout.h"

namespace runnel::internal {

// Chooses the layout's bands and parts. Returns the nanoseconds that the chain saves over its
// layers as separate steps, which may be none or fewer.
double TuneChain(ChainLayout& layout, int num_threads);

}  // namespace runnel::internal
