// All that the executor uses of oneTBB.
#pragma once

#include <memory>

#include "runnel/executor/threads/workers.h"

namespace runnel::internal {

// The most threads that a run may have: the limit of the program's tbb::global_control. If it has
// none, that is the number of CPUs that oneTBB saw first, or `cpus` if that is more.
int AllowedThreads(int cpus);

// Whether oneTBB can give the caller a run of so many threads, on the right CPUs. It reads the
// process's affinity only once, and its threads do not come back after a fork.
bool TbbCanServe(int num_threads);

// With an arena of their own, in which `max_callers` may be at once.
std::unique_ptr<Workers> MakeTbbWorkers(int num_threads, int max_callers);

// `arena` is a tbb::task_arena.
int ArenaSize(void* arena);
std::unique_ptr<Workers> BorrowTbbWorkers(void* arena, int num_threads);

}  // namespace runnel::internal
