// What the benchmarks of arithmetic kernels share.
#pragma once

#include <random>

#include "benchmark/benchmark.h"
#include "runnel/simd/cpu/aligned_array.h"
#include "runnel/simd/gemm/element.h"

namespace runnel::internal::simd {

// Multiplying zeros draws less power, which lets the clock run faster than it does on real data.
inline AlignedArray RandomArray(Element element, size_t count) {
  AlignedArray values(count, SizeOf(element));
  std::minstd_rand engine;
  std::uniform_real_distribution<float> uniform(-1, 1);
  ForElement(element, [&]<typename T>() {
    for (size_t i = 0; i < count; ++i) {
      values.data<T>()[i] =
          IsFloating(element) ? static_cast<T>(uniform(engine)) : static_cast<T>(engine());
    }
  });
  return values;
}

// Shows the rate as "FLOP=90G/s", given the multiply-adds of one iteration.
inline void ReportFlopRate(benchmark::State& state, double multiply_adds) {
  state.counters["FLOP"] = {2 * multiply_adds, benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace runnel::internal::simd
