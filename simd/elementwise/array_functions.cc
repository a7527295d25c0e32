#include "runnel/simd/elementwise/array_functions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/array_functions.cc"
#include "hwy/foreach_target.h"
// Each target includes these again.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

enum Function {
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kCos,
  kCosh,
  kElu,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSigmoid,
  kSin,
  kSinh,
  kSoftplus,
  kTan,
  kTanh,

  // Of two arguments. The last three take floats, and compute in double.
  kAtan2,
  kFloorMod,
  kPow,
  kTruncateMod,
};

// e^x is 0 below this, in either type.
constexpr int kExpUnderflow = -1000;

template <Function kFunction, typename D, typename V>
HWY_INLINE auto IsOrdinary(D d, V x, [[maybe_unused]] V y) {
  using T = hn::TFromD<D>;
  const V a = hn::Abs(x);
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  const V infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  const auto has_normal_exp = a < hn::Set(d, sizeof(T) == sizeof(float) ? 87 : 700);
  const auto is_finite = a < infinity;
  const auto are_finite = hn::And(is_finite, hn::Abs(y) < infinity);

  if constexpr (kFunction == kAcos || kFunction == kAsin) {
    return hn::Le(a, one);
  } else if constexpr (kFunction == kAtanh) {
    return a < one;
  } else if constexpr (kFunction == kAcosh) {
    return hn::And(hn::Ge(x, one), is_finite);
  } else if constexpr (kFunction == kLog) {
    return hn::And(x > zero, is_finite);
  } else if constexpr (kFunction == kLog1p) {
    return hn::And(x > hn::Neg(one), is_finite);
  } else if constexpr (kFunction == kAsinh || kFunction == kAtan || kFunction == kTanh) {
    return is_finite;
  } else if constexpr (kFunction == kSin || kFunction == kCos || kFunction == kTan) {
    return a < hn::Set(d, 39000);  // Highway's limit.
  } else if constexpr (kFunction == kExp) {
    return hn::Or(has_normal_exp, x < hn::Set(d, kExpUnderflow));  // Masks are that low.
  } else if constexpr (kFunction == kAtan2) {
    return hn::And(are_finite, hn::Abs(y) > zero);
  } else if constexpr (kFunction == kPow) {
    return hn::And(are_finite, a > zero);
  } else if constexpr (kFunction == kFloorMod || kFunction == kTruncateMod) {
    // A quotient of 28 bits times a float is exact in a double.
    return hn::And(are_finite, a < hn::Abs(y) * hn::Set(d, 0x1p28));
  } else {
    return has_normal_exp;
  }
}

template <typename D, typename V>
HWY_INLINE V WithinOne(D d, V x) {
  return hn::Min(hn::Max(x, hn::Set(d, -1)), hn::Set(d, 1));
}

// Highway's sine loses the sign of a zero.
template <typename D, typename V>
HWY_INLINE V Sine(D d, V x) {
  return hn::Xor(hn::Sin(d, hn::Abs(x)), hn::And(x, hn::SignBit(d)));
}

// Highway's cosine of 0 is not quite 1.
template <typename D, typename V>
HWY_INLINE V Cosine(D d, V x) {
  return hn::IfThenElse(hn::Abs(x) < hn::Set(d, 0x1p-27), hn::Set(d, 1), hn::Cos(d, x));
}

