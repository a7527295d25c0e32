// The microkernels on bfloat16.
//
// A lane takes two steps of the depth at once. Where there are too few columns to fill a vector,
// each gets kPairs lanes, which take further steps and are added up at the end.
#pragma once

#include "runnel/simd/bfloat16/loop_prelude.h"

namespace runnel::internal::simd::bfloat16 {

template <typename Lanes, size_t kPairs, size_t kRows, size_t kVectors>
class Tile {
 public:
  // Computes `count` tiles from `row` downwards, and prefetches from `ahead` on.
  static HWY_NOINLINE void Multiply(const Strip& strip, size_t row, size_t count, uintptr_t& ahead,
                                    size_t ahead_step) {
    const Mask mask = Lanes::First(kVectors == 1 ? strip.columns : kLanes);
    for (; count > 0; --count, row += kRows) {
      Prefetch(strip, row);
      Sums sums;
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        const Floats start = kPairs == 1 ? Bias(strip, v, mask) : Lanes::Splat(0);
        RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) sums[r][v] = start;
      }
      Sum(strip, row, ahead, ahead_step, sums);
      // Has the addresses of C worked out afresh, rather than kept on the stack through the loop.
      asm volatile("" ::: "memory");
      Finish(strip, row, mask, sums);
    }
  }

 private:
  using Floats = typename Lanes::Floats;
  using Mask = typename Lanes::Mask;
  using Sums = Floats[kRows][kVectors];
  static constexpr size_t kStep = 2 * kPairs;

  static HWY_INLINE size_t Column(const Strip& strip, size_t vector) {
    return vector > 0 && vector + 1 == kVectors ? strip.last_vector : vector * kLanes;
  }

  static HWY_INLINE Floats Bias(const Strip& strip, size_t vector, Mask mask) {
    if (strip.bias == nullptr) return Lanes::Splat(0);
    return Lanes::Read(static_cast<const float*>(strip.bias) + Column(strip, vector), mask);
  }

  template <typename T, bool kToWrite>
  static HWY_INLINE void PrefetchRows(const void* data, size_t stride, size_t row) {
    const char* first = static_cast<const char*>(data) + row * stride * sizeof(T);
    for (size_t r = 0; r < kRows; ++r, first += stride * sizeof(T)) {
      RUNNEL_UNROLLED for (size_t i = 0; i < (kVectors - 1) * kLanes * sizeof(T) + 1;
                           i += kCacheLine) {
        kToWrite ? PrefetchToWrite(first + i) : PrefetchAhead(first, i);
      }
    }
  }

  // Asks for the lines that Finish will touch. With one or two vectors they follow each other
  // closely enough for the hardware.
  static HWY_INLINE void Prefetch(const Strip& strip, size_t row) {
    if constexpr (kVectors > 2 && kRows > 2) {
      strip.c_is_bfloat16 ? PrefetchRows<uint16_t, true>(strip.c, strip.c_stride, row)
                          : PrefetchRows<float, true>(strip.c, strip.c_stride, row);
      if (strip.addend == nullptr || strip.addend == strip.c) return;
      strip.addend_is_bfloat16
          ? PrefetchRows<uint16_t, false>(strip.addend, strip.addend_stride, row)
          : PrefetchRows<float, false>(strip.addend, strip.addend_stride, row);
    }
  }

  // A step that is not whole takes `count` numbers.
  template <bool kWhole>
  static HWY_INLINE void Step(const uint16_t* const (&a)[kRows], size_t k, size_t count,
                              const uint16_t* weights, Sums& sums) {
    typename Lanes::Pairs b[kVectors];
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      b[v] = Lanes::ReadPairs(weights + v * 2 * kLanes);
    }
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      const auto x = kWhole ? Lanes::template Repeat<kPairs>(a[r] + k)
                            : Lanes::template RepeatFirst<kPairs>(a[r] + k, count);
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) Lanes::Dot(x, b[v], sums[r][v]);
    }
  }

  static HWY_INLINE void Sum(const Strip& strip, size_t row, uintptr_t& ahead, size_t ahead_step,
                             Sums& sums) {
    constexpr size_t kWidth = kVectors * 2 * kLanes;
    const auto* weights = static_cast<const uint16_t*>(strip.panel);
    const size_t whole = strip.run / kStep * kStep, rest = strip.run % kStep;
    uintptr_t address = ahead;
    const void* const* runs = strip.runs + row;
    for (size_t tap = strip.taps; tap > 0; --tap, runs += strip.rows) {
      const uint16_t* a[kRows];
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        a[r] = static_cast<const uint16_t*>(runs[r]);
      }
      for (size_t k = 0; k != whole; k += kStep, weights += kWidth) {
        // Tiles one vector wide have no load to spare.
        if constexpr (kVectors > 1) {
          __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
          address += ahead_step;
        }
        Step<true>(a, k, kStep, weights, sums);
      }
      // What follows a run may be a NaN, which the panel's zeros would not cancel.
      if (rest == 0) continue;
      Step<false>(a, whole, rest, weights, sums);
      weights += kWidth;
    }
    ahead = address;
  }

  template <typename T>
  static HWY_INLINE void AddRows(const Strip& strip, size_t row, Mask mask, Sums& sums) {
    const T* addend = static_cast<const T*>(strip.addend) + row * strip.addend_stride;
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        const T* const from = addend + r * strip.addend_stride + Column(strip, v);
        sums[r][v] = Lanes::Add(sums[r][v], Lanes::Read(from, mask));
      }
    }
  }

  template <typename T>
  static HWY_INLINE void WriteRows(const Strip& strip, size_t row, Mask mask, const Sums& sums) {
    const size_t stride = strip.c_stride, last = Column(strip, kVectors - 1);
    T* const c = static_cast<T*>(strip.c) + row * stride;
    // Two vectors that lie side by side are rounded together.
    if constexpr (sizeof(T) == 2 && kVectors % 2 == 0) {
      if (last == (kVectors - 1) * kLanes) {
        RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
          RUNNEL_UNROLLED for (size_t v = 1; v < kVectors; v += 2) {
            Lanes::WriteTwo(sums[r][v - 1], sums[r][v], c + r * stride + (v - 1) * kLanes);
          }
        }
        return;
      }
    }
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        Lanes::Write(sums[r][v], c + r * stride + (v + 1 == kVectors ? last : v * kLanes), mask);
      }
    }
  }

  // Every addend is read before anything is stored, since `c` may be the addend and the last vector
  // may overlap its neighbour.
  static HWY_INLINE void Finish(const Strip& strip, size_t row, Mask mask, Sums& sums) {
    if constexpr (kPairs > 1) {
      const Floats bias = Bias(strip, 0, mask);
      RUNNEL_UNROLLED for (auto& sum_row : sums) {
        sum_row[0] = Lanes::Add(Lanes::template Fold<kPairs>(sum_row[0]), bias);
      }
    }
    if (strip.addend != nullptr && strip.addend_is_bfloat16) {
      AddRows<uint16_t>(strip, row, mask, sums);
    } else if (strip.addend != nullptr) {
      AddRows<float>(strip, row, mask, sums);
    }
    if (strip.min != -Activation::kInfinity) {
      const Floats low = Lanes::Splat(static_cast<float>(strip.min));
      RUNNEL_UNROLLED for (auto& sum_row : sums) {
        RUNNEL_UNROLLED for (Floats& sum : sum_row) sum = Lanes::AtLeast(sum, low);
      }
    }
    if (strip.max != Activation::kInfinity) {
      const Floats high = Lanes::Splat(static_cast<float>(strip.max));
      RUNNEL_UNROLLED for (auto& sum_row : sums) {
        RUNNEL_UNROLLED for (Floats& sum : sum_row) sum = Lanes::AtMost(sum, high);
      }
    }
    if (strip.c_is_bfloat16) return WriteRows<uint16_t>(strip, row, mask, sums);
    WriteRows<float>(strip, row, mask, sums);
  }
};

