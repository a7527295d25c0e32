// What the executor itself costs: a call, a node, a task, planning, and changing shapes.

#include <benchmark/benchmark.h>

#include <numeric>
#include <random>

#include "runnel/cc_api/runnel.h"

namespace runnel {
namespace {

Tensor Filled(const TensorShape& shape, float value) {
  Tensor tensor(DT_FLOAT, shape);
  tensor.flat<float>().setConstant(value);
  return tensor;
}

// A graph from one fed matrix to one result.
class TimedGraph {
 public:
  template <typename Build>
  TimedGraph(const PartialShape& shape, Build build)
      : x_(ops::Placeholder(root_, DT_FLOAT, ops::Placeholder::Shape(shape))),
        y_(build(root_, x_)) {}

  Callable Prepare(const SessionOptions& options) const {
    return ClientSession(root_, options).Prepare({x_}, {y_}).value();
  }

 private:
  Scope root_ = Scope::NewRootScope();
  Output x_;
  Output y_;
};

Output Dense(const Scope& scope, const Output& x, int64_t from, int64_t to) {
  const Output product = ops::MatMul(scope, x, Filled({from, to}, 1.0f / from));
  return ops::Relu(scope, ops::BiasAdd(scope, product, Filled({to}, 0.1f)));
}

// Nodes that no rewrite can remove or join.
auto Chain(int64_t nodes) {
  return [nodes](const Scope& scope, const Output& x) {
    const Output axis = ops::Const(scope, {1});
    Output y = x;
    for (int64_t i = 0; i < nodes / 2; ++i)
      y = ops::Maximum(scope, ops::Reverse(scope, y, axis), x);
    return y;
  };
}

Output Classifier(const Scope& scope, const Output& x) {
  return ops::Softmax(scope,
                      Dense(scope, Dense(scope, Dense(scope, x, 784, 256), 256, 256), 256, 10));
}

void TimeCalls(benchmark::State& state, const Callable& callable,
               const std::vector<Tensor>& feeds) {
  std::vector<Tensor> outputs;
  size_t next = 0;
  for (auto _ : state) {
    const absl::Status status = callable.Run({&feeds[next], 1}, &outputs);
    if (!status.ok()) return state.SkipWithError(status.ToString().c_str());
    if (++next == feeds.size()) next = 0;
  }
}

void Call(benchmark::State& state) {
  const TimedGraph model({1, 8},
                         [](const Scope& scope, const Output& x) { return ops::Relu(scope, x); });
  TimeCalls(state, model.Prepare({}), {Filled({1, 8}, 1)});
}
BENCHMARK(Call);

// Items are nodes.
void Nodes(benchmark::State& state) {
  constexpr int kNodes = 1000;
  TimeCalls(state, TimedGraph({1, 8}, Chain(kNodes)).Prepare({}), {Filled({1, 8}, 1)});
  state.SetItemsProcessed(state.iterations() * kNodes);
}
BENCHMARK(Nodes);

// Sixteen independent chains of about 20 microseconds, on so many threads.
void Tasks(benchmark::State& state) {
  const TimedGraph model({32, 64}, [](const Scope& scope, const Output& x) {
    OutputList towers(16, x);
    for (Output& top : towers) {
      for (int i = 0; i < 8; ++i) top = Dense(scope, top, 64, 64);
    }
    return ops::AddN(scope, towers);
  });
  TimeCalls(state, model.Prepare({.num_threads = static_cast<int>(state.range(0))}),
            {Filled({32, 64}, 1)});
}
BENCHMARK(Tasks)->Arg(1)->Arg(2)->UseRealTime();

// Rewriting and planning so many nodes.
void Planning(benchmark::State& state) {
  const TimedGraph model({1, 8}, Chain(state.range(0)));
  for (auto _ : state) benchmark::DoNotOptimize(model.Prepare({}));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(Planning)->RangeMultiplier(10)->Range(1000, 1000000)->Unit(benchmark::kMillisecond);

// Each iteration makes one call with every batch size from 1 to the first argument, in a shuffled
// order. With a second argument of 0 each size has a graph of fixed shapes to itself, and is timed
// once its threads are awake; with 1, a single graph takes them all.
void BatchSizes(benchmark::State& state) {
  std::vector<int64_t> sizes(state.range(0));
  std::iota(sizes.begin(), sizes.end(), 1);
  std::shuffle(sizes.begin(), sizes.end(), std::mt19937(1));
  const bool varies = state.range(1);
  const Callable any_size = TimedGraph({-1, 784}, Classifier).Prepare({});
  const Tensor rows = Filled({state.range(0), 784}, 1);
  std::vector<Tensor> outputs;
  for (auto _ : state) {
    std::chrono::duration<double> elapsed{};
    for (const int64_t size : sizes) {
      const Tensor x = Tensor::Wrap(DT_FLOAT, {size, 784}, rows.data(), rows.TotalBytes()).value();
      const Callable callable = varies ? any_size : TimedGraph(x.shape(), Classifier).Prepare({});
      absl::Status status = varies ? absl::OkStatus() : callable.Run({x}, &outputs);
      const auto awake = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
      while (!varies && std::chrono::steady_clock::now() < awake)
        status.Update(callable.Run({x}, &outputs));
      const auto start = std::chrono::steady_clock::now();
      status.Update(callable.Run({x}, &outputs));
      elapsed += std::chrono::steady_clock::now() - start;
      if (!status.ok()) return state.SkipWithError(status.ToString().c_str());
    }
    state.SetIterationTime(elapsed.count());
  }
}
BENCHMARK(BatchSizes)
    ->ArgsProduct({{64, 1200}, {0, 1}})
    ->UseManualTime()
    ->Iterations(3)
    ->Unit(benchmark::kMillisecond);

// Several callers on one single-threaded session. Items are calls, by all of them together.
void Callers(benchmark::State& state) {
  static const Callable callable = TimedGraph({-1, 784}, Classifier).Prepare({.num_threads = 1});
  TimeCalls(state, callable, {Filled({8, 784}, 1)});
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(Callers)->Threads(1)->Threads(2)->UseRealTime();

}  // namespace
}  // namespace runnel

BENCHMARK_MAIN();
