#include "runnel/simd/random/draws.h"

#include <cstring>
#include <numbers>

#include "runnel/simd/cpu/modulus.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/random/draws.cc"
#include "hwy/foreach_target.h"
// Each target includes these again.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void DrawFloats(const uint32_t* words, size_t blocks, int fraction_bits, float* to) {
  const hn::ScalableTag<float> d;
  const hn::ScalableTag<uint32_t> bits;
  const auto one = hn::Set(d, 1);
  for (size_t i = 0; i < 4 * blocks; i += hn::Lanes(d)) {
    const auto fraction = hn::ShiftLeftSame(hn::LoadU(bits, words + i), 23 - fraction_bits);
    const auto number = hn::OrAnd(hn::BitCast(bits, one), fraction, hn::Set(bits, 0x7fffff));
    hn::StoreU(hn::BitCast(d, number) - one, d, to + i);
  }
}

void DrawDoubles(const uint32_t* words, size_t blocks, double* to) {
  const hn::ScalableTag<double> d;
  const hn::ScalableTag<uint64_t> bits;
  const auto one = hn::Set(d, 1);
  for (size_t i = 0; i < 2 * blocks; i += hn::Lanes(d)) {
    hn::Vec<decltype(bits)> pairs;
    std::memcpy(&pairs.raw, words + 2 * i, hn::Lanes(d) * sizeof(double));
    const auto fraction = hn::RotateRight<32>(pairs);
    const auto number = hn::OrAnd(hn::BitCast(bits, one), fraction, hn::Set(bits, ~0ull >> 12));
    hn::StoreU(hn::BitCast(d, number) - one, d, to + i);
  }
}

template <typename U>
HWY_INLINE void DrawIntegers(const uint32_t* words, size_t blocks, U low, U size, U* to) {
  if (size == 0) return void(std::memcpy(to, words, blocks * sizeof(Philox::Block)));
  const Modulus<U> modulus(size);
  // The compiler vectorises a loop whose length is fixed and which cannot overwrite its input.
  constexpr size_t kBlocks = 4, kGroup = kBlocks * sizeof(Philox::Block) / sizeof(U);
  for (size_t i = 0; i < blocks; i += kBlocks, to += kGroup) {
    U group[kGroup];
    std::memcpy(group, words + 4 * i, sizeof(group));
    for (size_t k = 0; k < kGroup; ++k) to[k] = low + modulus.Remainder(group[k]);
  }
}

void DrawWords(const uint32_t* words, size_t blocks, uint32_t low, uint32_t size, uint32_t* to) {
  DrawIntegers(words, blocks, low, size, to);
}
void DrawLongs(const uint32_t* words, size_t blocks, uint64_t low, uint64_t size, uint64_t* to) {
  DrawIntegers(words, blocks, low, size, to);
}

// The Taylor series of the sine (odd powers) or the cosine (even ones) from the term of kPower on,
// divided by that power. Up to pi / 4, what is left out is below a tenth of the last place.
template <int kPower, typename D, typename V>
HWY_INLINE V Series(D d, V square) {
  using T = hn::TFromD<D>;
  constexpr int kLastPower = sizeof(T) == sizeof(float) ? 10 : 17;
  double term = kPower / 2 % 2 == 0 ? 1 : -1;
#pragma GCC unroll 17
  for (int i = 2; i <= kPower; ++i) term /= i;
  const V coefficient = hn::Set(d, static_cast<T>(term));
  if constexpr (kPower + 2 > kLastPower) {
    return coefficient;
  } else {
    return hn::MulAdd(Series<kPower + 2>(d, square), square, coefficient);
  }
}