template <Function kFunction, typename D, typename V>
HWY_INLINE V EvaluateUnary(D d, V x) {
  [[maybe_unused]] const V zero = hn::Zero(d);
  [[maybe_unused]] const V one = hn::Set(d, 1);
  if constexpr (kFunction == kAcos) return hn::Acos(d, x);
  if constexpr (kFunction == kAcosh) return hn::Acosh(d, x);
  if constexpr (kFunction == kAsin) return hn::Asin(d, x);
  if constexpr (kFunction == kAsinh) return hn::Asinh(d, x);
  if constexpr (kFunction == kAtan) return hn::Atan(d, x);
  if constexpr (kFunction == kAtanh) return hn::Atanh(d, x);
  if constexpr (kFunction == kCos) return WithinOne(d, Cosine(d, x));
  if constexpr (kFunction == kSin) return WithinOne(d, Sine(d, x));
  if constexpr (kFunction == kTan) return Sine(d, x) / Cosine(d, x);
  if constexpr (kFunction == kSinh) return hn::Sinh(d, x);
  if constexpr (kFunction == kCosh) {
    const V e = hn::Exp(d, hn::Abs(x));
    return (e + one / e) * hn::Set(d, 0.5f);
  }
  if constexpr (kFunction == kTanh) {
    return hn::Tanh(d, hn::CopySignToAbs(hn::Min(hn::Abs(x), hn::Set(d, 20)), x));
  }
  if constexpr (kFunction == kExp) return hn::Exp(d, hn::Max(x, hn::Set(d, kExpUnderflow - 1)));
  if constexpr (kFunction == kExpm1) return hn::CopySign(hn::Expm1(d, x), x);
  if constexpr (kFunction == kLog) return hn::Log(d, x);
  if constexpr (kFunction == kLog1p) return hn::Log1p(d, x);
  if constexpr (kFunction == kElu) return hn::IfThenElse(x < zero, hn::Expm1(d, x), x);
  if constexpr (kFunction == kSigmoid) {
    const V e = hn::Exp(d, hn::Neg(hn::Abs(x)));
    return hn::IfThenElse(x < zero, e, one) / (one + e);
  }
  if constexpr (kFunction == kSoftplus) {
    return hn::Max(x, zero) + hn::Log1p(d, hn::Exp(d, hn::Neg(hn::Abs(x))));
  }
}

// NaN where the arguments turn out not to be ordinary.
template <Function kFunction, typename D, typename V>
HWY_INLINE V Evaluate(D d, V x, [[maybe_unused]] V y) {
  using T = hn::TFromD<D>;
  [[maybe_unused]] const V zero = hn::Zero(d);
  if constexpr (kFunction == kAtan2) {
    // The first argument is the point's height.
    const V angle = hn::Atan(d, hn::Abs(x / y));
    return hn::CopySignToAbs(
        hn::IfThenElse(y < zero, hn::Set(d, std::numbers::pi_v<T>) - angle, angle), x);
  } else if constexpr (kFunction == kPow) {
    const V exponent = y * hn::Log(d, hn::Abs(x));
    const V limit = hn::Set(d, 88);  // Above it a float may overflow.
    const V size = hn::Exp(d, hn::Min(hn::Max(exponent, hn::Set(d, -200)), limit));
    const V parity = y - hn::Floor(y * hn::Set(d, 0.5)) * hn::Set(d, 2);
    const V nan = hn::Set(d, std::numeric_limits<T>::quiet_NaN());
    const V of_negative = hn::IfThenElse(parity == zero, size, hn::Neg(size));
    const V power =
        hn::IfThenElse(x > zero, size, hn::IfThenElse(hn::Floor(y) == y, of_negative, nan));
    return hn::IfThenElse(exponent < limit, power, nan);
  } else if constexpr (kFunction == kFloorMod || kFunction == kTruncateMod) {
    const V a = hn::Abs(x);
    const V b = hn::Abs(y);
    const V size = hn::Abs(hn::NegMulAdd(hn::Floor(a / b), b, a));
    const V remainder = hn::CopySignToAbs(size, x);
    if constexpr (kFunction == kTruncateMod) return remainder;
    return hn::IfThenElse(remainder * y < zero, remainder + y, remainder);
  } else {
    return EvaluateUnary<kFunction>(d, x);
  }
}

template <typename D, typename T>
HWY_INLINE auto LoadLanes(D d, const T* from) {
  if constexpr (std::is_same_v<hn::TFromD<D>, T>) {
    return hn::LoadU(d, from);
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, D>(), from));
  }
}

template <typename V, typename D, typename T>
HWY_INLINE void StoreLanes(V x, D d, T* to) {
  if constexpr (std::is_same_v<hn::TFromD<D>, T>) {
    hn::StoreU(x, d, to);
  } else {
    const hn::Rebind<T, D> narrow;
    hn::StoreU(hn::DemoteTo(narrow, x), narrow, to);
  }
}

// Copies `results` to `output`, and computes again those that are NaN.
template <typename T>
HWY_NOINLINE void Finish(const T* x, const T* y, const T* results, T* output, size_t count,
                         ScalarLoop edges) {
  for (size_t i = 0; i < count; ++i) {
    if (std::isnan(results[i])) {
      const void* const arguments[] = {x + i, y + i};
      edges(arguments, output + i, 1);
    } else {
      output[i] = results[i];
    }
  }
}

