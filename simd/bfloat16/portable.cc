// The kernels on bfloat16 in plain C++. Little is inlined and nothing unrolled, since only their
// size matters.
#include <bit>
#include <cmath>

#define RUNNEL_UNROLLED
#include "runnel/simd/bfloat16/loops.h"

namespace runnel::internal::simd {
namespace {

using bfloat16::kLanes;

float Widen(uint16_t x) { return std::bit_cast<float>(uint32_t{x} << 16); }

uint16_t Round(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return (std::isnan(x) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

struct Plain {
  using Floats = std::array<float, kLanes>;
  using Pairs = std::array<uint16_t, 2 * kLanes>;
  using Mask = size_t;

  static constexpr size_t kTileRows[] = {3, 2, 2};
  static constexpr double kCost = 100;

  static Mask First(size_t count) { return count; }

  template <typename Lane>
  static Floats Each(size_t count, Lane lane) {
    Floats x = {};
    for (size_t i = 0; i < count; ++i) x[i] = lane(i);
    return x;
  }
  static HWY_NOINLINE Floats Splat(float x) {
    return Each(kLanes, [&](size_t) { return x; });
  }
  static HWY_NOINLINE Floats Add(const Floats& a, const Floats& b) {
    return Each(kLanes, [&](size_t i) { return a[i] + b[i]; });
  }
  static HWY_NOINLINE Floats Mul(const Floats& a, const Floats& b) {
    return Each(kLanes, [&](size_t i) { return a[i] * b[i]; });
  }
  static HWY_NOINLINE Floats AtLeast(const Floats& x, const Floats& low) {
    return Each(kLanes, [&](size_t i) { return std::max(x[i], low[i]); });
  }
  static HWY_NOINLINE Floats AtMost(const Floats& x, const Floats& high) {
    return Each(kLanes, [&](size_t i) { return std::min(x[i], high[i]); });
  }
  static HWY_NOINLINE void MulAdd(const Floats& a, const Floats& b, Floats& sum) {
    sum = Add(sum, Mul(a, b));
  }
  static HWY_NOINLINE void Dot(const Pairs& a, const Pairs& b, Floats& sum) {
    for (size_t i = 2 * kLanes; i-- > 0;) sum[i / 2] += Widen(a[i]) * Widen(b[i]);
  }

  static HWY_NOINLINE Floats Read(const float* from, Mask count) {
    return Each(count, [&](size_t i) { return from[i]; });
  }
  static HWY_NOINLINE Floats Read(const uint16_t* from, Mask count) {
    return Each(count, [&](size_t i) { return Widen(from[i]); });
  }
  static HWY_NOINLINE void Write(const Floats& x, float* to, Mask count) {
    std::copy_n(x.begin(), count, to);
  }
  static HWY_NOINLINE void Write(const Floats& x, uint16_t* to, Mask count) {
    std::transform(x.begin(), x.begin() + count, to, Round);
  }
  static void WriteTwo(const Floats& a, const Floats& b, uint16_t* to) {
    Write(a, to, kLanes);
    Write(b, to + kLanes, kLanes);
  }

  static Pairs ReadPairs(const uint16_t* from) { return Repeat<kLanes>(from); }
  static HWY_NOINLINE Floats Half(const Pairs& x, size_t half) {
    return Each(kLanes, [&](size_t i) { return Widen(x[2 * i + half]); });
  }
  static HWY_NOINLINE void WritePairs(const Floats& a, const Floats& b, uint16_t* to) {
    for (size_t i = 0; i < 2 * kLanes; ++i) to[i] = Round((i % 2 == 0 ? a : b)[i / 2]);
  }
  template <size_t kPairs>
  static Pairs Repeat(const uint16_t* from) {
    return RepeatFirst<kPairs>(from, 2 * kPairs);
  }
  template <size_t kPairs>
  static HWY_NOINLINE Pairs RepeatFirst(const uint16_t* from, size_t count) {
    Pairs x = {};
    for (size_t i = 0; i < x.size(); i += 2 * kPairs) std::copy_n(from, count, x.begin() + i);
    return x;
  }
  template <size_t kPairs>
  static HWY_NOINLINE Floats Fold(const Floats& x) {
    const Floats pairs = Each(kLanes / 2, [&](size_t i) { return x[2 * i] + x[2 * i + 1]; });
    if constexpr (kPairs == 2) return pairs;
    return Fold<2>(pairs);
  }
};

constexpr Bfloat16Kernels kKernels = bfloat16::MakeKernels<Plain>();

}  // namespace

const Bfloat16Kernels& Bfloat16Kernels::Portable() { return kKernels; }

}  // namespace runnel::internal::simd
