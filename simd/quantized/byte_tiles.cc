#include "runnel/simd/quantized/byte_tiles.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "runnel/simd/cpu/prefetch.h"
#include "runnel/simd/cpu/thread_memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantized/byte_tiles.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/quantized/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

// kRows[v - 1] is the height of the tile that is v vectors wide.
template <typename Dot>
struct Shapes {
  static constexpr bool kOne = Dot::kIsOneInstruction;
#if HWY_TARGET == HWY_AVX3
  // 6 x 4 sums, the weights, a broadcast and the flip fill 30 of the 32 registers. The plain form
  // holds each factor in two.
  static constexpr size_t kPanelVectors = kOne ? 4 : 3;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {8, 6, 6, kOne ? 6 : 4, 4};
#elif HWY_TARGET == HWY_AVX2
  // The same for 16 registers.
  static constexpr size_t kPanelVectors = 2;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {kOne ? 8 : 6, kOne ? 6 : 3,
                                                            kOne ? 3 : 2};
#elif HWY_TARGET == HWY_NEON
  // A step reads a cache line of weights. The plain form needs registers for its products.
  static constexpr size_t kPanelVectors = 4;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {8, 6, 6, kOne ? 6 : 4, 4};
#else
  static constexpr size_t kPanelVectors = 2;
  static constexpr size_t kRows[TileFamily::kMaxVectors] = {2, 2, 2};
#endif
};

constexpr size_t kCacheLine = 64;

// What becomes of the sums. Only codes that fill vectors are made in registers, since every other
// ending would add as much code again to each tile.
enum class Ending : uint8_t { kCarried, kCodes, kFewCodes, kFloats, kSums };

// What the tiles of a strip share. The arrays are in the order of the packed panel.
struct Shared {
  HWY_INLINE explicit Shared(const Strip& strip) : rounder(strip.min, strip.max) {}

  Rounder rounder;
  HWY_ALIGN int32_t start[TileFamily::kMaxVectors * kLanes];  // Takes off A's zero point.
  HWY_ALIGN float scales[TileFamily::kMaxVectors * kLanes];
  HWY_ALIGN float biases[TileFamily::kMaxVectors * kLanes];
  const void* const* runs;
  size_t run;  // At least 4.
  int32_t flip;
  bool resumes;  // Whether the tiles start from the carried sums.
  Ending ending;
  uintptr_t upcoming;
  size_t upcoming_step;
};

HWY_INLINE size_t ColumnOf(const Strip& strip, size_t vector, size_t vectors) {
  return vector + 1 == vectors ? strip.last_vector : vector * kLanes;
}

template <typename Dot, size_t kRows, size_t kVectors>
HWY_INLINE void Step(const char* const (&a)[kRows], size_t k, Words flip, const int32_t*& weights,
                     Words (&sums)[kRows][kVectors]) {
  const WordTag d;
  typename Dot::Factors b[kVectors];
  RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v, weights += kLanes) {
    b[v] = Dot::Weights(hn::Load(d, weights));
  }
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
    int32_t word;
    std::memcpy(&word, a[r] + k, sizeof(word));
    const auto x = Dot::Activations(hn::Xor(hn::Set(d, word), flip));
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) Dot::Add(x, b[v], sums[r][v]);
  }
}

// A dot product takes four cycles, so a tile of one or two sums keeps four sets of them. Returns
// how far along the run that has come, which is short of its end.
template <typename Dot, size_t kVectors>
HWY_INLINE size_t SumBySets(const char* const (&a)[1], size_t run, Words flip,
                            const int32_t*& weights, Words (&sums)[1][kVectors]) {
  Words sets[4][1][kVectors];
  RUNNEL_UNROLLED for (auto& set : sets) {
    RUNNEL_UNROLLED for (Words& sum : set[0]) sum = hn::Zero(WordTag());
  }
  size_t k = 0;
  for (; k + 16 < run; k += 16) {
    RUNNEL_UNROLLED for (size_t s = 0; s < 4; ++s) Step<Dot>(a, k + 4 * s, flip, weights, sets[s]);
  }
  RUNNEL_UNROLLED for (auto& set : sets) {
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) sums[0][v] =
        hn::Add(sums[0][v], set[0][v]);
  }
  return k;
}

