// How the exact sums of a layer in 8 bits become its results. A byte is a *code*, which stands for
// the number (code - zero) * scale. Every target rounds alike, so all give the same bits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace runnel::internal::simd {

// With no more terms than this, a sum of products of differences of bytes fits 32 bits.
inline constexpr size_t kMaxByteDepth = 32768;

// The type and the zero point of a tensor of codes.
struct ByteCoding {
  bool is_signed = true;
  int32_t zero = 0;
};

// The sum of two codes of different scales, as a code of a third:
//   round(clamp(own * own_scale + (other - other_coding.zero) * other_scale + offset, low, high))
struct ByteAddition {
  ByteCoding other_coding;
  float own_scale = 0;
  float other_scale = 0;
  float offset = 0;
  float low = 0;
  float high = 0;
};

// With sum(i, j) the sum over k of (a(i, k) - a's zero) * (b(k, j) - b's zero), a layer computes
//   y = sum(i, j) * scales[j] + biases[j].
// Its LayerOutput has no bias. If that output is of floats, they are activation(y + residual). If
// it is of bytes, its activation is a clamp to codes, and they are round(clamp(y)), to which
// `addition` adds the residual if there is one. Ties round to even.
struct Requantization {
  // The part that starts at the given column.
  Requantization From(size_t column) const {
    Requantization part = *this;
    part.column_sums += column;
    part.scales += column;
    if (biases != nullptr) part.biases += column;
    if (column_zeros != nullptr) part.column_zeros += column;
    return part;
  }

  ByteCoding a;
  const int32_t* column_sums = nullptr;  // Of b's codes, which are signed: see SumColumns.
  const float* scales = nullptr;
  const float* biases = nullptr;  // This and the other arrays may be null.
  ByteAddition addition;
  const int32_t* column_zeros = nullptr;  // b's zero points.

  // For an `a` that is quantised row by row, a `b` with no zero points, and an output of floats: a
  // further factor of each row's sums, and what is added to a.zero for each row.
  const float* row_scales = nullptr;
  const int32_t* row_zeros = nullptr;
};

}  // namespace runnel::internal::simd
