// The tangent, the hyperbolic functions, and the inverse functions, which come from Highway.
#include "runnel/simd/elementwise/array_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/circular_functions.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/arctangent-inl.h"
#include "runnel/simd/elementwise/array_loop-inl.h"
#include "runnel/simd/elementwise/sine-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;
using enum Function;

template <Function kFunction, typename V>
HWY_INLINE auto IsOrdinary(V x) {
  const V a = hn::Abs(x);
  const V one = Constant<V>(1);
  const auto is_finite = a < Constant<V>(kInfinity);
  if constexpr (kFunction == kAcos || kFunction == kAsin) return hn::Le(a, one);
  if constexpr (kFunction == kAtanh) return a < one;
  if constexpr (kFunction == kAcosh) return hn::And(hn::Ge(x, one), is_finite);
  if constexpr (kFunction == kAsinh || kFunction == kAtan) return is_finite;
}

template <Function kFunction>
struct Inverse {
  template <typename V>
  static HWY_INLINE V Evaluate(V x) {
    const hn::DFromV<V> d;
    const auto ordinary = IsOrdinary<kFunction>(x);
    if constexpr (kFunction == kAcos) return OnlyWhere(ordinary, hn::Acos(d, x));
    if constexpr (kFunction == kAcosh) return OnlyWhere(ordinary, hn::Acosh(d, x));
    if constexpr (kFunction == kAsin) return OnlyWhere(ordinary, hn::Asin(d, x));
    if constexpr (kFunction == kAsinh) return OnlyWhere(ordinary, hn::Asinh(d, x));
    if constexpr (kFunction == kAtan) return OnlyWhere(ordinary, hn::Atan(d, x));
    if constexpr (kFunction == kAtanh) return OnlyWhere(ordinary, hn::Atanh(d, x));
  }
};

struct Angle {
  template <typename V>
  static HWY_INLINE V Evaluate(V y, V x) {
    return AngleOf(y, x);
  }
};

struct Tangent {
  template <typename V>
  static HWY_INLINE V Evaluate(V x) {
    return OnlyWhere(Abs(x) < Constant<V>(kLargestReducibleAngle<LaneOf<V>>),
                     SinOrCosOfReducible<false>(x) / SinOrCosOfReducible<true>(x));
  }
};

template <bool kCosine>
struct Hyperbolic {
  template <typename V>
  static HWY_INLINE V Evaluate(V x) {
    const auto one = Constant<V>(1);
    const auto half = Constant<V>(0.5);
    // The result may still be finite where the exponential is not.
    const V a = OnlyWhere(Abs(x) < Constant<V>(Format<V>::kExpOverflow - 2), Abs(x));
    if constexpr (kCosine) {
      const V e = Exp(a);
      return (e + one / e) * half;
    } else {
      const V e = Expm1(a);
      return CopySign((e + e / (e + one)) * half, x);
    }
  }
};

template <typename T>
ArrayFunction Find(Function function) {
  using V = VectorOf<T>;
  constexpr int kCost = sizeof(T) == sizeof(float) ? 12 : 40;
  switch (function) {
    case kAcos:
      return {RunArrayFunction<Inverse<kAcos>, V>, kCost};
    case kAcosh:
      return {RunArrayFunction<Inverse<kAcosh>, V>, 2 * kCost};
    case kAsin:
      return {RunArrayFunction<Inverse<kAsin>, V>, kCost};
    case kAsinh:
      return {RunArrayFunction<Inverse<kAsinh>, V>, 2 * kCost};
    case kAtan:
      return {RunArrayFunction<Inverse<kAtan>, V>, kCost};
    case kAtanh:
      return {RunArrayFunction<Inverse<kAtanh>, V>, 2 * kCost};
    case kAtan2:
      return {RunArrayFunction<Angle, V>, 2 * kCost};
    case kCosh:
      return {RunArrayFunction<Hyperbolic<true>, Bundle<V>>, kCost};
    case kSinh:
      return {RunArrayFunction<Hyperbolic<false>, Bundle<V>>, kCost};
    case kTan:
      return {RunArrayFunction<Tangent, Bundle<V>>, kCost};
    default:
      return {};
  }
}

ArrayFunction FindCircularFunctionOfTarget(Function function, Lane lane) {
  if (lane == Lane::kFloat) return Find<float>(function);
  return lane == Lane::kDouble ? Find<double>(function) : ArrayFunction();
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(FindCircularFunctionOfTarget);

ArrayFunction FindCircularFunction(Function function, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindCircularFunctionOfTarget)(function, lane);
}

}  // namespace runnel::internal::simd
#endif