template <typename Dot, size_t kRows, size_t kVectors>
HWY_INLINE void Sum(const Strip& strip, Shared& shared, size_t row,
                    Words (&sums)[kRows][kVectors]) {
  const Words flip = hn::Set(WordTag(), shared.flip);
  const auto* weights = static_cast<const int32_t*>(strip.panel);
  const size_t run = shared.run, last = run - 4, upcoming_step = shared.upcoming_step;
  uintptr_t upcoming = shared.upcoming;
  const void* const* runs = shared.runs + row;
  size_t taps = strip.taps;
  do {
    const char* a[kRows];
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) a[r] = static_cast<const char*>(runs[r]);
    size_t next = 0;
    if constexpr (Dot::kIsOneInstruction && kRows == 1 && kVectors <= 2) {
      next = SumBySets<Dot>(a, run, flip, weights, sums);
    }
    do {
      if constexpr (kVectors > 1) {
        __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
        upcoming += upcoming_step;
      }
      Step<Dot>(a, std::min(next, last), flip, weights, sums);
    } while ((next += 4) < run);
    runs += strip.rows;
  } while (--taps > 0);
  shared.upcoming = upcoming;
}

// A row's residual is read before the row is written, since it may lie in the same place and the
// last vector may overlap its neighbour.
template <size_t kRows, size_t kVectors>
HWY_INLINE void WriteTile(const Strip& strip, const Shared& shared, size_t row,
                          Words (&sums)[kRows][kVectors]) {
  const Rounder rounder = shared.rounder;
  const size_t stride = strip.c_stride, last_vector = strip.last_vector;
  const auto column = [=](size_t v) { return v + 1 == kVectors ? last_vector : v * kLanes; };
  RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
    const Floats scale = hn::Load(FloatTag(), shared.scales + v * kLanes);
    const Floats bias = hn::Load(FloatTag(), shared.biases + v * kLanes);
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      sums[r][v] = rounder.Codes(Scaled(sums[r][v], scale, bias));
    }
  }
  uint8_t* c = static_cast<uint8_t*>(strip.c) + row * stride;
  if (strip.addend == nullptr) {
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r, c += stride) {
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        WriteCodes(sums[r][v], c + column(v));
      }
    }
    return;
  }
  const Adder add(strip.place->requantization->addition);
  const uint8_t* residual = static_cast<const uint8_t*>(strip.addend) + row * stride;
  RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r, c += stride, residual += stride) {
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      sums[r][v] = add(Rounder::Number(sums[r][v]), ReadCodes(residual + column(v)));
    }
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) WriteCodes(sums[r][v], c + column(v));
  }
}

// Makes floats from the carried sums of some rows. Tiles of every height share it. As in
// WriteTile, a whole row is read first.
template <size_t kVectors>
HWY_NOINLINE void WriteFloats(const Strip& strip, const Shared& shared, size_t first,
                              size_t count) {
  const FloatTag d;
  const StripPlace place = *strip.place;
  const Requantization& q = *place.requantization;
  const float* const row_scales = q.row_scales;
  const int32_t* const row_zeros = q.row_zeros;
  const size_t width = kVectors == 1 ? place.columns : kLanes, stride = strip.c_stride;
  const FirstLanes<float> lanes(width);
  size_t columns[kVectors];
  Words column_sums[kVectors];
  RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
    columns[v] = ColumnOf(strip, v, kVectors);
    column_sums[v] = FirstLanes<int32_t>(width).Read(q.column_sums + place.column + columns[v]);
  }
  const Floats low = hn::Set(d, strip.min), high = hn::Set(d, strip.max);
  const auto* const residual = static_cast<const float*>(strip.addend);
  auto* const c = static_cast<float*>(strip.c);
  for (size_t i = first; i < first + count; ++i) {
    const int32_t* const sums = static_cast<int32_t*>(place.sums) + i * kVectors * kLanes;
    Floats y[kVectors];
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      Words sum = hn::Load(WordTag(), sums + v * kLanes);
      if (row_zeros)
        sum = hn::Sub(sum, hn::Mul(hn::Set(WordTag(), row_zeros[place.row + i]), column_sums[v]));
      y[v] = hn::ConvertTo(d, sum);
      if (row_scales) y[v] = hn::Mul(y[v], hn::Set(d, row_scales[place.row + i]));
      y[v] = Fused(y[v], hn::Load(d, shared.scales + v * kLanes),
                   hn::Load(d, shared.biases + v * kLanes));
      if (residual) y[v] = hn::Add(y[v], lanes.Read(residual + i * stride + columns[v]));
    }
    RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      lanes.Write(AtMost(AtLeast(y[v], low), high), c + i * stride + columns[v]);
    }
  }
}

