#include "runnel/ops/random/distributions.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>

#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/elementwise/convert.h"
#include "runnel/simd/random/draws.h"

namespace runnel::internal {
namespace {

// The blocks that are drawn at a time. Their words and numbers stay in the first-level cache.
constexpr int64_t kChunk = 4 * simd::kBlockGranule;

// The numbers that one block gives.
template <typename T>
constexpr int64_t kGroup = sizeof(Philox::Block) / sizeof(T);

struct Filling {
  Distribution distribution;
  DataType type;
  Philox stream;
  IntegerRange range;
};

void DrawUniform(const uint32_t* words, int64_t blocks, float* to) {
  simd::UniformFloats(words, blocks, 23, to);
}
void DrawUniform(const uint32_t* words, int64_t blocks, double* to) {
  simd::UniformDoubles(words, blocks, to);
}

// Number `i` of the Box-Muller transform, rounded as TensorFlow rounds it.
template <typename T>
T ExactNormal(const T* uniform, int64_t i) {
  const T radius = std::sqrt(-2 * std::log(std::max(uniform[i & ~1], T(simd::kLeastUniform))));
  const auto angle = static_cast<T>(2 * std::numbers::pi * uniform[i | 1]);
  return (i % 2 == 0 ? std::sin(angle) : std::cos(angle)) * radius;
}

// Each group of results has 256 words an element to itself, and takes the first normal numbers of
// those that lie within 2 of 0. A round draws one more block for each group that lacks some.
template <typename T>
void DrawTruncated(const Philox& stream, int64_t first, int64_t groups, T* to) {
  constexpr uint64_t kReservedBlocks = 64 * kGroup<T>;
  // This near the limit, the last bits decide which numbers the whole group gets.
  constexpr T kDoubt = 64 * std::numeric_limits<T>::epsilon();
  alignas(64) uint32_t words[4 * kChunk];
  alignas(64) T uniform[kChunk * kGroup<T>], normal[kChunk * kGroup<T>];
  alignas(64) uint64_t offsets[kChunk] = {};
  T kept[kChunk][2 * kGroup<T>];
  int64_t counts[kChunk] = {};
  for (int64_t group = 0; group < groups; ++group) offsets[group] = group * kReservedBlocks;
  for (uint64_t round = 0, lacking = groups; lacking > 0; ++round) {
    const int64_t blocks = simd::CeilDiv(lacking, simd::kBlockGranule) * simd::kBlockGranule;
    stream.After(first * kReservedBlocks + round).Generate(blocks, words, offsets);
    DrawUniform(words, blocks, uniform);
    simd::BoxMuller(uniform, lacking, normal);
    for (int64_t block = 0, end = std::exchange(lacking, 0); block < end; ++block) {
      const uint64_t group = offsets[block] / kReservedBlocks;
      int64_t count = counts[group];
#pragma GCC unroll 4
      for (int64_t k = 0; k < kGroup<T>; ++k) {
        T x = normal[block * kGroup<T> + k];
        if (std::abs(std::abs(x) - 2) < kDoubt) [[unlikely]] {
          x = ExactNormal(uniform, block * kGroup<T> + k);
        }
        kept[group][count] = x;
        count += std::abs(x) < 2;
      }
      counts[group] = count;
      offsets[lacking] = offsets[block];
      lacking += count < kGroup<T>;
    }
  }
  for (int64_t group = 0; group < groups; ++group) {
    std::memcpy(to + group * kGroup<T>, kept[group], sizeof(Philox::Block));
  }
}

// Draws the numbers of up to kChunk blocks from `first` on. `to` has room for kChunk.
template <typename T>
void Draw(const Filling& f, int64_t first, int64_t blocks, T* to) {
  if constexpr (std::is_floating_point_v<T>) {
    if (f.distribution == Distribution::kTruncatedNormal) {
      return DrawTruncated(f.stream, first, blocks, to);
    }
  }
  alignas(64) uint32_t words[4 * kChunk];
  const int64_t padded = simd::CeilDiv(blocks, simd::kBlockGranule) * simd::kBlockGranule;
  f.stream.After(first).Generate(padded, words);
  if constexpr (std::is_integral_v<T>) {
    simd::UniformIntegers(words, blocks, static_cast<T>(f.range.low), static_cast<T>(f.range.size),
                          to);
  } else if (f.distribution == Distribution::kNormal) {
    alignas(64) T uniform[kChunk * kGroup<T>];
    DrawUniform(words, padded, uniform);
    simd::BoxMuller(uniform, blocks, to);
  } else if constexpr (std::is_same_v<T, float>) {
    simd::UniformFloats(words, blocks, f.type == DT_HALF ? 10 : f.type == DT_BFLOAT16 ? 7 : 23, to);
  } else {
    DrawUniform(words, blocks, to);
  }
}

// T is float for half and bfloat16 too.
template <typename T>
void Fill(const KernelContext& c, const Filling& f, int64_t count) {
  constexpr int64_t kSize = kChunk * kGroup<T>;
  const bool is_narrow = f.type == DT_HALF || f.type == DT_BFLOAT16;
  const auto fill = [&](int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      const int64_t at = chunk * kSize, size = std::min(kSize, count - at);
      alignas(64) T numbers[kSize];
      T* const to = size == kSize && !is_narrow ? c.output<T>() + at : numbers;
      Draw(f, chunk * kChunk, simd::CeilDiv(size, kGroup<T>), to);
      if constexpr (std::is_same_v<T, float>) {
        if (f.type == DT_HALF) simd::FloatToHalf(to, c.output<uint16_t>() + at, size);
        if (f.type == DT_BFLOAT16) simd::FloatToBfloat16(to, c.output<uint16_t>() + at, size);
      }
      if (size < kSize && !is_narrow) std::copy_n(numbers, size, c.output<T>() + at);
    }
  };
  c.ParallelFor(simd::CeilDiv(count, kSize), FillNanoseconds(f.distribution, f.type, kSize), fill);
}

}  // namespace

double FillNanoseconds(Distribution distribution, DataType type, int64_t count) {
  // The operations on single lanes that a word takes.
  const double flops = distribution == Distribution::kUniform  ? 24
                       : distribution == Distribution::kNormal ? 56
                                                               : 150;
  return flops * (DataTypeSize(type) == 8 ? 2 : 1) * static_cast<double>(count) /
         simd::Core().flops_per_nanosecond;
}

void FillRandomly(const KernelContext& c, Distribution distribution, DataType type, int64_t count,
                  const Philox& stream, IntegerRange range) {
  const bool is_wide = DataTypeSize(type) == 8;
  const auto fill = DataTypeIsInteger(type) ? (is_wide ? Fill<uint64_t> : Fill<uint32_t>)
                                            : (is_wide ? Fill<double> : Fill<float>);
  fill(c, {distribution, type, stream, range}, count);
}

}  // namespace runnel::internal
