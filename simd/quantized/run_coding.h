// Quantising floats as a run goes, by the range that they turn out to have.
#pragma once

#include <cstddef>
#include <cstdint>

namespace runnel::internal::simd {

// The least and the greatest of zero and some floats.
struct FloatRange {
  static FloatRange Of(const float* values, size_t count);

  void Join(const FloatRange& other);

  float low = 0;
  float high = 0;
  bool is_finite = true;  // Or else the bounds mean nothing.
};

// An unsigned code stands for (code - zero) * scale, so zero is exact.
struct RunCoding {
  // Spreads the 256 codes over a range. If that is not finite, the scale is NaN.
  static RunCoding For(const FloatRange& range);

  // Gives each value the nearest code.
  void Quantize(const float* values, size_t count, uint8_t* codes) const;

  float scale;
  int32_t zero;
};

// Quantises each row of a dense matrix by its own range, and writes the row's scale and zero.
void QuantizeRows(const float* values, size_t rows, size_t columns, uint8_t* codes, float* scales,
                  int32_t* zeros);

// A rough time for measuring and quantising so many values in so many rows.
double QuantizingNanoseconds(size_t values, size_t rows);

}  // namespace runnel::internal::simd
