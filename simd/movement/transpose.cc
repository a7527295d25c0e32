#include "runnel/simd/movement/transpose.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runnel/simd/cpu/lane.h"
#include "runnel/simd/movement/interleave.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/movement/transpose.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
HWY_NOINLINE void CopyOneByOne(const Plane& plane, const char* source, char* destination) {
  const Plane p = plane;
  for (int64_t row = 0; row < p.rows; ++row) {
    for (int64_t column = 0; column < p.columns; ++column) {
      std::memcpy(destination + row * p.destination_row_step + column * sizeof(T),
                  source + row * p.source_row_step + column * p.source_column_step, sizeof(T));
    }
  }
}

#if HWY_TARGET == HWY_SCALAR

template <typename T>
void Transpose(const Plane& p, const char* from, char* to) {
  CopyOneByOne<T>(p, from, to);
}
template <typename T>
void Reverse(const Plane& p, const char* from, char* to) {
  CopyOneByOne<T>(p, from, to);
}

#else

// Most shuffles work within each block of so many bytes.
constexpr int64_t kBlockBytes = 16;
template <typename T, int64_t kBlocks>
using Blocks = hn::CappedTag<T, kBlocks * kBlockBytes / sizeof(T)>;
template <typename D>
constexpr int64_t kLanesOf = hn::MaxLanes(D());

template <typename D>
HWY_INLINE hn::Vec<D> LoadAt(D d, const char* from) {
  return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(from));
}
template <typename D>
HWY_INLINE void StoreAt(hn::Vec<D> x, D d, char* to) {
  hn::StoreU(x, d, reinterpret_cast<hn::TFromD<D>*>(to));
}

// Each block comes from a place of its own, so the load unit does the shuffle across blocks.
template <typename D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const char* source, [[maybe_unused]] int64_t block_step) {
  constexpr int64_t kBlocks = kLanesOf<D> * sizeof(hn::TFromD<D>) / kBlockBytes;
  if constexpr (kBlocks == 1) {
    return LoadAt(d, source);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, LoadBlocks(half, source + kBlocks / 2 * block_step, block_step),
                       LoadBlocks(half, source, block_step));
  }
}

// Writes one vector to each of `rows` destination rows, at most as many as a block has elements.
template <typename D>
HWY_INLINE void TransposeTile(D d, const char* source, int64_t source_step, char* destination,
                              int64_t destination_step, int64_t rows) {
  constexpr int kSide = kBlockBytes / sizeof(hn::TFromD<D>);
  hn::Vec<D> v[kSide], mixed[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i, source += source_step) {
    v[i] = LoadBlocks(d, source, kSide * source_step);
  }
  // Each round of perfect shuffles moves one bit from the number of the vector to that of the lane.
  constexpr int kRounds = __builtin_ctz(kSide);
#pragma GCC unroll 4
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, v[i], v[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) v[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i, destination += destination_step) {
    if (i < 4 || i < rows) StoreAt(v[i], d, destination);
  }
}

// Needs a vector's worth of columns. The last tile each way overlaps the one before it. With fewer
// rows than a tile has, which must still be four, it reads a whole block at each column.
template <typename D>
HWY_NOINLINE void TransposeTiles(const Plane& plane, const char* source, char* destination) {
  const Plane p = plane;
  constexpr int64_t kBytes = sizeof(hn::TFromD<D>);
  constexpr int64_t kSide = kBlockBytes / kBytes;
  for (int64_t next_row = 0; next_row < p.rows; next_row += kSide) {
    const int64_t row = std::max<int64_t>(0, std::min(next_row, p.rows - kSide));
    for (int64_t next_column = 0; next_column < p.columns; next_column += kLanesOf<D>) {
      const int64_t column = std::min(next_column, p.columns - kLanesOf<D>);
      TransposeTile(D(), source + row * kBytes + column * p.source_column_step,
                    p.source_column_step,
                    destination + row * p.destination_row_step + column * kBytes,
                    p.destination_row_step, p.rows);
    }
  }
}

template <typename T>
HWY_INLINE void TransposeByTiles(const Plane& p, const char* source, char* destination) {
  if (p.columns < kLanesOf<Blocks<T, 2>>)
    return TransposeTiles<Blocks<T, 1>>(p, source, destination);
  // A tile of bytes with four blocks would read 64 rows at once, more than the prefetchers follow.
  using Widest = Blocks<T, sizeof(T) == 1 ? 2 : 4>;
  if (p.columns < kLanesOf<Widest>) return TransposeTiles<Blocks<T, 2>>(p, source, destination);
  TransposeTiles<Widest>(p, source, destination);
}

template <typename T>
void Transpose(const Plane& p, const char* source, char* destination) {
  constexpr int64_t kBytes = sizeof(T);
  constexpr int64_t kWhole = kLanesOf<hn::ScalableTag<T>>;
  if (p.columns >= kWhole && CanInterleave(p.rows, kBytes) &&
      p.source_column_step == p.rows * kBytes) {
    char* channels[kMaxInterleaved];
    for (int64_t i = 0; i < p.rows; ++i) channels[i] = destination + i * p.destination_row_step;
    return InterleavingLoopsFor(p.rows, kBytes).split(source, channels, p.columns);
  }
  if (p.rows >= kWhole && CanInterleave(p.columns, kBytes) &&
      p.destination_row_step == p.columns * kBytes) {
    const char* channels[kMaxInterleaved];
    for (int64_t i = 0; i < p.columns; ++i) channels[i] = source + i * p.source_column_step;
    return InterleavingLoopsFor(p.columns, kBytes).join(channels, destination, p.rows);
  }
  constexpr int64_t kSide = kLanesOf<Blocks<T, 1>>;
  if (std::min(p.rows, p.columns) >= kSide) return TransposeByTiles<T>(p, source, destination);
  // Where the pixels touch, a block that starts before the last few of them lies within the plane.
  constexpr int64_t kLast = 3;
  if (p.rows < 4 || p.columns < kSide + kLast || p.source_column_step != p.rows * kBytes) {
    return CopyOneByOne<T>(p, source, destination);
  }
  Plane part = p;
  part.columns -= kLast;
  TransposeByTiles<T>(part, source, destination);
  const int64_t done = std::exchange(part.columns, kLast);
  CopyOneByOne<T>(part, source + done * p.source_column_step, destination + done * kBytes);
}

