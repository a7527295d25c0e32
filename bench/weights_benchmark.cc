// The memory that a session holds for 50 million weights, and the time of a call.

#include <benchmark/benchmark.h>

#include <cstring>

#include "bench/resident_memory.h"
#include "runnel/cc_api/runnel.h"

namespace runnel {
namespace {

constexpr int kLayers = 12;
constexpr int kWidth = 2048;

Tensor Zeros(DataType type, int64_t rows) {
  Tensor tensor(type, {rows, kWidth});
  std::memset(tensor.data(), 0, tensor.TotalBytes());
  return tensor;
}

// With `batch_varies`, each call has a batch size that no call has had before.
void Weights(benchmark::State& state, DataType type) {
  const bool in_variables = state.range(0), batch_varies = state.range(1);
  ResetPeakMemory();
  const Scope root = Scope::NewRootScope();
  ClientSession session(root);
  int64_t batch = 4;
  const Output x =
      ops::Placeholder(root, type, ops::Placeholder::Shape({batch_varies ? -1 : batch, kWidth}));
  Output y = x;
  absl::Status status;
  for (int i = 0; i < kLayers; ++i) {
    if (!in_variables) {
      y = ops::MatMul(root, y, Zeros(type, kWidth));
      continue;
    }
    const Output handle = ops::VarHandleOp(root, type, {kWidth, kWidth});
    const Output value = ops::Placeholder(root, type);
    const ops::AssignVariableOp assign(root, handle, value);
    status.Update(session.Run({{value, Zeros(type, kWidth)}}, {}, {assign}, nullptr));
    y = ops::MatMul(root, y, ops::ReadVariableOp(root, handle, type));
  }
  std::vector<Tensor> results;
  status.Update(session.Run({{x, Zeros(type, batch)}}, {y}, &results));
  for (auto _ : state) {
    status.Update(session.Run({{x, Zeros(type, batch += batch_varies)}}, {y}, &results));
  }
  if (!status.ok()) return state.SkipWithError(status.ToString().c_str());
  state.counters["steady_MB"] = Megabytes("VmRSS:");
  state.counters["peak_MB"] = Megabytes("VmHWM:");
}

void Situations(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"variables", "batch_varies"})->ArgsProduct({{0, 1}, {0, 1}});
  benchmark->Iterations(6)->UseRealTime()->Unit(benchmark::kMillisecond);
}
BENCHMARK_CAPTURE(Weights, float, DT_FLOAT)->Apply(Situations);
BENCHMARK_CAPTURE(Weights, half, DT_HALF)->Apply(Situations);

}  // namespace
}  // namespace runnel

BENCHMARK_MAIN();
