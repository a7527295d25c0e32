#include "runnel/simd/movement/transpose.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/movement/transpose.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kBytes = sizeof(float);

HWY_INLINE const float* Words(const char* bytes) { return reinterpret_cast<const float*>(bytes); }
HWY_INLINE float* Words(char* bytes) { return reinterpret_cast<float*>(bytes); }

HWY_NOINLINE void CopyOneByOne(const Plane& plane, const char* source, char* destination) {
  const Plane p = plane;
  for (int64_t row = 0; row < p.rows; ++row) {
    for (int64_t column = 0; column < p.columns; ++column) {
      std::memcpy(destination + row * p.destination_row_step + column * kBytes,
                  source + row * p.source_row_step + column * p.source_column_step, kBytes);
    }
  }
}

#if HWY_TARGET == HWY_SCALAR

void Transpose(const Plane& p, const char* from, char* to) { CopyOneByOne(p, from, to); }
void Reverse(const Plane& p, const char* from, char* to) { CopyOneByOne(p, from, to); }

#else

// Shuffles across more than two 128-bit blocks cost more than the wider stores save.
using Wide = hn::CappedTag<float, 8>;
using Narrow = hn::CappedTag<float, 4>;
constexpr int64_t kWide = hn::MaxLanes(Wide());
constexpr int64_t kNarrow = hn::MaxLanes(Narrow());

// Four elements in each 128-bit block: the load unit does the shuffle across blocks.
template <typename D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const char* source, [[maybe_unused]] int64_t block_step) {
  if constexpr (hn::MaxLanes(D()) == kNarrow) {
    return hn::LoadU(d, Words(source));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, hn::LoadU(half, Words(source + block_step)),
                       hn::LoadU(half, Words(source)));
  }
}

// Writes one vector to each of four destination rows.
template <typename D>
HWY_INLINE void TransposeTile(D d, const char* source, int64_t source_step, char* destination,
                              int64_t destination_step) {
  const auto v0 = LoadBlocks(d, source, 4 * source_step);
  const auto v1 = LoadBlocks(d, source + source_step, 4 * source_step);
  const auto v2 = LoadBlocks(d, source + 2 * source_step, 4 * source_step);
  const auto v3 = LoadBlocks(d, source + 3 * source_step, 4 * source_step);
  const auto low02 = hn::InterleaveLower(d, v0, v2);
  const auto low13 = hn::InterleaveLower(d, v1, v3);
  const auto high02 = hn::InterleaveUpper(d, v0, v2);
  const auto high13 = hn::InterleaveUpper(d, v1, v3);
  hn::StoreU(hn::InterleaveLower(d, low02, low13), d, Words(destination));
  hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, Words(destination + destination_step));
  hn::StoreU(hn::InterleaveLower(d, high02, high13), d, Words(destination + 2 * destination_step));
  hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, Words(destination + 3 * destination_step));
}

// Needs at least one whole tile. The last tile each way overlaps the one before it.
template <typename D>
HWY_INLINE void TransposeTiles(D d, const Plane p, const char* source, char* destination) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  for (int64_t next_row = 0; next_row < p.rows; next_row += 4) {
    const int64_t row = std::min(next_row, p.rows - 4);
    for (int64_t next_column = 0; next_column < p.columns; next_column += kLanes) {
      const int64_t column = std::min(next_column, p.columns - kLanes);
      TransposeTile(d, source + row * kBytes + column * p.source_column_step, p.source_column_step,
                    destination + row * p.destination_row_step + column * kBytes,
                    p.destination_row_step);
    }
  }
}

// Pixels of two or three channels, to one row for each channel.
void Deinterleave(const Plane p, const char* source, char* destination) {
  const Wide d;
  for (int64_t next = 0; next < p.columns; next += kWide) {
    const int64_t column = std::min(next, p.columns - kWide);
    const float* pixels = Words(source + column * p.source_column_step);
    char* first = destination + column * kBytes;
    hn::Vec<Wide> v0, v1, v2;
    if (p.rows == 2) {
      hn::LoadInterleaved2(d, pixels, v0, v1);
    } else {
      hn::LoadInterleaved3(d, pixels, v0, v1, v2);
      hn::StoreU(v2, d, Words(first + 2 * p.destination_row_step));
    }
    hn::StoreU(v0, d, Words(first));
    hn::StoreU(v1, d, Words(first + p.destination_row_step));
  }
}

