#pragma once

#include <cstddef>
#include <cstdint>

// Conversions between floats and the bits of the two 16-bit formats. Narrowing rounds to nearest,
// with ties to even, and keeps infinities, NaN, signed zeros and subnormals.

namespace runnel::internal::simd {

void HalfToFloat(const uint16_t* input, float* output, size_t count);
void FloatToHalf(const float* input, uint16_t* output, size_t count);

void Bfloat16ToFloat(const uint16_t* input, float* output, size_t count);
void FloatToBfloat16(const float* input, uint16_t* output, size_t count);

}  // namespace runnel::internal::simd
