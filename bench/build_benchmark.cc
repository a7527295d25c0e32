// The time to build a chain of additions and to turn it into a GraphDef.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

#include "benchmark/benchmark.h"
#include "runnel/cc_api/runnel.h"

namespace runnel {
namespace {

// Sets `seconds`, unless building fails, and ends the process.
[[noreturn]] void BuildAndExit(int64_t nodes, double& seconds) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const Scope root = Scope::NewRootScope();
  Output sum = ops::Const(root, 0.0f);
  for (int64_t i = 0; i < nodes / 2; ++i) sum = ops::Add(root, sum, ops::Const(root, 1.0f));
  GraphDef graph;
  if (root.ToGraphDef(&graph).ok())
    seconds = std::chrono::duration<double>(Clock::now() - start).count();
  _exit(0);
}

// A program builds its graph once, on a fresh heap, so each iteration has a process of its own.
void Build(benchmark::State& state) {
  const int64_t nodes = state.range(0);
  auto* seconds = static_cast<double*>(
      mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (seconds == MAP_FAILED) return state.SkipWithError("mmap failed");
  for (auto _ : state) {
    *seconds = -1;
    if (fork() == 0) BuildAndExit(nodes, *seconds);
    wait(nullptr);
    if (*seconds < 0) {
      state.SkipWithError("building failed");
      break;
    }
    state.SetIterationTime(*seconds);
  }
  munmap(seconds, sizeof(double));
  state.counters["per_node"] =
      benchmark::Counter(static_cast<double>(nodes), benchmark::Counter::kIsIterationInvariantRate |
                                                         benchmark::Counter::kInvert);
}
BENCHMARK(Build)->Arg(100'000)->Arg(1'000'000)->UseManualTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace runnel

BENCHMARK_MAIN();
