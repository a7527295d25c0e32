#pragma once

#include <memory>

#include "runnel/executor/threads/workers.h"

namespace runnel::internal {

// Threads of the pool's own, for where oneTBB's cannot serve. `num_threads` includes the caller.
// They run on the CPUs of the thread that starts them.
std::unique_ptr<Workers> MakePlainWorkers(int num_threads);

}  // namespace runnel::internal