// The arrays hold T, and the vectors `Lane`.
template <Function kFunction, typename T, typename Lane = T>
void Run(const void* const* inputs, void* output, size_t count, ScalarLoop edges) {
  constexpr hn::ScalableTag<Lane> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  const auto harmless = hn::Set(d, kFunction == kAcosh ? 1.f : 0.5f);
  const auto nan = hn::Set(d, std::numeric_limits<Lane>::quiet_NaN());
  T padded[2][kLanes] = {};
  for (size_t at = 0; at < count; at += kLanes) {
    const T* xs = static_cast<const T*>(inputs[0]) + at;
    const T* ys = static_cast<const T*>(inputs[kFunction >= kAtan2 ? 1 : 0]) + at;
    T* to = static_cast<T*>(output) + at;
    const size_t size = std::min(kLanes, count - at);
    if (HWY_UNLIKELY(size < kLanes)) {
      std::copy_n(xs, size, padded[0]);
      std::copy_n(ys, size, padded[1]);
      xs = padded[0];
      ys = padded[1];
    }
    const auto x = LoadLanes(d, xs);
    const auto y = kFunction >= kAtan2 ? LoadLanes(d, ys) : x;
    const auto is_ordinary = IsOrdinary<kFunction>(d, x, y);
    const auto value = Evaluate<kFunction>(d, hn::IfThenElse(is_ordinary, x, harmless),
                                           hn::IfThenElse(is_ordinary, y, harmless));
    const auto result = hn::IfThenElse(is_ordinary, value, nan);
    if (HWY_LIKELY(size == kLanes && hn::AllFalse(d, hn::IsNaN(result)))) {
      StoreLanes(result, d, to);
    } else {
      T results[kLanes];
      StoreLanes(result, d, results);
      Finish(xs, ys, results, to, size, edges);
    }
  }
}

struct Entry {
  std::string_view name;
  ArrayFunction of_floats;
  ArrayFunction of_doubles;
};

// The interpreter has the float functions that are missing here.
constexpr Entry kEntries[] = {
    {"Acos", Run<kAcos, float>, Run<kAcos, double>},
    {"Acosh", Run<kAcosh, float>, Run<kAcosh, double>},
    {"Asin", Run<kAsin, float>, Run<kAsin, double>},
    {"Asinh", Run<kAsinh, float>, Run<kAsinh, double>},
    {"Atan", Run<kAtan, float>, Run<kAtan, double>},
    {"Atan2", Run<kAtan2, float>, Run<kAtan2, double>},
    {"Atanh", Run<kAtanh, float>, Run<kAtanh, double>},
    {"Cos", nullptr, Run<kCos, double>},
    {"Cosh", Run<kCosh, float>, Run<kCosh, double>},
    {"Elu", nullptr, Run<kElu, double>},
    {"Exp", nullptr, Run<kExp, double>},
    {"Expm1", nullptr, Run<kExpm1, double>},
    {"FloorMod", Run<kFloorMod, float, double>, nullptr},
    {"Log", nullptr, Run<kLog, double>},
    {"Log1p", nullptr, Run<kLog1p, double>},
    {"Mod", Run<kTruncateMod, float, double>, nullptr},
    {"Pow", Run<kPow, float, double>, nullptr},
    {"Sigmoid", nullptr, Run<kSigmoid, double>},
    {"Sin", nullptr, Run<kSin, double>},
    {"Sinh", Run<kSinh, float>, Run<kSinh, double>},
    {"Softplus", nullptr, Run<kSoftplus, double>},
    {"Tan", Run<kTan, float, double>, Run<kTan, double>},
    {"Tanh", nullptr, Run<kTanh, double>},
    {"TruncateMod", Run<kTruncateMod, float, double>, nullptr},
};

ArrayFunction FindFunction(std::string_view name, bool of_doubles) {
  for (const Entry& entry : kEntries) {
    if (entry.name == name) return of_doubles ? entry.of_doubles : entry.of_floats;
  }
  return nullptr;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(FindFunction);

ArrayFunction FindFloatFunction(std::string_view name) {
  return HWY_DYNAMIC_DISPATCH(FindFunction)(name, false);
}
ArrayFunction FindDoubleFunction(std::string_view name) {
  return HWY_DYNAMIC_DISPATCH(FindFunction)(name, true);
}

}  // namespace runnel::internal::simd
#endif
