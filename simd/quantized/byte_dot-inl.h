// The dot product of four bytes in each lane of 32 bits, in each form that a target has.

#if defined(RUNNEL_SIMD_BYTE_DOT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_BYTE_DOT_INL_H_
#undef RUNNEL_SIMD_BYTE_DOT_INL_H_
#else
#define RUNNEL_SIMD_BYTE_DOT_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "runnel/simd/cpu/targets.h"
#include "runnel/simd/quantized/requantization.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A lane holds a sum, or four bytes.
using WordTag = hn::ScalableTag<int32_t>;
using Words = hn::Vec<WordTag>;
inline constexpr size_t kLanes = hn::MaxLanes(WordTag());

// Weights are signed. x86 multiplies them by unsigned activations, and NEON by signed ones.
inline constexpr bool kSignedActivations = HWY_TARGET == HWY_NEON;

// Activations of the other kind have their top bits flipped as they are read, which moves them and
// their zero point by 128.
HWY_INLINE int32_t FlipFor(const ByteCoding& coding) {
  return coding.is_signed == kSignedActivations ? 0 : static_cast<int32_t>(0x80808080);
}
HWY_INLINE int32_t FlippedZero(const ByteCoding& coding) {
  return coding.zero + 128 * (int{coding.is_signed} - int{kSignedActivations});
}

// Each form has Activations and Weights, which prepare a vector that is multiplied several times,
// and Add, which adds the four products in each lane to `sum`.

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

// x86's older product of bytes saturates, so the even and the odd bytes are widened to 16 bits.
struct PlainDot {
  static constexpr bool kIsOneInstruction = false;
  using Shorts = hn::ScalableTag<int16_t>;
  struct Factors {
    hn::Vec<Shorts> even, odd;
  };

  static HWY_INLINE Factors Activations(Words x) {
    const auto pairs = hn::BitCast(hn::ScalableTag<uint16_t>(), x);
    return {hn::And(hn::BitCast(Shorts(), x), hn::Set(Shorts(), 0xff)),
            hn::BitCast(Shorts(), hn::ShiftRight<8>(pairs))};
  }
  static HWY_INLINE Factors Weights(Words x) {
    const auto pairs = hn::BitCast(Shorts(), x);
    return {hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), hn::ShiftRight<8>(pairs)};
  }
  static HWY_INLINE void Add(const Factors& a, const Factors& b, Words& sum) {
    auto raw = sum.raw, products = raw;
    // As one statement, it keeps the compiler from starting more products than it has registers
    // for.
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0\n\tvpmaddwd %5, %4, %1\n\tvpaddd %1, %0, %0"
        : "+&v"(raw), "=&v"(products)
        : "v"(a.even.raw), "v"(b.even.raw), "v"(a.odd.raw), "v"(b.odd.raw));
    sum.raw = raw;
  }
};

#else

struct PlainDot {
  static constexpr bool kIsOneInstruction = false;
  using Factors = Words;

  static HWY_INLINE Words Activations(Words x) { return x; }
  static HWY_INLINE Words Weights(Words x) { return x; }
  static HWY_INLINE void Add(Words a, Words b, Words& sum) {
#if HWY_TARGET == HWY_NEON
    const int8x16_t x = vreinterpretq_s8_s32(a.raw), y = vreinterpretq_s8_s32(b.raw);
    const Words products(vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y))),
                                    vpaddlq_s16(vmull_high_s8(x, y))));
#else
    Words products = hn::Zero(WordTag());
    const auto add = [&]<int kByte>() {
      const Words x = hn::And(hn::ShiftRight<8 * kByte>(a), hn::Set(WordTag(), 0xff));
      const Words y = hn::ShiftRight<24>(hn::ShiftLeft<24 - 8 * kByte>(b));
      products = hn::Add(products, hn::Mul(x, y));
    };
    add.operator()<0>();
    add.operator()<1>();
    add.operator()<2>();
    add.operator()<3>();
#endif
    sum = hn::Add(sum, products);
  }
};

#endif

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON

// In assembly, since the compiler may not use the extension anywhere else in the target's code.
struct ExtensionDot {
  static constexpr bool kIsOneInstruction = true;
  static constexpr Extension kExtension = HWY_TARGET == HWY_AVX3   ? kAvx512Vnni
                                          : HWY_TARGET == HWY_AVX2 ? kAvxVnni
                                                                   : kNeonDot;
  using Factors = Words;

  static HWY_INLINE Words Activations(Words x) { return x; }
  static HWY_INLINE Words Weights(Words x) { return x; }
  static HWY_INLINE void Add(Words a, Words b, Words& sum) {
    auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX3
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
#elif defined(__ARM_FEATURE_DOTPROD)
    raw = vdotq_s32(raw, vreinterpretq_s8_s32(a.raw), vreinterpretq_s8_s32(b.raw));
#else
    // The assembler takes the extension only with the architecture that brought it.
    asm(".arch armv8.2-a+crypto+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(raw)
        : "w"(a.raw), "w"(b.raw));
#endif
    sum.raw = raw;
  }
};

// Returns pick.operator()<Dot>() for the best form that may be used.
template <typename Pick>
auto ForBestDot(Pick pick) {
  if (Uses(ExtensionDot::kExtension)) return pick.template operator()<ExtensionDot>();
  return pick.template operator()<PlainDot>();
}

#else

template <typename Pick>
auto ForBestDot(Pick pick) {
  return pick.template operator()<PlainDot>();
}

#endif

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_BYTE_DOT_INL_H_