// Each height costs code, so there are tiles for the two greatest, and for one and two rows.
template <typename Lanes, size_t kPairs, size_t kVectors>
void MultiplyStrip(const Strip& strip) {
  constexpr size_t kHigh = Lanes::kTileRows[kVectors - 1];
  constexpr size_t kLower = kHigh > 6 ? kHigh / 2 : kHigh - 1;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(strip.panel);
  size_t step = 0;
  const size_t tiles = CeilDiv(strip.rows, kHigh);
  if (strip.upcoming != nullptr) {
    const size_t passes = std::max<size_t>(1, tiles * strip.taps * (strip.run / 2));
    ahead = reinterpret_cast<uintptr_t>(strip.upcoming);
    step = std::min(kCacheLine, strip.upcoming_bytes / passes + 1);
  }
  // A low tile leaves the multipliers idle, so 32 rows are 6 + 6 + 5 + 5 + 5 + 5.
  const size_t missing = tiles * kHigh - strip.rows;
  const size_t high =
      kLower + 1 == kHigh && missing <= tiles ? tiles - missing : strip.rows / kHigh;
  size_t row = high * kHigh;
  if (high > 0) Tile<Lanes, kPairs, kHigh, kVectors>::Multiply(strip, 0, high, ahead, step);
  if (const size_t count = (strip.rows - row) / kLower; count > 0) {
    Tile<Lanes, kPairs, kLower, kVectors>::Multiply(strip, row, count, ahead, step);
    row += count * kLower;
  }
  if (const size_t count = (strip.rows - row) / 2; count > 0) {
    Tile<Lanes, kPairs, 2, kVectors>::Multiply(strip, row, count, ahead, step);
    row += count * 2;
  }
  if (row < strip.rows) Tile<Lanes, kPairs, 1, kVectors>::Multiply(strip, row, 1, ahead, step);
}

}  // namespace runnel::internal::simd::bfloat16
