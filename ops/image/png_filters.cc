#include "runnel/ops/image/png_filters.h"

#include <algorithm>
#include <cstring>

namespace runnel::internal {
namespace {

enum PngFilter { kNone, kLeft, kAbove, kAverage, kPaeth };

// Whichever of the three is nearest to left + above - corner, with ties in that order. Put as two
// comparisons, it compiles to a short chain with no branch, which noise would mispredict.
inline int Paeth(int left, int above, int corner) {
  const int threshold = 3 * corner - above - left;
  const int low = std::min(left, above), high = std::max(left, above);
  const int unless_high = high <= threshold ? low : corner;
  return threshold <= low ? high : unless_high;
}

// Each pixel waits for the one before, so vectors would not help. Its channels overlap instead.
template <PngFilter kFilter, size_t kPixelBytes>
void UndoAlongRow(const uint8_t* __restrict stored, const uint8_t* __restrict above, size_t count,
                  uint8_t* __restrict row) {
  int left[kPixelBytes] = {}, corner[kPixelBytes] = {};
  for (size_t x = 0; x < count; x += kPixelBytes) {
#pragma GCC unroll 8
    for (size_t k = 0; k < kPixelBytes; ++k) {
      const int up = above[x + k];
      const int prediction = kFilter == kLeft      ? left[k]
                             : kFilter == kAverage ? (left[k] + up) >> 1
                                                   : Paeth(left[k], up, corner[k]);
      left[k] = row[x + k] = static_cast<uint8_t>(stored[x + k] + prediction);
      corner[k] = up;
    }
  }
}

template <PngFilter kFilter>
constexpr decltype(&UndoAlongRow<kLeft, 1>) kLoops[] = {UndoAlongRow<kFilter, 1>,
                                                        UndoAlongRow<kFilter, 2>,
                                                        UndoAlongRow<kFilter, 3>,
                                                        UndoAlongRow<kFilter, 4>,
                                                        nullptr,
                                                        UndoAlongRow<kFilter, 6>,
                                                        nullptr,
                                                        UndoAlongRow<kFilter, 8>};

void AddAbove(const uint8_t* __restrict stored, const uint8_t* __restrict above, size_t count,
              uint8_t* __restrict row) {
  constexpr size_t kBlock = 16;  // A loop of a fixed length is vectorised.
  size_t x = 0;
  for (; x + kBlock <= count; x += kBlock) {
    for (size_t k = 0; k < kBlock; ++k) row[x + k] = stored[x + k] + above[x + k];
  }
  for (; x < count; ++x) row[x] = stored[x] + above[x];
}

}  // namespace

bool UndoPngFilter(int filter, size_t pixel_bytes, const uint8_t* stored, const uint8_t* above,
                   size_t count, uint8_t* row) {
  if (filter == kNone) std::memcpy(row, stored, count);
  if (filter == kAbove) AddAbove(stored, above, count, row);
  if (filter == kLeft) kLoops<kLeft>[pixel_bytes - 1](stored, above, count, row);
  if (filter == kAverage) kLoops<kAverage>[pixel_bytes - 1](stored, above, count, row);
  if (filter == kPaeth) kLoops<kPaeth>[pixel_bytes - 1](stored, above, count, row);
  return filter <= kPaeth;
}

}  // namespace runnel::internal
