// Turning blocks of random words into numbers, word for word as TensorFlow does. A block gives four
// numbers of 32 bits or two of 64. Every array must reach to a multiple of kBlockGranule blocks.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "runnel/simd/random/philox.h"

namespace runnel::internal::simd {

// In [0, 1). The lowest bits of the words become the fraction of a number in [1, 2).
void UniformFloats(const uint32_t* words, size_t blocks, int fraction_bits, float* to);
void UniformDoubles(const uint32_t* words, size_t blocks, double* to);
inline double UniformDouble(uint32_t high, uint32_t low) {
  return std::bit_cast<double>(Philox::Join(low, 0x3ff00000 | (high & 0xfffff))) - 1;
}

// low + x % size, where x is one word or two. A `size` of 0 stands for all of the type.
void UniformIntegers(const uint32_t* words, size_t blocks, uint32_t low, uint32_t size,
                     uint32_t* to);
void UniformIntegers(const uint32_t* words, size_t blocks, uint64_t low, uint64_t size,
                     uint64_t* to);

// The Box-Muller transform: each pair (u, v) of uniform numbers gives the normal numbers
// r sin(2 pi v) and r cos(2 pi v), where r = sqrt(-2 log(max(u, kLeastUniform))). The error is
// at most 5 epsilon times r.
inline constexpr double kLeastUniform = 1e-7;
void BoxMuller(const float* uniform, size_t blocks, float* to);
void BoxMuller(const double* uniform, size_t blocks, double* to);

}  // namespace runnel::internal::simd
