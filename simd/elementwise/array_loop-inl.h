// The loop of every ArrayFunction.
//
// A function is a class with a static `Evaluate`, which takes a vector for each argument. It gives
// NaN in the lanes whose arguments are not ordinary, and the loop has those computed again.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_ARRAY_LOOP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_ARRAY_LOOP_INL_H_
#undef RUNNEL_SIMD_ARRAY_LOOP_INL_H_
#else
#define RUNNEL_SIMD_ARRAY_LOOP_INL_H_
#endif

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <type_traits>

#include "hwy/highway.h"
#include "runnel/simd/elementwise/array_functions.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

// A vector of complex numbers.
template <typename V>
struct Complex {
  V re;
  V im;
};

// `value` where `ordinary` holds, and NaN elsewhere.
template <typename Mask, typename V>
HWY_INLINE V OnlyWhere(Mask ordinary, V value) {
  return IfThenElse(ordinary, value, Constant<V>(kNotANumber));
}

// Converts the lanes of `x`, which are of a type of `d`'s size or narrower.
template <typename D, typename X>
HWY_INLINE hn::Vec<D> ToWider(D d, X x) {
  using T = hn::TFromV<X>;
  if constexpr (std::is_same_v<T, hn::TFromD<D>>) {
    return x;
  } else if constexpr (sizeof(T) == sizeof(hn::TFromD<D>)) {
    return hn::ConvertTo(d, x);
  } else {
    return hn::PromoteTo(d, x);
  }
}

template <typename D, typename V>
HWY_INLINE hn::Vec<D> ToNarrower(D d, V x) {
  using T = hn::TFromD<D>;
  if constexpr (std::is_integral_v<T>) x = hn::IfThenZeroElse(hn::IsNaN(x), x);
  if constexpr (std::is_same_v<T, LaneOf<V>>) {
    return x;
  } else if constexpr (sizeof(T) == sizeof(LaneOf<V>)) {
    return hn::ConvertTo(d, x);
  } else {
    return hn::DemoteTo(d, x);
  }
}

template <typename V>
inline constexpr size_t kElements = sizeof(V) / sizeof(LaneOf<V>);

template <typename V, typename T>
HWY_INLINE V ReadElements(const T* from) {
  if constexpr (kIsBundle<V>) {
    using Part = VectorOf<LaneOf<V>>;
    constexpr size_t kStep = kElements<Part>;
    return {ReadElements<Part>(from), ReadElements<Part>(from + kStep),
            ReadElements<Part>(from + 2 * kStep), ReadElements<Part>(from + 3 * kStep)};
  } else {
    return ToWider(hn::DFromV<V>(), hn::LoadU(hn::Rebind<T, hn::DFromV<V>>(), from));
  }
}
template <typename V, typename T>
HWY_INLINE Complex<V> ReadElements(const std::complex<T>* from) {
  const hn::Rebind<T, hn::DFromV<V>> d;
  hn::Vec<decltype(d)> re;
  hn::Vec<decltype(d)> im;
  hn::LoadInterleaved2(d, reinterpret_cast<const T*>(from), re, im);
  return {ToWider(hn::DFromV<V>(), re), ToWider(hn::DFromV<V>(), im)};
}

template <typename V, typename T>
HWY_INLINE void WriteElements(V x, T* to) {
  if constexpr (kIsBundle<V>) {
    constexpr size_t kStep = kElements<V> / 4;
    WriteElements(x.v0, to);
    WriteElements(x.v1, to + kStep);
    WriteElements(x.v2, to + 2 * kStep);
    WriteElements(x.v3, to + 3 * kStep);
  } else {
    const hn::Rebind<T, hn::DFromV<V>> d;
    hn::StoreU(ToNarrower(d, x), d, to);
  }
}
template <typename V, typename T>
HWY_INLINE void WriteElements(Complex<V> x, std::complex<T>* to) {
  const hn::Rebind<T, hn::DFromV<V>> d;
  hn::StoreInterleaved2(ToNarrower(d, x.re), ToNarrower(d, x.im), d, reinterpret_cast<T*>(to));
}

// NaN in the lanes that must be computed again. Targets differ in what they make of a number that
// is too large for a narrower type, so those are among them.
template <typename V, typename T>
HWY_INLINE V Undone(V x, const T*) {
  if constexpr (sizeof(T) < sizeof(LaneOf<V>)) {
    return OnlyWhere(Abs(x) < Constant<V>(std::numeric_limits<T>::max()), x);
  } else {
    return x;
  }
}
template <typename V, typename T>
HWY_INLINE V Undone(Complex<V> x, const std::complex<T>*) {
  return Undone(hn::Abs(x.re) + hn::Abs(x.im), static_cast<const T*>(nullptr));
}

// Copies `results` to `output`, but has `edges` compute those whose mark is NaN.
template <typename T, typename Mark, typename Result>
HWY_NOINLINE void FinishEdges(const T* x, const T* y, const Mark* marks, const Result* results,
                              Result* output, size_t count, Loop edges) {
  for (size_t i = 0; i < count;) {
    for (; i < count && !std::isnan(marks[i]); ++i) output[i] = results[i];
    const size_t first = i;
    while (i < count && std::isnan(marks[i])) ++i;
    const void* const arguments[] = {x + first, y + first};
    if (i > first) edges(arguments, output + first, i - first);
  }
}

template <typename F, typename Argument>
concept TakesTwo = requires(Argument x) { F::Evaluate(x, x); };

template <typename F, typename Argument>
HWY_INLINE auto Apply(Argument x, [[maybe_unused]] Argument y) {
  if constexpr (TakesTwo<F, Argument>) {
    return F::Evaluate(x, y);
  } else {
    return F::Evaluate(x);
  }
}

// The arrays hold T and `Result`, and `F` computes in vectors or bundles of type V.
template <typename F, typename V, typename T = LaneOf<V>, typename Result = T>
void RunArrayFunction(const void* const* inputs, void* output, size_t count, Loop edges) {
  using Argument = decltype(ReadElements<V>(static_cast<const T*>(nullptr)));
  constexpr size_t kGroup = kElements<V>;
  const T* const all_xs = static_cast<const T*>(inputs[0]);
  const T* const all_ys = static_cast<const T*>(inputs[TakesTwo<F, Argument> ? 1 : 0]);
  T padded[2][kGroup];
  for (size_t at = 0; at < count; at += kGroup) {
    const T* xs = all_xs + at;
    const T* ys = all_ys + at;
    Result* const to = static_cast<Result*>(output) + at;
    const size_t size = std::min(kGroup, count - at);
    if (HWY_UNLIKELY(size < kGroup)) {
      std::fill_n(padded[0], kGroup, *xs);
      std::fill_n(padded[1], kGroup, *ys);
      xs = std::copy_n(xs, size, padded[0]) - size;
      ys = std::copy_n(ys, size, padded[1]) - size;
    }
    const auto value = Apply<F>(ReadElements<V>(xs), ReadElements<V>(ys));
    const V undone = Undone(value, to);
    if (HWY_LIKELY(size == kGroup && HoldsNowhere<V>(IsNaN(undone)))) {
      WriteElements(value, to);
    } else {
      LaneOf<V> marks[kGroup];
      Result results[kGroup];
      WriteElements(undone, marks);
      WriteElements(value, results);
      FinishEdges(xs, ys, marks, results, to, size, edges);
    }
  }
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_ARRAY_LOOP_INL_H_
