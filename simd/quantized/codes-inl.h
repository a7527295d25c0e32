// Codes in lanes of 32 bits: reading and writing their bytes, and rounding floats to them.

#if defined(RUNNEL_SIMD_CODES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_CODES_INL_H_
#undef RUNNEL_SIMD_CODES_INL_H_
#else
#define RUNNEL_SIMD_CODES_INL_H_
#endif

#include <cmath>
#include <cstdint>

#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/quantized/byte_dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
using CodeTag = hn::Rebind<uint8_t, WordTag>;

// a * b + c, rounded once on every target.
template <typename V>
HWY_INLINE V Fused(V a, V b, V c) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON
  return hn::MulAdd(a, b, c);
#else
  const hn::DFromV<V> d;
  hn::TFromV<V> x[kLanes], y[kLanes], z[kLanes];
  hn::StoreU(a, d, x);
  hn::StoreU(b, d, y);
  hn::StoreU(c, d, z);
  for (size_t i = 0; i < hn::MaxLanes(d); ++i) z[i] = std::fma(x[i], y[i], z[i]);
  return hn::LoadU(d, z);
#endif
}

HWY_INLINE Floats Scaled(Words sums, Floats scale, Floats bias) {
  return Fused(hn::ConvertTo(FloatTag(), sums), scale, bias);
}

// These read bytes as unsigned, and write the low byte of each lane. `count` is at most kLanes.
HWY_INLINE Words ReadCodes(const uint8_t* from) {
  return hn::PromoteTo(WordTag(), hn::LoadU(CodeTag(), from));
}
HWY_INLINE Words ReadCodes(const uint8_t* from, size_t count) {
  return hn::PromoteTo(WordTag(), FirstLanes<uint8_t, CodeTag>(count).Read(from));
}
HWY_INLINE hn::Vec<CodeTag> LowBytes(Words x) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_cvtepi32_epi8(0xffff, x.raw)};
#else
  return hn::TruncateTo(CodeTag(), hn::BitCast(hn::ScalableTag<uint32_t>(), x));
#endif
}
HWY_INLINE void WriteCodes(Words x, uint8_t* to) { hn::StoreU(LowBytes(x), CodeTag(), to); }
HWY_INLINE void WriteCodes(Words x, uint8_t* to, size_t count) {
  FirstLanes<uint8_t, CodeTag>(count).Write(LowBytes(x), to);
}

// Clamps numbers that are not NaN to a range of codes, and rounds them.
class Rounder {
 public:
  HWY_INLINE Rounder(float low, float high)
      : low_(Shifted(hn::Set(FloatTag(), low))), high_(Shifted(hn::Set(FloatTag(), high))) {}

  // Only the low byte of each lane is of use. The bits of positive floats are in the order of their
  // numbers, and more of a core's pipes compare integers than floats.
  HWY_INLINE Words Codes(Floats y) const { return hn::Min(hn::Max(Shifted(y), low_), high_); }
  // The code in each lane of such a result.
  static HWY_INLINE Floats Number(Words codes) {
    return hn::Sub(hn::BitCast(FloatTag(), codes), Shift());
  }

 private:
  // Floats of this size are one apart, so adding it leaves the nearest integer in the low bits.
  static HWY_INLINE Floats Shift() { return hn::Set(FloatTag(), 0x1.8p23f); }
  static HWY_INLINE Words Shifted(Floats y) { return hn::BitCast(WordTag(), hn::Add(y, Shift())); }

  Words low_, high_;
};

// Gives the numbers of codes that were read as unsigned, less their zero point.
class Decoder {
 public:
  HWY_INLINE explicit Decoder(const ByteCoding& coding)
      : flip_(hn::Set(WordTag(), coding.is_signed ? 128 : 0)),
        zero_(hn::Set(WordTag(), coding.zero + (coding.is_signed ? 128 : 0))) {}

  HWY_INLINE Floats operator()(Words codes) const {
    return hn::ConvertTo(FloatTag(), hn::Sub(hn::Xor(codes, flip_), zero_));
  }

 private:
  Words flip_, zero_;
};

class Adder {
 public:
  HWY_INLINE explicit Adder(const ByteAddition& addition)
      : decode_(addition.other_coding),
        rounder_(addition.low, addition.high),
        own_scale_(hn::Set(FloatTag(), addition.own_scale)),
        other_scale_(hn::Set(FloatTag(), addition.other_scale)),
        offset_(hn::Set(FloatTag(), addition.offset)) {}

  HWY_INLINE Words operator()(Floats own, Words other) const {
    return rounder_.Codes(Fused(own, own_scale_, Fused(decode_(other), other_scale_, offset_)));
  }

 private:
  Decoder decode_;
  Rounder rounder_;
  Floats own_scale_, other_scale_, offset_;
};

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_CODES_INL_H_
