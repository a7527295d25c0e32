// Complex numbers in registers, laid out as in memory: each real part before its imaginary part.
// So they are read and written without shuffles, and a vector holds half as many transforms as it
// would with the parts apart, which halves the cache that a bundle of them needs.
//
// The operators work part by part. `Times` is the complex product.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_COMPLEX_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_COMPLEX_VECTOR_INL_H_
#undef RUNNEL_SIMD_COMPLEX_VECTOR_INL_H_
#else
#define RUNNEL_SIMD_COMPLEX_VECTOR_INL_H_
#endif

#include <cstdint>
#include <cstring>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::fourier {

namespace hn = hwy::HWY_NAMESPACE;

// For runs shorter than a vector, and for the target whose vectors have one lane.
template <typename T>
struct OneComplex {
  using Part = T;
  using V = OneComplex;
  static constexpr int64_t kCount = 1;

  static HWY_INLINE V Read(const T* from) { return {from[0], from[1]}; }
  static HWY_INLINE V ReadFirst(const T* from, int64_t) { return Read(from); }
  static HWY_INLINE V Repeat(const T* from) { return Read(from); }
  HWY_INLINE void Write(T* to) const {
    to[0] = re;
    to[1] = im;
  }
  HWY_INLINE void WriteFirst(T* to, int64_t) const { Write(to); }

  HWY_INLINE V operator+(V b) const { return {re + b.re, im + b.im}; }
  HWY_INLINE V operator-(V b) const { return {re - b.re, im - b.im}; }
  HWY_INLINE V operator*(V b) const { return {re * b.re, im * b.im}; }
  HWY_INLINE V PlusProduct(V a, V b) const { return *this + a * b; }
  HWY_INLINE V MinusProduct(V a, V b) const { return *this - a * b; }

  HWY_INLINE V Conjugate() const { return {re, -im}; }
  HWY_INLINE V Swapped() const { return {im, re}; }
  HWY_INLINE V Reals() const { return {re, re}; }
  HWY_INLINE V Imaginaries() const { return {im, im}; }
  HWY_INLINE V Reversed() const { return *this; }
  static HWY_INLINE void Transpose(V*) {}

  T re, im;
};

#if HWY_TARGET == HWY_SCALAR

template <typename T>
using ComplexVector = OneComplex<T>;

#else

template <typename T>
struct ComplexVector {
  using Part = T;
  using V = ComplexVector;
  using D = hn::ScalableTag<T>;
  using Pairs = hn::Repartition<double, D>;  // If T is float, a lane is a complex number.
  static constexpr int64_t kCount = hn::MaxLanes(D()) / 2;
  static constexpr bool kIsFloat = sizeof(T) == sizeof(float);
  static constexpr bool kHasMasks = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

#if HWY_ARCH_ARM
  // GCC compiles an implicit constructor without the target's options, which NEON's vectors need.
  HWY_INLINE ComplexVector() {}
  HWY_INLINE ComplexVector(hn::Vec<D> lanes) : v(lanes) {}
#endif

  static HWY_INLINE V Read(const T* from) { return {hn::LoadU(D(), from)}; }
  // From 1 to kCount numbers, and then zeros.
  static HWY_INLINE V ReadFirst(const T* from, int64_t count) {
    if constexpr (kHasMasks) return {hn::MaskedLoad(hn::FirstN(D(), 2 * count), D(), from)};
    T parts[2 * kCount] = {};
    std::memcpy(parts, from, 2 * count * sizeof(T));
    return Read(parts);
  }
  // Copies of one number.
  static HWY_INLINE V Repeat(const T* from) {
    if constexpr (kIsFloat) {
      double pair;
      std::memcpy(&pair, from, sizeof(pair));
      return {hn::BitCast(D(), hn::Set(Pairs(), pair))};
    } else {
      return {hn::LoadDup128(D(), from)};
    }
  }
  HWY_INLINE void Write(T* to) const { hn::StoreU(v, D(), to); }
  HWY_INLINE void WriteFirst(T* to, int64_t count) const {
    if constexpr (kHasMasks) return hn::BlendedStore(v, hn::FirstN(D(), 2 * count), D(), to);
    T parts[2 * kCount];
    Write(parts);
    std::memcpy(to, parts, 2 * count * sizeof(T));
  }

  HWY_INLINE V operator+(V b) const { return {hn::Add(v, b.v)}; }
  HWY_INLINE V operator-(V b) const { return {hn::Sub(v, b.v)}; }
  HWY_INLINE V operator*(V b) const { return {hn::Mul(v, b.v)}; }
  HWY_INLINE V PlusProduct(V a, V b) const { return {hn::MulAdd(a.v, b.v, v)}; }
  HWY_INLINE V MinusProduct(V a, V b) const { return {hn::NegMulAdd(a.v, b.v, v)}; }

  HWY_INLINE V Conjugate() const {
    alignas(16) static constexpr T kSigns[] = {T(0), -T(0)};
    return {hn::Xor(v, Repeat(kSigns).v)};
  }
  HWY_INLINE V Swapped() const { return {hn::Reverse2(D(), v)}; }
  HWY_INLINE V Reals() const { return {hn::DupEven(v)}; }
  HWY_INLINE V Imaginaries() const { return {hn::DupOdd(v)}; }
  HWY_INLINE V Reversed() const { return V{hn::Reverse(D(), v)}.Swapped(); }

  // Of a square of kCount vectors. Each step exchanges the off-diagonal blocks of one size.
  static HWY_INLINE void Transpose(V* rows) {
    Exchange<1>(rows);
    Exchange<2>(rows);
    Exchange<4>(rows);
  }

  template <int kSize>
  static HWY_INLINE void Exchange([[maybe_unused]] V* rows) {
    if constexpr (kSize < kCount) {
      const Pairs d;
#pragma GCC unroll 4
      for (int pair = 0; pair < kCount / 2; ++pair) {
        V& first = rows[pair / kSize * 2 * kSize + pair % kSize];
        V& second = (&first)[kSize];
        const auto a = hn::BitCast(d, first.v), b = hn::BitCast(d, second.v);
        if constexpr (kCount == 8) {
          // Three of these make a transposition too, and AVX-512 has each as one instruction.
          first.v = hn::BitCast(D(), hn::ConcatEven(d, b, a));
          second.v = hn::BitCast(D(), hn::ConcatOdd(d, b, a));
        } else if constexpr (2 * kSize == kCount) {
          first.v = hn::BitCast(D(), hn::ConcatLowerLower(d, b, a));
          second.v = hn::BitCast(D(), hn::ConcatUpperUpper(d, b, a));
        } else if constexpr (kIsFloat) {
          first.v = hn::BitCast(D(), hn::InterleaveLower(d, a, b));
          second.v = hn::BitCast(D(), hn::InterleaveUpper(d, a, b));
        } else {
          first.v = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(b), a);
          second.v = hn::OddEvenBlocks(b, hn::SwapAdjacentBlocks(a));
        }
      }
    }
  }

  hn::Vec<D> v;
};

#endif

template <typename V>
HWY_INLINE V Times(V a, V b) {
  return (a * b.Reals()).MinusProduct(a.Swapped(), b.Imaginaries().Conjugate());
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::fourier
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_COMPLEX_VECTOR_INL_H_
