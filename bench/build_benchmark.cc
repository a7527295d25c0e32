// The time to build a chain of additions and to turn it into a GraphDef.

#include <malloc.h>

#include <chrono>

#include "benchmark/benchmark.h"
#include "runnel/cc_api/runnel.h"

namespace runnel {
namespace {

void Build(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  const int64_t nodes = state.range(0);
  for (auto _ : state) {
    // A program builds its graph once, in memory that it has not touched yet.
    malloc_trim(0);
    const Clock::time_point start = Clock::now();
    const Scope root = Scope::NewRootScope();
    Output sum = ops::Const(root, 0.0f);
    for (int64_t i = 0; i < nodes / 2; ++i) sum = ops::Add(root, sum, ops::Const(root, 1.0f));
    GraphDef graph;
    const absl::Status status = root.ToGraphDef(&graph);
    state.SetIterationTime(std::chrono::duration<double>(Clock::now() - start).count());
    if (!status.ok()) state.SkipWithError(status.ToString().c_str());
  }
  state.counters["per_node"] =
      benchmark::Counter(static_cast<double>(nodes), benchmark::Counter::kIsIterationInvariantRate |
                                                         benchmark::Counter::kInvert);
}
BENCHMARK(Build)->Arg(100'000)->Arg(1'000'000)->UseManualTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace runnel

BENCHMARK_MAIN();