// The inverse of Deinterleave.
void Interleave(const Plane p, const char* source, char* destination) {
  const Wide d;
  for (int64_t next = 0; next < p.rows; next += kWide) {
    const int64_t row = std::min(next, p.rows - kWide);
    const char* first = source + row * kBytes;
    float* pixels = Words(destination + row * p.destination_row_step);
    const auto v0 = hn::LoadU(d, Words(first));
    const auto v1 = hn::LoadU(d, Words(first + p.source_column_step));
    if (p.columns == 2) {
      hn::StoreInterleaved2(v0, v1, d, pixels);
    } else {
      const auto v2 = hn::LoadU(d, Words(first + 2 * p.source_column_step));
      hn::StoreInterleaved3(v0, v1, v2, d, pixels);
    }
  }
}

void Transpose(const Plane& p, const char* source, char* destination) {
  if (p.rows >= 4 && p.columns >= kWide) return TransposeTiles(Wide(), p, source, destination);
  if (p.rows >= 4 && p.columns >= kNarrow) return TransposeTiles(Narrow(), p, source, destination);
  if (p.rows >= 2 && p.columns >= kWide && p.source_column_step == p.rows * kBytes) {
    return Deinterleave(p, source, destination);
  }
  if (p.columns >= 2 && p.rows >= kWide && p.destination_row_step == p.columns * kBytes) {
    return Interleave(p, source, destination);
  }
  CopyOneByOne(p, source, destination);
}

// Writes the vector that starts `at` bytes into the row.
template <typename D>
HWY_INLINE void ReverseVector(D d, const char* source, char* destination, int64_t at) {
  constexpr int64_t kBack = (hn::MaxLanes(D()) - 1) * kBytes;
  hn::StoreU(hn::Reverse(d, hn::LoadU(d, Words(source - at - kBack))), d, Words(destination + at));
}

// Needs rows of at least one vector. The last vector overlaps the one before it.
template <typename D>
HWY_INLINE void ReverseRows(D d, const Plane& p, const char* source, char* destination) {
  constexpr int64_t kStep = hn::MaxLanes(D()) * kBytes;
  const int64_t last = p.columns * kBytes - kStep;
  for (int64_t rows = p.rows;;) {
    int64_t at = 0;
    for (; at + 3 * kStep < last; at += 4 * kStep) {
      ReverseVector(d, source, destination, at);
      ReverseVector(d, source, destination, at + kStep);
      ReverseVector(d, source, destination, at + 2 * kStep);
      ReverseVector(d, source, destination, at + 3 * kStep);
    }
    for (; at < last; at += kStep) ReverseVector(d, source, destination, at);
    ReverseVector(d, source, destination, last);
    if (--rows == 0) return;
    source += p.source_row_step;
    destination += p.destination_row_step;
  }
}

void Reverse(const Plane& p, const char* source, char* destination) {
  if (p.rows == 0) return;
  if (p.columns >= kWide) return ReverseRows(Wide(), p, source, destination);
  if (p.columns >= kNarrow) return ReverseRows(Narrow(), p, source, destination);
  CopyOneByOne(p, source, destination);
}

#endif

PlaneLoop PickTranspose() { return &Transpose; }
PlaneLoop PickReverse() { return &Reverse; }

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickTranspose);
HWY_EXPORT(PickReverse);

PlaneLoop TransposeLoop() { return HWY_DYNAMIC_DISPATCH(PickTranspose)(); }
PlaneLoop ReverseLoop() { return HWY_DYNAMIC_DISPATCH(PickReverse)(); }

}  // namespace runnel::internal::simd
#endif
