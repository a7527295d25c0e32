// The microkernels that multiply and add lanes of one type.

#if defined(RUNNEL_SIMD_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_TILES_INL_H_
#undef RUNNEL_SIMD_TILES_INL_H_
#else
#define RUNNEL_SIMD_TILES_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/prefetch.h"
#include "runnel/simd/gemm/tile_family.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::tiles {

namespace hn = hwy::HWY_NAMESPACE;
template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr size_t kLanes = hn::MaxLanes(Tag<T>());

// kRows[v - 1] is the height of the tile that is v vectors wide.
template <typename T>
struct Shapes {
#if HWY_TARGET == HWY_AVX3
  // 6 x 4 vectors fill 24 of the 32 registers, and 10 loads feed 24 multiply-adds.
  static constexpr size_t kPanelVectors = 4;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {8, 6, 6, 6, 5};
#elif HWY_TARGET == HWY_AVX2
  // 6 x 2 vectors fill 12 of the 16 registers, leaving two for weights and two for broadcasts.
  static constexpr size_t kPanelVectors = 2;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {8, 6, 4};
#elif HWY_TARGET == HWY_NEON
  // 5 x 4 vectors read a cache line of weights a step. NEON cannot broadcast as part of a
  // multiply-add from memory, so 9 of the 32 registers hold operands.
  static constexpr size_t kPanelVectors = 4;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {8, 8, 6, 5, 4};
#else
  // Twelve sums, three weights and a broadcast fit the 16 registers that any 64-bit CPU has. The
  // widest tile does not, but a lower one would make the order of a sum depend on the split.
  static constexpr size_t kPanelVectors = 3;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {4, 4, 4, 4};
#endif
};

// An integer addition takes one cycle, so few sums keep the multipliers busy, and the products need
// registers of their own.
template <std::integral T>
struct Shapes<T> {
  static constexpr size_t kPanelVectors = HWY_TARGET == HWY_AVX3 ? 3 : 2;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {4, 4, HWY_TARGET == HWY_AVX3 ? 4 : 3,
                                                            4};
};

// Steps along the depth in one pass of the inner loop, which also prefetches one cache line.
inline constexpr size_t kUnroll = HWY_TARGET == HWY_SCALAR ? 1 : 4;
inline constexpr size_t kCacheLine = 64;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// An address that only ever goes to a prefetch, so it may run past its object.
struct Prefetcher {
  uintptr_t address;
  size_t step;
};

template <size_t kBytes, int kLocality = 3>
HWY_INLINE void PrefetchLines(uintptr_t address) {
  RUNNEL_UNROLLED for (size_t i = 0; i < kBytes; i += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + i), 0, kLocality);
  }
}

template <typename T, size_t kRows, size_t kVectors>
HWY_INLINE void Step(const T* const (&a)[kRows], size_t k, const T* weights, size_t last_vector,
                     Vector<T> (&sums)[kRows][kVectors]) {
  Vector<T> b[kVectors];
  RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
    b[v] = hn::LoadU(Tag<T>(), weights + (v + 1 == kVectors ? last_vector : v * kLanes<T>));
  }
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    const Vector<T> x = hn::Set(Tag<T>(), a[r][k]);
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) { Accumulate(x, b[v], sums[r][v]); }
  }
}

template <typename T, size_t kRows>
HWY_INLINE void FindRuns(const Strip& strip, size_t tap, size_t row, const T* (&a)[kRows]) {
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    a[r] = static_cast<const T*>(strip.runs[tap * strip.rows + row + r]);
  }
}

template <typename T, size_t kSets, size_t kRows, size_t kVectors>
HWY_INLINE void SumPacked(const Strip& strip, size_t row, Prefetcher& ahead,
                          Vector<T> (&sums)[kSets][kRows][kVectors]) {
  constexpr size_t kWidth = kVectors * kLanes<T>, kLast = kWidth - kLanes<T>;
  const T* weights = static_cast<const T*>(strip.panel);
  uintptr_t address = ahead.address;
  const size_t run = strip.run;
  const size_t unrolled = run / kUnroll * kUnroll;
  for (size_t tap = 0; tap < strip.taps; ++tap) {
    const T* a[kRows];
    FindRuns(strip, tap, row, a);
    size_t k = 0;
    for (; k != unrolled; k += kUnroll, weights += kUnroll * kWidth, address += ahead.step) {
      if constexpr (kRows <= 2) {
        // One or two rows use up weights as fast as the L3 cache delivers them, which it does a
        // tenth faster when it is asked a kilobyte ahead.
        PrefetchLines<kUnroll * kWidth * sizeof(T)>(reinterpret_cast<uintptr_t>(weights) + 1024);
      } else {
        PrefetchLines<1, 2>(address);
      }
      RUNNEL_UNROLLED for (size_t u = 0; u < kUnroll; ++u) {
        Step(a, k + u, weights + u * kWidth, kLast, sums[u % kSets]);
      }
    }
    for (; k != run; ++k, weights += kWidth) Step(a, k, weights, kLast, sums[0]);
  }
  ahead.address = address;
}

