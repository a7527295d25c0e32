// Element-wise functions and fused formulas on one core. The argument is the number of floats.

#include <vector>

#include "benchmark/benchmark.h"
#include "runnel/simd/elementwise/compiled_formula.h"

namespace runnel::internal::simd {
namespace {

using enum Opcode;

// Runs a formula of `runs` full inputs, followed by `scalars`.
void Time(benchmark::State& state, const std::vector<Instruction>& formula, int runs,
          const std::vector<float>& scalars = {}) {
  const size_t count = state.range(0);
  std::vector<std::vector<float>> values(runs, std::vector<float>(count));
  std::vector<const void*> inputs;
  for (int k = 0; k < runs; ++k) {
    for (size_t i = 0; i < count; ++i) values[k][i] = 0.1f + 0.03f * ((i + 37 * k) % 101);
    inputs.push_back(values[k].data());
  }
  for (const float& scalar : scalars) inputs.push_back(&scalar);
  const CompiledFormula compiled(formula, inputs.size(), ~uint32_t{0} << runs);
  std::vector<float> output(count);
  for (auto _ : state) {
    compiled.Run(inputs.data(), output.data(), count);
    benchmark::DoNotOptimize(output.data());
  }
  state.SetItemsProcessed(state.iterations() * count);
}

void Unary(benchmark::State& state, Opcode opcode) { Time(state, {{{opcode}, 0}}, 1); }
BENCHMARK_CAPTURE(Unary, exp, kExp)->Arg(2048);
BENCHMARK_CAPTURE(Unary, log, kLog)->Arg(2048);
BENCHMARK_CAPTURE(Unary, tanh, kTanh)->Arg(2048);
BENCHMARK_CAPTURE(Unary, sigmoid, kSigmoid)->Arg(2048);
BENCHMARK_CAPTURE(Unary, erf, kErf)->Arg(2048);
BENCHMARK_CAPTURE(Unary, gelu, kGelu)->Arg(2048);
BENCHMARK_CAPTURE(Unary, sin, kSin)->Arg(2048);

void Add(benchmark::State& state) { Time(state, {{{kAdd}, 0, 1}}, 2); }
BENCHMARK(Add)->Arg(8)->Arg(10)->Arg(256)->Arg(2048)->Arg(1 << 20);

// max(a * b, c) + d
void ShortFormula(benchmark::State& state) {
  Time(state, {{{kMul}, 0, 1}, {{kMaximum}, 4, 2}, {{kAdd}, 5, 3}}, 4);
}
BENCHMARK(ShortFormula)->Arg(16)->Arg(256);

// exp(-0.5 d) (x - y) / d + tanh(0.7 x + 0.1) max(y, 0), where d = sqrt(x x + y y + 1)
void LongFormula(benchmark::State& state) {
  const std::vector<Instruction> formula = {
      {{kMul}, 0, 0},   {{kMul}, 1, 1},     {{kAdd}, 7, 8},   {{kAdd}, 9, 2},
      {{kSqrt}, 10},    {{kMul}, 3, 11},    {{kExp}, 12},     {{kSub}, 0, 1},
      {{kMul}, 13, 14}, {{kDiv}, 15, 11},   {{kMul}, 0, 4},   {{kAdd}, 17, 5},
      {{kTanh}, 18},    {{kMaximum}, 1, 6}, {{kMul}, 19, 20}, {{kAdd}, 16, 21}};
  Time(state, formula, 2, {1, -0.5f, 0.7f, 0.1f, 0});
}
BENCHMARK(LongFormula)->Arg(2048)->Arg(1'000'000);

}  // namespace
}  // namespace runnel::internal::simd

BENCHMARK_MAIN();
