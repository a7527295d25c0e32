#include "runnel/simd/gemm/tiles.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/tiles.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

constexpr size_t kLanes = hn::MaxLanes(Floats());

// kTileRows[v - 1] is the height of the tile that is v vectors wide.
#if HWY_TARGET == HWY_AVX3
// 6 x 4 vectors fill 24 of the 32 registers, and 10 loads feed 24 multiply-adds.
constexpr size_t kPanelVectors = 4;
constexpr size_t kTileRows[] = {8, 6, 6, 6, 5};
#elif HWY_TARGET == HWY_AVX2
// 6 x 2 vectors fill 12 of the 16 registers, leaving two for weights and two for broadcasts.
constexpr size_t kPanelVectors = 2;
constexpr size_t kTileRows[] = {8, 6, 4};
#elif HWY_TARGET == HWY_NEON
// 5 x 4 vectors read a cache line of weights a step. NEON cannot broadcast as part of a
// multiply-add from memory, so 9 of the 32 registers hold operands.
constexpr size_t kPanelVectors = 4;
constexpr size_t kTileRows[] = {8, 8, 6, 5, 4};
#else
// Twelve sums, three weights and a broadcast fit the 16 registers that any 64-bit CPU has. The
// widest tile does not, but a lower one would make the order of a sum depend on the split.
constexpr size_t kPanelVectors = 3;
constexpr size_t kTileRows[] = {4, 4, 4, 4};
#endif

// Steps along the depth in one pass of the inner loop, which also prefetches one cache line.
constexpr size_t kUnroll = kLanes == 1 ? 1 : 4;
constexpr size_t kCacheLine = 64;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// An address that only ever goes to a prefetch, so it may run past its object.
struct Prefetcher {
  uintptr_t address;
  size_t step;
};

template <size_t kRows, size_t kVectors>
HWY_INLINE void Step(const float* const (&a)[kRows], size_t k, const float* weights,
                     Vector (&sums)[kRows][kVectors]) {
  Vector b[kVectors];
  RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
    b[v] = hn::Load(Floats(), weights + v * kLanes);
  }
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    const Vector x = hn::Set(Floats(), a[r][k]);
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) { Accumulate(x, b[v], sums[r][v]); }
  }
}

template <size_t kVectors>
HWY_INLINE size_t ColumnOf(const Strip& strip, size_t vector) {
  return vector + 1 == kVectors ? strip.last_vector : vector * kLanes;
}

// Every addend is read before anything is stored, since `c` may be the addend and the last vector
// may overlap its neighbour.
template <size_t kRows, size_t kVectors>
HWY_INLINE void Finish(const Strip& strip, size_t row, Vector (&sums)[kRows][kVectors]) {
  const Floats d;
  size_t columns[kVectors];
  RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) columns[v] = ColumnOf<kVectors>(strip, v);
  if (strip.addend != nullptr) {
    const float* addend = strip.addend + row * strip.addend_stride;
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        const Vector x = hn::LoadU(d, addend + r * strip.addend_stride + columns[v]);
        sums[r][v] = hn::Add(sums[r][v], x);
      }
    }
  }
  if (strip.min != -kInfinity) {
    const Vector low = hn::Set(d, strip.min);
    RUNNEL_UNROLLED for (auto& sum_row : sums) {
      RUNNEL_UNROLLED for (Vector& sum : sum_row) sum = AtLeast(sum, low);
    }
  }
  if (strip.max != kInfinity) {
    const Vector high = hn::Set(d, strip.max);
    RUNNEL_UNROLLED for (auto& sum_row : sums) {
      RUNNEL_UNROLLED for (Vector& sum : sum_row) sum = AtMost(sum, high);
    }
  }
  const size_t stride = strip.c_stride;
  float* c = strip.c + row * stride;
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[r][v], d, c + r * stride + columns[v]);
    }
  }
}

// Asks for the lines that Finish will touch, which then arrive while the sums are formed.
template <size_t kRows, size_t kVectors, bool kToWrite>
HWY_INLINE void PrefetchRows(const float* first, size_t stride, size_t column = 0) {
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    RUNNEL_UNROLLED for (size_t i = 0; i < kVectors * kLanes; i += kCacheLine / sizeof(float)) {
      const auto* const line = reinterpret_cast<const void*>(
          reinterpret_cast<uintptr_t>(first + r * stride) + (column + i) * sizeof(float));
      kToWrite ? PrefetchToWrite(line) : __builtin_prefetch(line);
    }
  }
}

// One or two rows use up weights as fast as the L3 cache delivers them, which it does a tenth
// faster when it is asked a kilobyte ahead.
template <size_t kFloats>
HWY_INLINE void PrefetchStream(const float* weights) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(weights) + 1024;
  RUNNEL_UNROLLED for (size_t i = 0; i < kFloats * sizeof(float); i += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + i));
  }
}