// The same for codes, where there are too few columns to fill a vector.
HWY_NOINLINE void WriteFewCodes(const Strip& strip, const Shared& shared) {
  const size_t columns = strip.place->columns, stride = strip.c_stride, rows = strip.rows;
  const Floats scale = hn::Load(FloatTag(), shared.scales),
               bias = hn::Load(FloatTag(), shared.biases);
  const Rounder rounder = shared.rounder;
  const Adder add(strip.place->requantization->addition);
  const auto* const sums = static_cast<const int32_t*>(strip.place->sums);
  const auto* const residual = static_cast<const uint8_t*>(strip.addend);
  auto* const c = static_cast<uint8_t*>(strip.c);
  for (size_t i = 0; i < rows; ++i) {
    Words codes = rounder.Codes(Scaled(hn::Load(WordTag(), sums + i * kLanes), scale, bias));
    if (residual) codes = add(Rounder::Number(codes), ReadCodes(residual + i * stride, columns));
    WriteCodes(codes, c + i * stride, columns);
  }
}

// Copies the carried sums to the output as they are.
HWY_NOINLINE void WriteSums(const Strip& strip, size_t vectors) {
  const size_t columns = strip.place->columns, stride = strip.c_stride, rows = strip.rows;
  const auto* sums = static_cast<const int32_t*>(strip.place->sums);
  auto* c = static_cast<int32_t*>(strip.c);
  for (size_t i = 0; i < rows; ++i, c += stride) {
    for (size_t v = 0; v < vectors; ++v, sums += kLanes) {
      StoreSome(hn::Load(WordTag(), sums), WordTag(), c + ColumnOf(strip, v, vectors), columns);
    }
  }
}

// Asks for the lines that WriteFloats will touch.
HWY_NOINLINE void PrefetchFloats(const Strip& strip, size_t first, size_t count) {
  const size_t stride = strip.c_stride * sizeof(float),
               bytes = strip.place->columns * sizeof(float);
  const char* const c = static_cast<const char*>(strip.c);
  const void* const residual = strip.addend == c ? nullptr : strip.addend;
  for (size_t row = first * stride; count > 0; --count, row += stride) {
    for (size_t at = row; at < row + bytes; at += kCacheLine) {
      PrefetchToWrite(c + at);
      if (residual != nullptr) PrefetchAhead(residual, at);
    }
  }
}

// Computes as many whole tiles as fit from `row` downwards, and returns the row after them.
template <typename Dot, size_t kRows, size_t kVectors>
HWY_NOINLINE size_t MultiplyTiles(const Strip& strip, Shared& shared, size_t row) {
  constexpr size_t kWidth = kVectors * kLanes;
  const WordTag d;
  for (; row + kRows <= strip.rows; row += kRows) {
    int32_t* const carried = static_cast<int32_t*>(strip.place->sums) + row * kWidth;
    Words sums[kRows][kVectors];
    if (!shared.resumes) {
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        const Words start = hn::Load(d, shared.start + v * kLanes);
        RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) sums[r][v] = start;
      }
    } else {
      RUNNEL_UNROLLED for (size_t i = 0; i < kRows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] = hn::Load(d, carried + i * kLanes);
      }
    }
    // Narrow rows share cache lines, and the hardware follows them.
    if (kVectors > 1 && shared.ending == Ending::kCodes && strip.c_stride > kCacheLine) {
      RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
        const size_t offset = (row + r) * strip.c_stride + strip.last_vector;
        PrefetchToWrite(static_cast<const char*>(strip.c) + offset);
        if (strip.addend != nullptr) PrefetchAhead(strip.addend, offset);
      }
    }
    if (kVectors > 1 && shared.ending == Ending::kFloats) PrefetchFloats(strip, row, kRows);
    Sum<Dot>(strip, shared, row, sums);
    // Has the addresses of C worked out afresh, rather than kept on the stack through the loop.
    asm volatile("" ::: "memory");
    if (shared.ending == Ending::kCodes) {
      WriteTile(strip, shared, row, sums);
      continue;
    }
    RUNNEL_UNROLLED for (size_t r = 0; r < kRows; ++r) {
      RUNNEL_UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        hn::Store(sums[r][v], d, carried + r * kWidth + v * kLanes);
      }
    }
    if (shared.ending == Ending::kFloats) WriteFloats<kVectors>(strip, shared, row, kRows);
  }
  return row;
}