// The hardware does not prefetch along strides as long as a matrix is wide. Eight steps ahead cover
// the latency of the L3 cache, and fit the ways of the L1 cache even if the stride is a power of
// two.
inline constexpr size_t kStepsAhead = 8;

template <typename T, size_t kRows, size_t kVectors>
HWY_INLINE void SumStrided(const Strip& strip, size_t row, Vector<T> (&sums)[kRows][kVectors]) {
  const T* const panel = static_cast<const T*>(strip.panel);
  const size_t run_step = strip.run_step, stride = strip.panel_stride, end = strip.run * run_step;
  const size_t last_vector = kVectors == 1 ? 0 : strip.panel_last_vector;
  size_t at = 0;
  for (size_t tap = 0; tap < strip.taps; ++tap) {
    const T* a[kRows];
    FindRuns(strip, tap, row, a);
    // The first tile of a strip brings in the panel, and the later ones only their own rows of A.
    const uintptr_t ahead =
        row == 0 ? reinterpret_cast<uintptr_t>(panel) + kStepsAhead * stride * sizeof(T)
                 : reinterpret_cast<uintptr_t>(a[kRows - 1]) + kStepsAhead * run_step * sizeof(T);
    for (size_t k = 0; k != end; k += run_step, at += stride) {
      if (row == 0) {
        PrefetchLines<kVectors * sizeof(Vector<T>)>(ahead + at * sizeof(T));
      } else {
        PrefetchLines<1>(ahead + k * sizeof(T));
      }
      Step(a, k, panel + at, last_vector, sums);
    }
  }
}

template <typename T, size_t kVectors>
HWY_INLINE size_t ColumnOf(const Strip& strip, size_t vector) {
  return vector + 1 == kVectors ? strip.last_vector : vector * kLanes<T>;
}

// Every addend is read before anything is stored, since `c` may be the addend and the last vector
// may overlap its neighbour.
template <typename T, size_t kRows, size_t kVectors>
HWY_INLINE void Finish(const Strip& strip, size_t row, Vector<T> (&sums)[kRows][kVectors]) {
  const Tag<T> d;
  size_t columns[kVectors];
  RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
    columns[v] = ColumnOf<T, kVectors>(strip, v);
  }
  if (strip.addend != nullptr) {
    const T* addend = static_cast<const T*>(strip.addend) + row * strip.addend_stride;
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        const Vector<T> x = hn::LoadU(d, addend + r * strip.addend_stride + columns[v]);
        sums[r][v] = hn::Add(sums[r][v], x);
      }
    }
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (strip.min != -kInfinity) {
      const Vector<T> low = hn::Set(d, static_cast<T>(strip.min));
      RUNNEL_UNROLLED for (auto& sum_row : sums) {
        RUNNEL_UNROLLED for (Vector<T>& sum : sum_row) sum = AtLeast(sum, low);
      }
    }
    if (strip.max != kInfinity) {
      const Vector<T> high = hn::Set(d, static_cast<T>(strip.max));
      RUNNEL_UNROLLED for (auto& sum_row : sums) {
        RUNNEL_UNROLLED for (Vector<T>& sum : sum_row) sum = AtMost(sum, high);
      }
    }
  }
  const size_t stride = strip.c_stride;
  T* c = static_cast<T*>(strip.c) + row * stride;
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[r][v], d, c + r * stride + columns[v]);
    }
  }
}

// Asks for the lines that Finish will touch, which then arrive while the sums are formed.
template <size_t kRows, size_t kWidth, bool kToWrite, typename T>
HWY_INLINE void PrefetchRows(const T* first, size_t stride, size_t column = 0) {
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    RUNNEL_UNROLLED for (size_t i = 0; i < kWidth; i += kCacheLine / sizeof(T)) {
      const auto* const line = reinterpret_cast<const void*>(
          reinterpret_cast<uintptr_t>(first + r * stride) + (column + i) * sizeof(T));
      kToWrite ? PrefetchToWrite(line) : __builtin_prefetch(line);
    }
  }
}