// Computes `count` tiles from `row` downwards. Inlined into its caller, it would spill registers.
template <size_t kRows, size_t kVectors>
HWY_NOINLINE void MultiplyTiles(const Strip& strip, size_t row, size_t count, Prefetcher& ahead) {
  // Two pipes with a latency of four need eight independent sums, so tiles of one or two rows keep
  // several sets. Higher ones all add in one order, and give the same bits however rows are cut.
  constexpr size_t kSets = kRows > 2 ? 1 : std::min<size_t>(kUnroll, 4 / kRows);
  constexpr size_t kWidth = kVectors * kLanes;
  const Floats d;
  for (; count > 0; --count, row += kRows) {
    const float* const c = strip.c + row * strip.c_stride;
    PrefetchRows<kRows, kVectors, true>(c, strip.c_stride);
    // A line that a distant core has takes longer than a tile to come.
    if (kRows > 2 && strip.goes_on) PrefetchRows<kRows, kVectors, true>(c, strip.c_stride, kWidth);
    if (strip.addend != nullptr && strip.addend != strip.c) {
      PrefetchRows<kRows, kVectors, false>(strip.addend + row * strip.addend_stride,
                                           strip.addend_stride);
    }
    Vector sums[kSets][kRows][kVectors];
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      const Vector bias = strip.bias == nullptr
                              ? hn::Zero(d)
                              : hn::LoadU(d, strip.bias + ColumnOf<kVectors>(strip, v));
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        RUNNEL_UNROLLED for (size_t s = 0; s < kSets; ++s) {
          sums[s][r][v] = s == 0 ? bias : hn::Zero(d);
        }
      }
    }

    const float* weights = strip.panel;
    uintptr_t address = ahead.address;
    const size_t run = strip.run;
    const size_t unrolled = run / kUnroll * kUnroll;
    for (size_t tap = 0; tap < strip.taps; ++tap) {
      const float* a[kRows];
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        a[r] = strip.runs[tap * strip.rows + row + r];
      }
      size_t k = 0;
      for (; k != unrolled; k += kUnroll, weights += kUnroll * kWidth, address += ahead.step) {
        if constexpr (kRows <= 2) {
          PrefetchStream<kUnroll * kWidth>(weights);
        } else {
          __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
        }
        RUNNEL_UNROLLED for (size_t u = 0; u < kUnroll; ++u) {
          Step(a, k + u, weights + u * kWidth, sums[u % kSets]);
        }
      }
      for (; k != run; ++k, weights += kWidth) Step(a, k, weights, sums[0]);
    }
    ahead.address = address;
    // Has the addresses of C worked out afresh, rather than kept on the stack through the loop.
    asm volatile("" ::: "memory");

    RUNNEL_UNROLLED for (size_t s = 1; s < kSets; ++s) {
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
          sums[0][r][v] = hn::Add(sums[0][r][v], sums[s][r][v]);
        }
      }
    }
    Finish(strip, row, sums[0]);
  }
}

template <size_t kVectors, size_t... kLess>
constexpr auto TilesByHeight(std::index_sequence<kLess...>) {
  return std::array{&MultiplyTiles<kLess + 1, kVectors>...};
}

// A low tile leaves the multipliers idle, so the rows are shared out evenly: 32 rows are
// 6 + 6 + 5 + 5 + 5 + 5, and not five sixes and a two.
template <size_t kVectors>
void MultiplyStrip(const Strip& strip) {
  if (strip.rows == 1) {
    // A single row is done so soon that the divisions below would show.
    Prefetcher unused{};
    return MultiplyTiles<1, kVectors>(strip, 0, 1, unused);
  }
  constexpr size_t kRows = kTileRows[kVectors - 1];
  static constexpr auto kTiles = TilesByHeight<kVectors>(std::make_index_sequence<kRows>());
  const size_t tiles = (strip.rows + kRows - 1) / kRows;
  size_t height = kRows;
  while ((height - 1) * tiles >= strip.rows) --height;
  const size_t lower_tiles = height * tiles - strip.rows;
  const size_t higher_tiles = tiles - lower_tiles;

  Prefetcher ahead{reinterpret_cast<uintptr_t>(strip.panel), 0};
  if (strip.upcoming_size != 0) {
    const size_t passes = std::max<size_t>(1, tiles * strip.taps * (strip.run / kUnroll));
    ahead = {reinterpret_cast<uintptr_t>(strip.upcoming),
             std::min(kCacheLine, strip.upcoming_size * sizeof(float) / passes + 1)};
  }
  kTiles[height - 1](strip, 0, higher_tiles, ahead);
  if (lower_tiles != 0) kTiles[height - 2](strip, higher_tiles * height, lower_tiles, ahead);
}

template <size_t... kLess>
constexpr TileSet MakeTileSet(std::index_sequence<kLess...>) {
  return {kLanes, kPanelVectors, kTileRows[kPanelVectors - 1], {&MultiplyStrip<kLess + 1>...}};
}

}  // namespace

const TileSet* TargetTiles() {
  static constexpr TileSet kTiles = MakeTileSet(std::make_index_sequence<kPanelVectors + 1>());
  return &kTiles;
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(TargetTiles);

const TileSet& BestTiles() { return *HWY_DYNAMIC_DISPATCH(TargetTiles)(); }

}  // namespace runnel::internal::simd
#endif
