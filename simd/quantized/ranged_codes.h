// The inner loops of TensorFlow's ops on codes that come with a range, such as QuantizedAdd.
// Integers wrap, and all targets give the same bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/convolution/pool.h"
#include "runnel/simd/quantized/grids.h"

namespace runnel::internal::simd {

// y = clamp(((x * scale >> 32) + offset) >> 16, 0, 255), where nothing overflows, and x is first
// rounded to the 24 bits of a float.
void NarrowCodes(int64_t scale, int64_t offset, const int32_t* x, size_t count, uint8_t* y);

// y = min(max(x, low), high), for codes of 1 byte without a sign, or of 4 bytes with one.
void ClampCodes(size_t bytes, int32_t low, int32_t high, const void* x, size_t count, void* y);

// Bytes that stand for code * factor + shift. If it `repeats`, the first serves for all.
struct CodeOperand {
  const uint8_t* codes;
  bool repeats;
  int32_t factor;
  int32_t shift;
};
void CombineCodes(bool multiplies, const CodeOperand& a, const CodeOperand& b, size_t count,
                  int32_t* y);

// y = encode(decode(x)) + addends. Of `decode` it reads the scale and the offset, and of `encode`
// the scale and the base. Halves round away from zero, and the codes must fit 32 bits.
void WidenAndAdd(const Grid<float>& decode, const Grid<float>& encode, bool is_signed,
                 const void* x, const int32_t* addends, size_t count, int32_t* y);

// As AveragePool, with quotients rounded towards zero. The first entry of `taps` is 1, and the
// divisor is at most kMaxAveragedCodes.
inline constexpr size_t kMaxAveragedCodes = 1 << 16;
void AverageCodes(const PoolRun& run, bool is_signed, const void* x, void* y);

// Of a column of bytes.
struct ColumnTotals {
  int64_t sum = 0;
  int64_t squares = 0;
  int32_t least = 255;
  int32_t greatest = 0;
};
// Adds up to kMaxTotalledRows rows, which are `stride` apart, to the totals of each column.
inline constexpr size_t kMaxTotalledRows = 1 << 15;
void TotalColumns(const uint8_t* x, size_t rows, size_t columns, size_t stride,
                  ColumnTotals* totals);

}  // namespace runnel::internal::simd