// Computes `count` tiles from `row` downwards. Inlined into its caller, it would spill registers.
template <typename T, size_t kRows, size_t kVectors, bool kStrided>
HWY_NOINLINE void MultiplyTiles(const Strip& strip, size_t row, size_t count, Prefetcher& ahead) {
  // Two pipes with a latency of four need eight independent sums, so tiles of one or two rows keep
  // several sets. Higher ones all add in one order, and give the same bits however rows are cut.
  constexpr size_t kSets = kRows > 2 || kStrided ? 1 : std::min<size_t>(kUnroll, 4 / kRows);
  constexpr size_t kWidth = kVectors * kLanes<T>;
  const Tag<T> d;
  for (; count > 0; --count, row += kRows) {
    const T* const c = static_cast<const T*>(strip.c) + row * strip.c_stride;
    PrefetchRows<kRows, kWidth, true>(c, strip.c_stride);
    if constexpr (!kStrided) {
      // A line that a distant core has takes longer than a tile to come.
      if (kRows > 2 && strip.goes_on) PrefetchRows<kRows, kWidth, true>(c, strip.c_stride, kWidth);
      if (strip.addend != nullptr && strip.addend != strip.c) {
        PrefetchRows<kRows, kWidth, false>(
            static_cast<const T*>(strip.addend) + row * strip.addend_stride, strip.addend_stride);
      }
    }
    Vector<T> sums[kSets][kRows][kVectors];
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      const T* const biases = static_cast<const T*>(strip.bias);
      const Vector<T> bias =
          biases == nullptr ? hn::Zero(d) : hn::LoadU(d, biases + ColumnOf<T, kVectors>(strip, v));
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        RUNNEL_UNROLLED for (size_t s = 0; s < kSets; ++s) {
          sums[s][r][v] = s == 0 ? bias : hn::Zero(d);
        }
      }
    }

    if constexpr (kStrided) {
      SumStrided<T>(strip, row, sums[0]);
    } else {
      SumPacked<T>(strip, row, ahead, sums);
    }
    // Has the addresses of C worked out afresh, rather than kept on the stack through the loop.
    asm volatile("" ::: "memory");

    RUNNEL_UNROLLED for (size_t s = 1; s < kSets; ++s) {
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
          sums[0][r][v] = hn::Add(sums[0][r][v], sums[s][r][v]);
        }
      }
    }
    Finish<T>(strip, row, sums[0]);
  }
}

template <typename T, size_t kVectors, bool kStrided, size_t... kLess>
constexpr auto TilesByHeight(std::index_sequence<kLess...>) {
  return std::array{&MultiplyTiles<T, kLess + 1, kVectors, kStrided>...};
}

// A low tile leaves the multipliers idle, so the rows are shared out evenly: 32 rows are
// 6 + 6 + 5 + 5 + 5 + 5, and not five sixes and a two.
template <typename T, size_t kVectors, bool kStrided>
void MultiplyStrip(const Strip& strip) {
  if (strip.rows == 1) {
    // A single row is done so soon that the divisions below would show.
    Prefetcher unused{};
    return MultiplyTiles<T, 1, kVectors, kStrided>(strip, 0, 1, unused);
  }
  constexpr size_t kRows = Shapes<T>::kRows[kVectors - 1];
  static constexpr auto kTiles =
      TilesByHeight<T, kVectors, kStrided>(std::make_index_sequence<kRows>());
  const size_t tiles = (strip.rows + kRows - 1) / kRows;
  size_t height = kRows;
  while ((height - 1) * tiles >= strip.rows) --height;
  const size_t lower_tiles = height * tiles - strip.rows;
  const size_t higher_tiles = tiles - lower_tiles;

  Prefetcher ahead{reinterpret_cast<uintptr_t>(strip.panel), 0};
  if (!kStrided && strip.upcoming != nullptr) {
    const size_t passes = std::max<size_t>(1, tiles * strip.taps * (strip.run / kUnroll));
    ahead = {reinterpret_cast<uintptr_t>(strip.upcoming),
             std::min(kCacheLine, strip.upcoming_bytes / passes + 1)};
  }
  kTiles[height - 1](strip, 0, higher_tiles, ahead);
  if (lower_tiles != 0) kTiles[height - 2](strip, higher_tiles * height, lower_tiles, ahead);
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::tiles
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_TILES_INL_H_
