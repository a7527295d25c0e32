// What the benchmarks of arithmetic kernels share.
#pragma once

#include <random>

#include "benchmark/benchmark.h"
#include "runnel/simd/cpu/aligned_floats.h"

namespace runnel::internal::simd {

// Multiplying zeros draws less power, which lets the clock run faster than it does on real data.
inline AlignedFloats RandomFloats(size_t count) {
  AlignedFloats values(count);
  std::minstd_rand engine;
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (size_t i = 0; i < count; ++i) values.data()[i] = uniform(engine);
  return values;
}

// Shows the rate as "FLOP=90G/s", given the multiply-adds of one iteration.
inline void ReportFlopRate(benchmark::State& state, double multiply_adds) {
  state.counters["FLOP"] = {2 * multiply_adds, benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace runnel::internal::simd
