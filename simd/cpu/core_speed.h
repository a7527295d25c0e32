// How fast one core is. Every estimate of time starts from here, and decides only how work is
// divided and which algorithm runs. The figures follow from the best SIMD target that the CPU has,
// and are not measured, so that a graph gets the same plan, and the same bits, on every run.
#pragma once

namespace runnel::internal::simd {

struct CoreSpeed {
  double flops_per_nanosecond;  // Of float products.
  // An element-wise loop also loads and stores for each operation.
  double elementwise_flops_per_nanosecond;
  double bytes_per_nanosecond;  // Reading or writing the second-level cache.
  double cache_bytes;           // The size of that cache.
};

const CoreSpeed& Core();

}  // namespace runnel::internal::simd