// Writes the vector that starts `at` bytes into the row.
template <typename D>
HWY_INLINE void ReverseVector(D d, const char* source, char* destination, int64_t at) {
  constexpr int64_t kBytes = sizeof(hn::TFromD<D>);
  const auto x = LoadAt(d, source - at - (kLanesOf<D> - 1) * kBytes);
  if constexpr (kBytes == 1) {
    const hn::RepartitionToWide<D> pairs;
    const auto reversed = hn::Reverse(pairs, hn::BitCast(pairs, x));
    StoreAt(hn::ShiftLeft<8>(reversed) | hn::ShiftRight<8>(reversed), pairs, destination + at);
  } else {
    StoreAt(hn::Reverse(d, x), d, destination + at);
  }
}

// Needs rows of at least one vector. The last vector overlaps the one before it.
template <typename D>
HWY_INLINE void ReverseRows(D d, const Plane p, const char* source, char* destination) {
  constexpr int64_t kStep = kLanesOf<D> * sizeof(hn::TFromD<D>);
  const int64_t last = p.columns * p.run_bytes - kStep;
  for (int64_t row = 0; row < p.rows; ++row) {
    const char* from = source + row * p.source_row_step;
    char* to = destination + row * p.destination_row_step;
#pragma GCC unroll 2
    for (int64_t at = 0; at < last; at += kStep) ReverseVector(d, from, to, at);
    ReverseVector(d, from, to, last);
  }
}

// For rows that touch each other and are shorter than a vector of D: one shuffle reverses all the
// rows that the vector holds, and the next store overwrites its other lanes. Leaves the last rows,
// and returns how many it did.
template <typename D>
HWY_INLINE int64_t ReverseManyAtOnce(D d, const Plane p, const char* source, char* destination) {
  using Lane = hn::TFromD<D>;
  constexpr int64_t kLaneBytes = sizeof(Lane);
  const int64_t row_bytes = p.columns * p.run_bytes;
  const int64_t at_once = kLanesOf<D> * kLaneBytes / row_bytes;
  Lane order[kLanesOf<D>] = {};
  for (int64_t row = 0, lane = 0; row < at_once; ++row) {
    for (int64_t column = p.columns - 1; column >= 0; --column) {
      const int64_t first = (row * row_bytes + column * p.run_bytes) / kLaneBytes;
      for (int64_t i = 0; i < p.run_bytes / kLaneBytes; ++i)
        order[lane++] = static_cast<Lane>(first + i);
    }
  }
  const auto lanes = hn::LoadU(d, order);
  source -= row_bytes - p.run_bytes;
  int64_t row = 0;
  for (; row + at_once < p.rows; row += at_once) {
    const auto x = LoadAt(d, source + row * row_bytes);
    if constexpr (kLaneBytes == 1) {
      StoreAt(hn::TableLookupBytes(x, lanes), d, destination + row * row_bytes);
    } else {
      StoreAt(hn::TableLookupLanes(x, hn::IndicesFromVec(d, lanes)), d,
              destination + row * row_bytes);
    }
  }
  return row;
}

template <typename T>
void Reverse(const Plane& plane, const char* source, char* destination) {
  // Only lanes of four bytes can be shuffled across blocks on every target.
  using Shuffled = std::conditional_t<sizeof(T) < 4, Blocks<uint8_t, 1>, hn::ScalableTag<uint32_t>>;
  // Fewer rows do not pay for working out the shuffle.
  constexpr int64_t kManyRows = 32;
  Plane p = plane;
  const int64_t row_bytes = p.columns * p.run_bytes;
  if (p.rows >= kManyRows && p.source_row_step == row_bytes &&
      p.destination_row_step == row_bytes &&
      row_bytes < kLanesOf<Shuffled> * int64_t{sizeof(hn::TFromD<Shuffled>)}) {
    const int64_t done = ReverseManyAtOnce(Shuffled(), p, source, destination);
    p.rows -= done;
    source += done * row_bytes;
    destination += done * row_bytes;
  }
  if (p.columns >= kLanesOf<Blocks<T, 2>>)
    return ReverseRows(Blocks<T, 2>(), p, source, destination);
  if (p.columns >= kLanesOf<Blocks<T, 1>>)
    return ReverseRows(Blocks<T, 1>(), p, source, destination);
  CopyOneByOne<T>(p, source, destination);
}

#endif

PlaneLoop PickTranspose(int64_t bytes) {
  if (bytes == 16) return &CopyOneByOne<std::array<uint64_t, 2>>;
  return ForWord(bytes, []<typename T>() { return &Transpose<T>; });
}
PlaneLoop PickReverse(int64_t bytes) {
  return ForWord(bytes, []<typename T>() { return &Reverse<T>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickTranspose);
HWY_EXPORT(PickReverse);

PlaneLoop TransposeLoop(int64_t bytes) { return HWY_DYNAMIC_DISPATCH(PickTranspose)(bytes); }
PlaneLoop ReverseLoop(int64_t bytes) { return HWY_DYNAMIC_DISPATCH(PickReverse)(bytes); }

}  // namespace runnel::internal::simd
#endif