// The sine and cosine of so many turns, in [0, 1). As in TensorFlow, the angle is rounded first.
template <typename D, typename V>
HWY_INLINE void SineAndCosine(D d, V turns, V& sine, V& cosine) {
  using T = hn::TFromD<D>;
  constexpr bool kIsFloat = sizeof(T) == sizeof(float);
  constexpr double kTurn = 2 * std::numbers::pi, kQuarter = kTurn / 4;
  constexpr T kTurnRest = static_cast<T>(kTurn - static_cast<T>(kTurn));
  const V angle =
      hn::MulAdd(turns, hn::Set(d, static_cast<T>(kTurn)), turns * hn::Set(d, kTurnRest));

  // Adding this rounds to an integer, and leaves that integer in the low bits.
  const V rounder = hn::Set(d, kIsFloat ? 0x1.8p23 : 0x1.8p52);
  const V rounded = hn::MulAdd(turns, hn::Set(d, 4), rounder), quarters = rounded - rounder;
  // The high part has so few bits that its product with up to 4 is exact.
  constexpr T kHigh = kIsFloat ? 0x1.921fbp0 : kQuarter;
  constexpr T kLow = static_cast<T>(kQuarter - kHigh + 6.123233995736766e-17);
  const V r =
      hn::NegMulAdd(quarters, hn::Set(d, kLow), hn::NegMulAdd(quarters, hn::Set(d, kHigh), angle));
  const V square = r * r;
  const V s = hn::MulAdd(Series<3>(d, square) * square, r, r), c = Series<0>(d, square);

  const hn::RebindToUnsigned<D> bits;
  const auto count = hn::BitCast(bits, rounded), one = hn::Set(bits, 1);
  const auto is_odd = hn::RebindMask(d, hn::TestBit(count, one));
  constexpr int kToSign = 8 * sizeof(T) - 2;
  const V sine_sign = hn::BitCast(d, hn::ShiftLeft<kToSign>(count)) & hn::SignBit(d);
  const V cosine_sign = hn::BitCast(d, hn::ShiftLeft<kToSign>(count + one)) & hn::SignBit(d);
  sine = hn::IfThenElse(is_odd, c, s) ^ sine_sign;
  cosine = hn::IfThenElse(is_odd, s, c) ^ cosine_sign;
}

template <typename T>
HWY_INLINE void DrawNormals(const T* uniform, size_t blocks, T* to) {
  const hn::ScalableTag<T> d;
  for (size_t i = 0; i < blocks * sizeof(Philox::Block) / sizeof(T); i += 2 * hn::Lanes(d)) {
    hn::Vec<decltype(d)> u, turns, sine, cosine;
    hn::LoadInterleaved2(d, uniform + i, u, turns);
    const auto log = hn::Log(d, hn::Max(u, hn::Set(d, static_cast<T>(kLeastUniform))));
    const auto radius = hn::Sqrt(log * hn::Set(d, -2));
    SineAndCosine(d, turns, sine, cosine);
    hn::StoreInterleaved2(sine * radius, cosine * radius, d, to + i);
  }
}

void NormalFloats(const float* uniform, size_t blocks, float* to) {
  DrawNormals(uniform, blocks, to);
}
void NormalDoubles(const double* uniform, size_t blocks, double* to) {
  DrawNormals(uniform, blocks, to);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(DrawFloats);
HWY_EXPORT(DrawDoubles);
HWY_EXPORT(DrawWords);
HWY_EXPORT(DrawLongs);
HWY_EXPORT(NormalFloats);
HWY_EXPORT(NormalDoubles);

void UniformFloats(const uint32_t* words, size_t blocks, int fraction_bits, float* to) {
  HWY_DYNAMIC_DISPATCH(DrawFloats)(words, blocks, fraction_bits, to);
}
void UniformDoubles(const uint32_t* words, size_t blocks, double* to) {
  HWY_DYNAMIC_DISPATCH(DrawDoubles)(words, blocks, to);
}
void UniformIntegers(const uint32_t* words, size_t blocks, uint32_t low, uint32_t size,
                     uint32_t* to) {
  HWY_DYNAMIC_DISPATCH(DrawWords)(words, blocks, low, size, to);
}
void UniformIntegers(const uint32_t* words, size_t blocks, uint64_t low, uint64_t size,
                     uint64_t* to) {
  HWY_DYNAMIC_DISPATCH(DrawLongs)(words, blocks, low, size, to);
}
void BoxMuller(const float* uniform, size_t blocks, float* to) {
  HWY_DYNAMIC_DISPATCH(NormalFloats)(uniform, blocks, to);
}
void BoxMuller(const double* uniform, size_t blocks, double* to) {
  HWY_DYNAMIC_DISPATCH(NormalDoubles)(uniform, blocks, to);
}

}  // namespace runnel::internal::simd
#endif
