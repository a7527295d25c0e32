// What a server meets: lengths that change, long sequences, large and new weights, and idle time.
// Each benchmark reports its figures as counters.

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <numeric>
#include <random>
#include <thread>

#include "bench/resident_memory.h"
#include "runnel/cc_api/runnel.h"

namespace runnel {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kHeads = 4;
constexpr int kDepth = 64;
constexpr int kWidth = kHeads * kDepth;

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

Tensor Random(const TensorShape& shape, float bound = 0.1f) {
  static std::minstd_rand engine;
  Tensor tensor(DT_FLOAT, shape);
  for (float& value : tensor.flat<float>())
    value = std::uniform_real_distribution(-bound, bound)(engine);
  return tensor;
}

double SecondsFor(const Callable& call, const Tensor& feed, int calls = 1) {
  std::vector<Tensor> outputs;
  const auto start = Clock::now();
  for (int i = 0; i < calls; ++i) Require(call.Run({feed}, &outputs));
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Output Rows(const Scope& s, int64_t width) {
  return ops::Placeholder(s, DT_FLOAT, ops::Placeholder::Shape({-1, width}));
}

Output Dense(const Scope& s, const Output& x, int64_t from, int64_t to) {
  return ops::BiasAdd(s, ops::MatMul(s, x, Random({from, to})), Random({to}));
}

Output Normalized(const Scope& s, const Output& x) {
  const auto mean = [&](const Output& y) { return ops::Mean(s, y, -1, ops::Mean::KeepDims(true)); };
  const Output deviation = ops::Sub(s, x, mean(x));
  const Output factor = ops::Rsqrt(s, ops::Add(s, mean(ops::Square(s, deviation)), 1e-5f));
  return ops::Add(s, ops::Mul(s, ops::Mul(s, deviation, factor), Random({kWidth})),
                  Random({kWidth}));
}

Output SelfAttention(const Scope& s, const Output& x, bool is_causal) {
  const auto heads = [&] {
    const Output split = ops::Reshape(s, Dense(s, x, kWidth, kWidth), {-1, kHeads, kDepth});
    return ops::Transpose(s, split, {1, 0, 2});
  };
  Output scores = ops::BatchMatMulV2(s, heads(), heads(), ops::BatchMatMulV2::AdjY(true));
  scores = ops::Mul(s, scores, 0.125f);
  if (is_causal) {
    const Output positions = ops::Range(s, 0, ops::Gather(s, ops::Shape(s, x), 0), 1);
    const Output is_past = ops::GreaterEqual(s, ops::ExpandDims(s, positions, 1), positions);
    scores = ops::SelectV2(s, is_past, scores, -1e9f);
  }
  const Output mixed = ops::BatchMatMulV2(s, ops::Softmax(s, scores), heads());
  return Dense(s, ops::Reshape(s, ops::Transpose(s, mixed, {1, 0, 2}), {-1, kWidth}), kWidth,
               kWidth);
}

// An encoder of four layers is fed each length from 1 to 512, in a shuffled order, and then again
// in another. In the first round, each length needs a plan.
void Lengths(benchmark::State& state) {
  const Scope s = Scope::NewRootScope();
  const Output x = Rows(s, kWidth);
  Output y = x;
  for (int layer = 0; layer < 4; ++layer) {
    y = Normalized(s, ops::Add(s, y, SelfAttention(s, y, false)));
    const Output wide = ops::Relu(s, Dense(s, y, kWidth, 4 * kWidth));
    y = Normalized(s, ops::Add(s, y, Dense(s, wide, 4 * kWidth, kWidth)));
  }
  const Callable call = ClientSession(s).Prepare({x}, {y}).value();
  const Tensor all = Random({513, kWidth});
  SecondsFor(call, all);
  std::vector<int64_t> lengths(512);
  std::iota(lengths.begin(), lengths.end(), 1);
  std::mt19937 random(1);
  // The time of each length's first call in a round, over that of a second call right after it.
  const auto round = [&] {
    std::shuffle(lengths.begin(), lengths.end(), random);
    double first = 0, warm = 0;
    for (const int64_t length : lengths) {
      const Tensor tokens =
          Tensor::Wrap(DT_FLOAT, {length, kWidth}, all.data(), all.TotalBytes()).value();
      first += SecondsFor(call, tokens);
      warm += SecondsFor(call, tokens);
    }
    return first / warm;
  };
  const double before = Megabytes("VmRSS:");
  for (auto _ : state) {
    state.counters["new_over_warm"] = round();
    state.counters["seen_over_warm"] = round();
  }
  state.counters["gained_MB"] = Megabytes("VmRSS:") - before;
}

void LongAttention(benchmark::State& state) {
  ResetPeakMemory();
  const Scope s = Scope::NewRootScope();
  const Output x = Rows(s, kWidth);
  const Callable call = ClientSession(s).Prepare({x}, {SelfAttention(s, x, true)}).value();
  for (auto _ : state) SecondsFor(call, Random({16384, kWidth}));
  state.counters["peak_MB"] = Megabytes("VmHWM:");
}

// Square layers whose weights are variables.
struct DenseStack {
  DenseStack(int layers, int64_t width) : x(Rows(scope, width)), y(x) {
    for (int i = 0; i < layers; ++i) {
      const Output weights = ops::RandomUniform(scope, {width, width}, DT_FLOAT);
      y = ops::Tanh(scope, ops::MatMul(scope, y, ResourceVariable(scope, weights)));
    }
    initialize = InitializeVariables(scope);
    Assign();
  }
  void Assign() const { Require(session.Run({}, {}, {initialize}, nullptr)); }

  Scope scope = Scope::NewRootScope();
  ClientSession session{scope};
  Output x, y;
  Operation initialize;
};

// Loads a SavedModel, and calls it with two batch sizes.
void LargeModel(benchmark::State& state) {
  constexpr int kLayers = 24, kSide = 2048;
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("runnel_benchmark_" + std::to_string(getpid()));
  {
    const DenseStack stack(kLayers, kSide);
    Require(ExportSavedModel(stack.session, folder,
                             {{.inputs = {{"x", stack.x}}, .outputs = {{"y", stack.y}}}}));
  }
  ResetPeakMemory();
  for (auto _ : state) {
    const Model model = LoadModel(folder).value();
    for (const int64_t rows : {1, 32}) SecondsFor(model.Prepare().value(), Random({rows, kSide}));
  }
  std::filesystem::remove_all(folder);
  state.counters["peak_over_weights"] = Megabytes("VmHWM:") / (4e-6 * kLayers * kSide * kSide);
}

// The weights are replaced ten times, with a thousand calls after each.
void NewWeights(benchmark::State& state) {
  const DenseStack stack(4, 256);
  const Callable call = stack.session.Prepare({stack.x}, {stack.y}).value();
  const Tensor rows = Random({8, 256});
  const auto best = [&] {
    double seconds = INFINITY;
    for (int i = 0; i < 50; ++i) seconds = std::min(seconds, SecondsFor(call, rows, 20));
    return seconds;
  };
  const double before = best();
  double after = 0;
  for (auto _ : state) {
    for (int i = 0; i < 10; ++i) stack.Assign(), after = best();
  }
  state.counters["after_over_before"] = after / before;
}

// A thousand calls a second of a graph that takes some 30 microseconds, with the default threads.
void SparseCalls(benchmark::State& state) {
  const DenseStack stack(3, 256);
  const Callable call = stack.session.Prepare({stack.x}, {stack.y}).value();
  const Tensor rows = Random({16, 256});
  SecondsFor(call, rows);
  const std::clock_t used = std::clock();
  const auto start = Clock::now();
  for (auto _ : state) {
    for (int i = 1; i <= 1000; ++i) {
      SecondsFor(call, rows);
      std::this_thread::sleep_until(start + std::chrono::milliseconds(i));
    }
  }
  state.counters["share_of_a_core"] = static_cast<double>(std::clock() - used) / CLOCKS_PER_SEC;
}

void Once(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);
}
BENCHMARK(Lengths)->Apply(Once);
BENCHMARK(LongAttention)->Apply(Once);
BENCHMARK(LargeModel)->Apply(Once);
BENCHMARK(NewWeights)->Apply(Once);
BENCHMARK(SparseCalls)->Apply(Once);

}  // namespace
}  // namespace runnel

BENCHMARK_MAIN();
