// Arithmetic on several real or complex numbers at once, so that a loop is written once for both.

#if defined(RUNNEL_SIMD_LINALG_PACKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_LINALG_PACKS_INL_H_
#undef RUNNEL_SIMD_LINALG_PACKS_INL_H_
#else
#define RUNNEL_SIMD_LINALG_PACKS_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/linalg/matrix_span.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

// One number at a time. A Factor is a Value in the form that is quickest to multiply by. Read and
// Write take `count` numbers, from 1 to kCount, and the other lanes are zero.
template <typename T>
struct SinglePack {
  using Number = T;
  using Value = T;
  using Factor = T;
  static constexpr int64_t kCount = 1;

  static HWY_INLINE T Zero() { return T(); }
  static HWY_INLINE T Read(const T* from, int64_t /*count*/) { return *from; }
  static HWY_INLINE void Write(T x, T* to, int64_t /*count*/) { *to = x; }
  static HWY_INLINE T Repeat(T x) { return x; }
  static HWY_INLINE T Conjugates(T x) { return linalg::Conj(x); }
  static HWY_INLINE T Multiply(T f, T x) { return linalg::Times(f, x); }
  static HWY_INLINE T AddProduct(T f, T x, T sum) { return sum + linalg::Times(f, x); }
  static HWY_INLINE T SubtractProduct(T f, T x, T sum) { return sum - linalg::Times(f, x); }
  static HWY_INLINE T Total(T x) { return x; }
};

#if HWY_TARGET != HWY_SCALAR
template <typename T>
struct VectorPack {
  using Number = T;
  using Part = linalg::Real<T>;
  using D = hn::ScalableTag<Part>;
  using Value = hn::Vec<D>;
  // For x + iy, the pairs of lanes (x, x) and (-y, y).
  struct Factor {
    Value real;
    Value imaginary;
  };
  static constexpr bool kIsReal = linalg::kIsReal<T>;
  static constexpr int64_t kParts = kIsReal ? 1 : 2;
  static constexpr int64_t kCount = hn::MaxLanes(D()) / kParts;

  static HWY_INLINE Value Zero() { return hn::Zero(D()); }
  static HWY_INLINE Value Read(const T* from, int64_t count) {
    const auto* parts = reinterpret_cast<const Part*>(from);
    if (__builtin_constant_p(count) && count == kCount) return hn::LoadU(D(), parts);
    return FirstLanes<Part>(count * kParts).Read(parts);
  }
  static HWY_INLINE void Write(Value x, T* to, int64_t count) {
    StoreSome(x, D(), reinterpret_cast<Part*>(to), count * kParts);
  }
  static HWY_INLINE Factor Repeat(T x) {
    const Part y = std::imag(x);
    return {hn::Set(D(), std::real(x)), hn::OddEven(hn::Set(D(), y), hn::Set(D(), -y))};
  }
  static HWY_INLINE Factor Conjugates(Value x) {
    if constexpr (kIsReal) return {x, x};
    const Value y = hn::DupOdd(x);
    return {hn::DupEven(x), hn::OddEven(hn::Neg(y), y)};
  }
  static HWY_INLINE Value Multiply(const Factor& f, Value x) {
    if constexpr (kIsReal) return hn::Mul(f.real, x);
    return hn::MulAdd(f.imaginary, hn::Reverse2(D(), x), hn::Mul(f.real, x));
  }
  static HWY_INLINE Value AddProduct(const Factor& f, Value x, Value sum) {
    if constexpr (!kIsReal) sum = hn::MulAdd(f.imaginary, hn::Reverse2(D(), x), sum);
    return hn::MulAdd(f.real, x, sum);
  }
  static HWY_INLINE Value SubtractProduct(const Factor& f, Value x, Value sum) {
    if constexpr (!kIsReal) sum = hn::NegMulAdd(f.imaginary, hn::Reverse2(D(), x), sum);
    return hn::NegMulAdd(f.real, x, sum);
  }
  static HWY_INLINE T Total(Value x) {
    if constexpr (kIsReal) {
      return hn::GetLane(hn::SumOfLanes(D(), x));
    } else {
      return {hn::GetLane(hn::SumOfLanes(D(), hn::OddEven(Zero(), x))),
              hn::GetLane(hn::SumOfLanes(D(), hn::OddEven(x, Zero())))};
    }
  }
};
#endif

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_LINALG_PACKS_INL_H_
