#include "runnel/simd/movement/positions.h"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/movement/positions.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace lanes;

struct Largest {
  template <typename V>
  static HWY_INLINE V Combine(V a, V b) {
    return Extreme<true>(a, b);
  }
};

// Taken as unsigned, a negative index is above every limit.
template <typename T>
bool Widen(const void* data, size_t count, int64_t limit, int64_t* positions) {
  using V = Vector<uint64_t>;
  const T* indices = static_cast<const T*>(data);
  V largest = V();
  size_t i = 0;
  for (; i + kCountOf<V> <= count; i += kCountOf<V>) {
    const auto x = Read<Vector<int64_t>>(indices + i);
    Write(x, positions + i);
    largest = Largest::Combine(largest, __builtin_bit_cast(V, x));
  }
  const auto bound = static_cast<uint64_t>(limit);
  bool all_below = i == 0 || FoldLanes<Largest>(largest) < bound;
  for (; i < count; ++i) {
    positions[i] = static_cast<int64_t>(indices[i]);
    all_below &= static_cast<uint64_t>(positions[i]) < bound;
  }
  return all_below;
}

template <size_t kOffset, typename V, size_t... kI>
HWY_INLINE V EveryOther(V low, V high, std::index_sequence<kI...>) {
  return __builtin_shufflevector(low, high, (2 * kI + kOffset)...);
}

template <typename T>
bool FlattenPairs(const void* data, size_t count, int64_t rows, int64_t columns,
                  int64_t* positions) {
  using V = Vector<uint64_t>;
  constexpr size_t kCount = kCountOf<V>;
  const T* pairs = static_cast<const T*>(data);
  const auto height = static_cast<uint64_t>(rows);
  const auto width = static_cast<uint64_t>(columns);
  V last_row = V(), last_column = V();
  size_t i = 0;
  for (; i + kCount <= count; i += kCount) {
    const auto low = __builtin_bit_cast(V, Read<Vector<int64_t>>(pairs + 2 * i));
    const auto high = __builtin_bit_cast(V, Read<Vector<int64_t>>(pairs + 2 * i + kCount));
    const V row = EveryOther<0>(low, high, std::make_index_sequence<kCount>());
    const V column = EveryOther<1>(low, high, std::make_index_sequence<kCount>());
    Write(row * width + column, reinterpret_cast<uint64_t*>(positions + i));
    last_row = Largest::Combine(last_row, row);
    last_column = Largest::Combine(last_column, column);
  }
  bool all_below =
      i == 0 || (FoldLanes<Largest>(last_row) < height && FoldLanes<Largest>(last_column) < width);
  for (; i < count; ++i) {
    const auto row = static_cast<uint64_t>(pairs[2 * i]);
    const auto column = static_cast<uint64_t>(pairs[2 * i + 1]);
    positions[i] = static_cast<int64_t>(row * width + column);
    all_below &= row < height && column < width;
  }
  return all_below;
}

template <typename Pick>
auto ForIndexType(Lane type, Pick pick) {
  if (type == kLaneOf<int16_t>) return pick.template operator()<int16_t>();
  if (type == kLaneOf<uint16_t>) return pick.template operator()<uint16_t>();
  if (type == kLaneOf<int32_t>) return pick.template operator()<int32_t>();
  return pick.template operator()<int64_t>();
}

WideningLoop PickWideningLoop(Lane type) {
  return ForIndexType(type, []<typename T>() { return &Widen<T>; });
}
PairLoop PickPairLoop(Lane type) {
  return ForIndexType(type, []<typename T>() { return &FlattenPairs<T>; });
}

template <typename Word>
size_t FlagAll(const void* data, size_t count, uint64_t wide_mask, uint64_t* flags) {
  const auto* words = static_cast<const Word*>(data);
  const auto mask = static_cast<Word>(wide_mask);
  size_t set = 0;
  for (; count > 0; words += 64, count -= 64) {
    uint64_t bits = 0;
    if (count < 64) {
      for (size_t i = 0; i < count; ++i) bits |= uint64_t{(Read<Word>(words + i) & mask) != 0} << i;
      *flags = bits;
      return set + std::popcount(bits);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < 64; i += kWide<Word>)
      bits |= TrueLanes((Read<Vector<Word>>(words + i) & mask) != 0) << i;
    *flags++ = bits;
    set += std::popcount(bits);
  }
  return set;
}

size_t FlagAny(const void* words, size_t word_bytes, size_t count, uint64_t mask, uint64_t* flags) {
  return ForWord(word_bytes, []<typename Word>() { return &FlagAll<Word>; })(words, count, mask,
                                                                             flags);
}

// For each byte, the positions of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> table = {};
  for (unsigned byte = 0; byte < 256; ++byte) {
    for (unsigned rest = byte, i = 0; rest != 0; rest &= rest - 1) {
      table[byte][i++] = static_cast<uint8_t>(std::countr_zero(rest));
    }
  }
  return table;
}();

void ListAll(const uint64_t* flags, size_t count, int64_t first, int64_t* positions) {
  using V = Vector<int64_t>;
  // With fewer bits set in a word, it is faster to take them singly.
  constexpr int kDense = 8;
  for (const int64_t* const end = positions + count; positions < end; first += 64) {
    uint64_t bits = *flags++;
    const int set = std::popcount(bits);
    if (set < kDense || end - positions < set + 8) {
      for (; bits != 0; bits &= bits - 1) *positions++ = first + std::countr_zero(bits);
      continue;
    }
    // Each byte writes eight positions, and the next overwrites those that do not count.
    V offset = Repeat<V>(first);
#pragma GCC unroll 8
    for (int byte = 0; byte < 8; ++byte, bits >>= 8, offset += 8) {
      const uint8_t* places = kSetBits[bits & 0xFF].data();
#pragma GCC unroll 4
      for (size_t i = 0; i < 8; i += kCountOf<V>)
        Write(Read<V>(places + i) + offset, positions + i);
      positions += std::popcount(bits & 0xFF);
    }
  }
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickWideningLoop);
HWY_EXPORT(PickPairLoop);
HWY_EXPORT(FlagAny);
HWY_EXPORT(ListAll);

WideningLoop WideningLoopFor(Lane type) { return HWY_DYNAMIC_DISPATCH(PickWideningLoop)(type); }

PairLoop PairLoopFor(Lane type) { return HWY_DYNAMIC_DISPATCH(PickPairLoop)(type); }

size_t FlagWords(const void* words, size_t word_bytes, size_t count, uint64_t mask,
                 uint64_t* flags) {
  return HWY_DYNAMIC_DISPATCH(FlagAny)(words, word_bytes, count, mask, flags);
}

void ListFlags(const uint64_t* flags, size_t count, int64_t first, int64_t* positions) {
  HWY_DYNAMIC_DISPATCH(ListAll)(flags, count, first, positions);
}

}  // namespace runnel::internal::simd
#endif