// Runs of fewer than four bytes are copied to the ends of words.
const void* const* LengthenRuns(const Strip& strip) {
  static const ThreadMemory memory;
  const size_t count = strip.rows * strip.taps, run = strip.run;
  auto* const runs = static_cast<const void**>(memory.Get(count * (sizeof(void*) + 4)));
  auto* const words = reinterpret_cast<uint32_t*>(runs + count);
  for (size_t i = 0; i < count; ++i) {
    const auto* const from = static_cast<const uint8_t*>(strip.runs[i]);
    uint32_t word = 0;
    for (size_t k = 0; k < run; ++k) word = word >> 8 | uint32_t{from[k]} << 24;
    words[i] = word;
    runs[i] = words + i;
  }
  return runs;
}

HWY_NOINLINE void Prepare(const Strip& strip, size_t vectors, size_t tiles, Shared& shared) {
  const StripPlace& place = *strip.place;
  const Requantization& q = *place.requantization;
  const size_t count = std::min(kLanes, place.columns);
  const FirstLanes<int32_t> words(count);
  const FirstLanes<float> floats(count);
  const Words minus_zero = hn::Set(WordTag(), -FlippedZero(q.a));
  for (size_t v = 0; v < vectors; ++v) {
    const size_t j = place.column + ColumnOf(strip, v, vectors), at = v * kLanes;
    hn::Store(hn::Mul(words.Read(q.column_sums + j), minus_zero), WordTag(), shared.start + at);
    if (q.scales == nullptr) continue;
    hn::Store(floats.Read(q.scales + j), FloatTag(), shared.scales + at);
    hn::Store(q.biases == nullptr ? hn::Zero(FloatTag()) : floats.Read(q.biases + j), FloatTag(),
              shared.biases + at);
  }
  shared.runs = strip.run < 4 ? LengthenRuns(strip) : strip.runs;
  shared.run = std::max<size_t>(4, strip.run);
  shared.flip = FlipFor(q.a);
  shared.resumes = !place.first;
  shared.ending = !place.last           ? Ending::kCarried
                  : q.scales == nullptr ? Ending::kSums
                  : place.to_floats     ? Ending::kFloats
                  : count == kLanes     ? Ending::kCodes
                                        : Ending::kFewCodes;
  shared.upcoming = reinterpret_cast<uintptr_t>(strip.panel);
  shared.upcoming_step = 0;
  if (strip.upcoming != nullptr && strip.rows > 1) {
    shared.upcoming = reinterpret_cast<uintptr_t>(strip.upcoming);
    shared.upcoming_step = std::min(kCacheLine, 4 * vectors * kLanes / tiles + 1);
  }
}

