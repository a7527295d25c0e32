// How fast one core of a current CPU is. Every estimate of time starts from these, and decides only
// how work is divided and which algorithm runs. They are constants, not measured, so that a graph
// gets the same plan, and the same bits, on every run.
#pragma once

namespace runnel::internal::simd {

// Two fused multiply-adds of eight lanes in each cycle, at about 3 GHz.
inline constexpr double kFlopsPerNanosecond = 90;
// An element-wise loop also loads and stores for each operation.
inline constexpr double kElementwiseFlopsPerNanosecond = 20;
// Reading or writing the second-level cache.
inline constexpr double kBytesPerNanosecond = 40;

}  // namespace runnel::internal::simd