// The sum of a row's codes in this block of the depth, less their zero points.
HWY_INLINE int32_t SumRow(const Strip& strip, size_t row, const ByteCoding& coding) {
  const hn::ScalableTag<uint8_t> d;
  const hn::ScalableTag<uint64_t> wide;
  const int32_t flip = coding.is_signed ? 128 : 0;
  auto sum = hn::Zero(wide);
  for (size_t tap = 0; tap < strip.taps; ++tap) {
    const auto* const run = static_cast<const uint8_t*>(strip.runs[tap * strip.rows + row]);
    ForEachVector(d, strip.run, [&](size_t at, size_t count) RUNNEL_VECTOR_LAMBDA {
      sum = hn::Add(sum, hn::SumsOf8(hn::Xor(LoadSome(d, run + at, count), hn::Set(d, flip))));
    });
  }
  // The lanes past a run's end were flipped too.
  const size_t flipped = CeilDiv(strip.run, hn::MaxLanes(d)) * hn::MaxLanes(d);
  return static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(wide, sum)) -
                              strip.taps * (flipped * flip + strip.run * coding.zero));
}

// Has the tiles start from sums that lack what the zero points of the columns will add to them.
HWY_NOINLINE void SubtractZeros(const Strip& strip, size_t vectors, Shared& shared) {
  const StripPlace place = *strip.place;
  const Requantization q = *place.requantization;
  const int32_t* const columns = q.column_zeros + place.column;
  const WordTag d;
  Words of_column[TileFamily::kMaxVectors];
  for (size_t v = 0; v < vectors; ++v) {
    of_column[v] = LoadSome(d, columns + ColumnOf(strip, v, vectors), place.columns);
  }
  auto* sums = static_cast<int32_t*>(place.sums);
  for (size_t i = 0; i < strip.rows; ++i, sums += vectors * kLanes) {
    const Words of_row = hn::Set(d, SumRow(strip, i, q.a));
    const int32_t* const from = place.first ? shared.start : sums;
    for (size_t v = 0; v < vectors; ++v) {
      hn::Store(hn::Sub(hn::Load(d, from + v * kLanes), hn::Mul(of_row, of_column[v])), d,
                sums + v * kLanes);
    }
  }
  shared.resumes = true;
}

// Sums are exact, so rows may be cut in any way, and three heights are enough.
template <typename Dot, size_t kVectors>
void MultiplyStrip(const Strip& strip) {
  constexpr size_t kRows = Shapes<Dot>::kRows[kVectors - 1];
  Shared shared(strip);
  Prepare(strip, kVectors, CeilDiv(strip.rows, kRows), shared);
  if (strip.place->requantization->column_zeros) SubtractZeros(strip, kVectors, shared);
  size_t row = 0;
  if (strip.rows >= kRows) row = MultiplyTiles<Dot, kRows, kVectors>(strip, shared, row);
  if (strip.rows - row > 1) row = MultiplyTiles<Dot, kRows / 2, kVectors>(strip, shared, row);
  if (row < strip.rows) MultiplyTiles<Dot, 1, kVectors>(strip, shared, row);
  if (shared.ending == Ending::kFewCodes) WriteFewCodes(strip, shared);
  if (shared.ending == Ending::kSums) WriteSums(strip, kVectors);
}

template <typename Dot>
constexpr TileFamily Family() {
  constexpr size_t kVectors = Shapes<Dot>::kPanelVectors;
  // An instruction does four times the products of a float's. The plain forms take four of them.
  TileFamily family{.operand = Element::kInt8,
                    .packed = Element::kInt8,
                    .sum = Element::kInt32,
                    .output = Element::kInt8,
                    .parts = 1,
                    .lanes = kLanes,
                    .panel_vectors = kVectors,
                    .tile_rows = Shapes<Dot>::kRows[kVectors - 1],
                    .depth_interleave = 4,
                    .pack = &PackBytes,
                    .cost = Dot::kIsOneInstruction ? 0.25 : 0.75};
  [&]<size_t... kLess>(std::index_sequence<kLess...>) {
    ((family.multiply[kLess] = &MultiplyStrip<Dot, kLess + 1>), ...);
  }(std::make_index_sequence<kVectors + 1>());
  return family;
}

template <typename Dot>
constexpr TileFamily kFamily = Family<Dot>();

const TileFamily* BestByteFamily() {
  return ForBestDot([]<typename Dot>() { return &kFamily<Dot>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(BestByteFamily);

const TileFamily& ByteTiles() { return *HWY_DYNAMIC_DISPATCH(BestByteFamily)(); }

}  // namespace runnel::internal::simd
#endif
