// Functions of complex numbers, with the real and the imaginary parts in vectors of their own.
#include "runnel/simd/elementwise/array_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/complex_functions.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/arctangent-inl.h"
#include "runnel/simd/elementwise/array_loop-inl.h"
#include "runnel/simd/elementwise/sine-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;
using enum Function;

template <typename V>
HWY_INLINE V SquaredSize(Complex<V> z) {
  return hn::MulAdd(z.re, z.re, z.im * z.im);
}

template <typename V>
HWY_INLINE V Size(Complex<V> z) {
  // Outside this range a square overflows or loses digits.
  const V square = SquaredSize(z);
  const auto in_range = hn::And(square > Constant<V>(0x1p-100), square < Constant<V>(kInfinity));
  const auto is_zero = hn::Abs(z.re) + hn::Abs(z.im) == Constant<V>(0);
  return OnlyWhere(hn::Or(in_range, is_zero), hn::Sqrt(square));
}

// Each product is rounded, as in the scalar operator.
template <typename V>
HWY_INLINE Complex<V> Times(Complex<V> a, Complex<V> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <typename V>
HWY_INLINE Complex<V> Over(Complex<V> a, Complex<V> b) {
  const V inverse = Constant<V>(1) / SquaredSize(b);
  return {(a.re * b.re + a.im * b.im) * inverse, (a.im * b.re - a.re * b.im) * inverse};
}

template <typename V>
HWY_INLINE Complex<V> Inverse(Complex<V> z) {
  return Over({Constant<V>(1), Constant<V>(0)}, z);
}

template <typename V>
HWY_INLINE Complex<V> Root(Complex<V> z) {
  const V half = Constant<V>(0.5);
  const V larger = hn::Sqrt((hn::Sqrt(SquaredSize(z)) + hn::Abs(z.re)) * half);
  const V smaller = hn::Abs(z.im) * half / larger;
  const auto is_left = z.re < Constant<V>(0);
  return {hn::IfThenElse(is_left, smaller, larger),
          hn::CopySignToAbs(hn::IfThenElse(is_left, larger, smaller), z.im)};
}

// The cosine and the sine, or NaN for a large angle.
template <typename V>
HWY_INLINE Complex<V> Turn(V angle) {
  const V x = OnlyWhere(hn::Abs(angle) < Constant<V>(kLargestReducibleAngle<LaneOf<V>>), angle);
  return {SinOrCosOfReducible<true>(x), SinOrCosOfReducible<false>(x)};
}

// `x`, or NaN if its exponential is near the ends of the range.
template <typename V>
HWY_INLINE V Moderate(V x) {
  return OnlyWhere(hn::Abs(x) < Constant<V>(Format<V>::kExpOverflow - 4), x);
}

template <typename V>
HWY_INLINE Complex<V> Exponential(Complex<V> z) {
  const V size = Exp(Moderate(z.re));
  const Complex<V> turn = Turn(z.im);
  return {size * turn.re, size * turn.im};
}

// The real part, e^a cos b - 1, is rearranged so that nothing cancels near zero.
template <typename V>
HWY_INLINE Complex<V> ExponentialLessOne(Complex<V> z) {
  const auto [cosine, sine] = Turn(z.im * Constant<V>(0.5));
  const V versine = (sine + sine) * sine;
  const V a = Moderate(z.re);
  return {hn::MulSub(Expm1(a), Constant<V>(1) - versine, versine), Exp(a) * (sine + sine) * cosine};
}

// `above_one` is the squared size less 1, with the digits that the squared size loses near 1.
template <typename V>
HWY_INLINE Complex<V> Logarithm(Complex<V> z, V above_one) {
  const V half = Constant<V>(0.5);
  const V log = hn::IfThenElse(hn::Abs(above_one) < half, Log1p(above_one), Log(SquaredSize(z)));
  return {log * half, AngleOf(z.im, z.re)};
}

template <typename V>
HWY_INLINE Complex<V> Logarithm(Complex<V> z) {
  const V larger = hn::Max(hn::Abs(z.re), hn::Abs(z.im));
  const V smaller = hn::Min(hn::Abs(z.re), hn::Abs(z.im));
  return Logarithm(
      z, hn::MulAdd(smaller, smaller, (larger - Constant<V>(1)) * (larger + Constant<V>(1))));
}

// The hyperbolic cosine and sine of a real number.
template <typename V>
HWY_INLINE Complex<V> CoshAndSinh(V x) {
  const V one = Constant<V>(1);
  const V half = Constant<V>(0.5);
  const V e = Expm1(hn::Abs(Moderate(x)));
  const V inverse = one / (e + one);
  return {(e + one + inverse) * half, hn::CopySign(hn::MulAdd(e, inverse, e) * half, x)};
}

template <bool kCosine, typename V>
HWY_INLINE Complex<V> HyperbolicOf(Complex<V> z) {
  const auto [cosh, sinh] = CoshAndSinh(z.re);
  const auto [cos, sin] = Turn(z.im);
  return {(kCosine ? cosh : sinh) * cos, (kCosine ? sinh : cosh) * sin};
}

template <typename V>
HWY_INLINE Complex<V> HyperbolicTangent(Complex<V> z) {
  // Further out, a square would overflow.
  const auto [cosh, sinh] = CoshAndSinh(OnlyWhere(hn::Abs(z.re) < Constant<V>(40), z.re));
  const auto [cos, sin] = Turn(z.im);
  const V divisor = hn::MulAdd(sinh, sinh, cos * cos);
  return {sinh * cosh / divisor, sin * cos / divisor};
}

template <typename V>
HWY_INLINE Complex<V> TimesI(Complex<V> z) {
  return {hn::Neg(z.im), z.re};
}
template <typename V>
HWY_INLINE Complex<V> OverI(Complex<V> z) {
  return {z.im, hn::Neg(z.re)};
}

template <Function kFunction>
struct Unary {
  template <typename V>
  static HWY_INLINE auto Evaluate(Complex<V> z) {
    if constexpr (kFunction == kReal) return z.re;
    if constexpr (kFunction == kConjugate) return Complex<V>{z.re, hn::Neg(z.im)};
    if constexpr (kFunction == kImag) return z.im;
    if constexpr (kFunction == kOneMinus)
      return Complex<V>{Constant<V>(1) - z.re, Constant<V>(0) - z.im};
    if constexpr (kFunction == kAbs) return Size(z);
    if constexpr (kFunction == kSign) {
      const V size = Size(z);
      return Complex<V>{z.re / size, z.im / size};
    }
    if constexpr (kFunction == kExpm1) return ExponentialLessOne(z);
    if constexpr (kFunction == kLog1p) {
      const V above_one = hn::MulAdd(z.re, z.re + Constant<V>(2), z.im * z.im);
      return Logarithm<V>({z.re + Constant<V>(1), z.im}, above_one);
    }
    if constexpr (kFunction == kAngle) return AngleOf(z.im, z.re);
    if constexpr (kFunction == kSquare) return Times(z, z);
    if constexpr (kFunction == kReciprocal) return Inverse(z);
    if constexpr (kFunction == kSqrt) return Root(z);
    if constexpr (kFunction == kRsqrt) return Inverse(Root(z));
    if constexpr (kFunction == kExp) return Exponential(z);
    if constexpr (kFunction == kLog) return Logarithm(z);
    if constexpr (kFunction == kCosh) return HyperbolicOf<true>(z);
    if constexpr (kFunction == kSinh) return HyperbolicOf<false>(z);
    if constexpr (kFunction == kTanh) return HyperbolicTangent(z);
    if constexpr (kFunction == kCos) return HyperbolicOf<true>(TimesI(z));
    if constexpr (kFunction == kSin) return OverI(HyperbolicOf<false>(TimesI(z)));
    if constexpr (kFunction == kTan) return OverI(HyperbolicTangent(TimesI(z)));
    if constexpr (kFunction == kSigmoid) {
      const Complex<V> e = Exponential<V>({hn::Neg(z.re), hn::Neg(z.im)});
      return Inverse<V>({OnlyWhere(hn::Abs(z.re) < Constant<V>(80), e.re + Constant<V>(1)), e.im});
    }
  }
};

template <Function kFunction>
struct Binary {
  template <typename V>
  static HWY_INLINE Complex<V> Evaluate(Complex<V> a, Complex<V> b) {
    if constexpr (kFunction == kSquaredDifference) {
      const Complex<V> d = {a.re - b.re, a.im - b.im};
      return Times({d.re, hn::Neg(d.im)}, d);
    }
    if constexpr (kFunction == kMul) return Times(a, b);
    if constexpr (kFunction == kDiv) return Over(a, b);
    if constexpr (kFunction == kPow) return Exponential(Times(b, Logarithm(a)));
  }
};

struct FromParts {
  template <typename V>
  static HWY_INLINE Complex<V> Evaluate(V re, V im) {
    return {re, im};
  }
};

// `z`, or NaN if a product of two such numbers could overflow or lose digits in double.
template <typename V>
HWY_INLINE Complex<V> Squarable(Complex<V> z) {
  const V size = hn::Abs(z.re) + hn::Abs(z.im);
  const auto in_range = hn::And(size > Constant<V>(0x1p-250), size < Constant<V>(0x1p250));
  return {OnlyWhere(in_range, z.re), z.im};
}

// For complex128, which has no wider type in which to square its arguments.
template <Function kFunction>
struct UnaryInRange {
  static HWY_INLINE auto Evaluate(Complex<Doubles> z) {
    return Unary<kFunction>::Evaluate(Squarable(z));
  }
};
struct QuotientInRange {
  static HWY_INLINE auto Evaluate(Complex<Doubles> a, Complex<Doubles> b) {
    return Over(Squarable(a), Squarable(b));
  }
};

template <typename F, typename V = Floats, typename Result = std::complex<float>>
ArrayFunction Costing(int cost) {
  return {RunArrayFunction<F, V, std::complex<float>, Result>, cost};
}

// What squares its argument, or may cancel, is computed in double.
ArrayFunction OfComplex64(Function function) {
  switch (function) {
    case kAbs:
      return Costing<Unary<kAbs>, Floats, float>(8);
    case kAngle:
      return Costing<Unary<kAngle>, Floats, float>(24);
    case kCos:
      return Costing<Unary<kCos>>(40);
    case kCosh:
      return Costing<Unary<kCosh>>(40);
    case kDiv:
      return Costing<Binary<kDiv>, Doubles>(24);
    case kExp:
      return Costing<Unary<kExp>>(30);
    case kLog:
      return Costing<Unary<kLog>, Doubles>(120);
    case kMul:
      return Costing<Binary<kMul>>(6);
    case kPow:
      return Costing<Binary<kPow>, Doubles>(240);
    case kReciprocal:
      return Costing<Unary<kReciprocal>, Doubles>(20);
    case kRsqrt:
      return Costing<Unary<kRsqrt>, Doubles>(70);
    case kSigmoid:
      return Costing<Unary<kSigmoid>, Doubles>(100);
    case kSin:
      return Costing<Unary<kSin>>(40);
    case kSinh:
      return Costing<Unary<kSinh>>(40);
    case kSqrt:
      return Costing<Unary<kSqrt>, Doubles>(50);
    case kSquare:
      return Costing<Unary<kSquare>>(4);
    case kTan:
      return Costing<Unary<kTan>>(50);
    case kTanh:
      return Costing<Unary<kTanh>>(50);
    case kSquaredDifference:
      return Costing<Binary<kSquaredDifference>>(6);
    case kReal:
      return Costing<Unary<kReal>, Floats, float>(3);
    case kImag:
      return Costing<Unary<kImag>, Floats, float>(3);
    case kOneMinus:
      return Costing<Unary<kOneMinus>>(4);
    case kSign:
      return Costing<Unary<kSign>>(12);
    case kExpm1:
      return Costing<Unary<kExpm1>, Doubles>(120);
    case kLog1p:
      return Costing<Unary<kLog1p>, Doubles>(120);
    case kComplex:
      return {RunArrayFunction<FromParts, Floats, float, std::complex<float>>, 3};
    case kConjugate:
      return Costing<Unary<kConjugate>>(4);
    default:
      return {};
  }
}

template <typename F, typename Result = std::complex<double>>
ArrayFunction WideCosting(int cost) {
  return {RunArrayFunction<F, Doubles, std::complex<double>, Result>, cost};
}

// The other functions would need a wider type to be accurate.
ArrayFunction OfComplex128(Function function) {
  switch (function) {
    case kAbs:
      return WideCosting<Unary<kAbs>, double>(24);
    case kAngle:
      return WideCosting<Unary<kAngle>, double>(70);
    case kComplex:
      return {RunArrayFunction<FromParts, Doubles, double, std::complex<double>>, 6};
    case kConjugate:
      return WideCosting<Unary<kConjugate>>(8);
    case kDiv:
      return WideCosting<QuotientInRange>(30);
    case kExp:
      return WideCosting<Unary<kExp>>(90);
    case kImag:
      return WideCosting<Unary<kImag>, double>(6);
    case kLog:
      return WideCosting<UnaryInRange<kLog>>(120);
    case kSign:
      return WideCosting<Unary<kSign>>(40);
    case kMul:
      return WideCosting<Binary<kMul>>(12);
    case kReal:
      return WideCosting<Unary<kReal>, double>(6);
    case kReciprocal:
      return WideCosting<UnaryInRange<kReciprocal>>(24);
    case kRsqrt:
      return WideCosting<UnaryInRange<kRsqrt>>(70);
    case kSqrt:
      return WideCosting<UnaryInRange<kSqrt>>(50);
    case kSquare:
      return WideCosting<Unary<kSquare>>(8);
    case kSquaredDifference:
      return WideCosting<Binary<kSquaredDifference>>(12);
    default:
      return {};
  }
}

ArrayFunction FindComplexFunctionOfTarget(Function function, bool is_wide) {
  return is_wide ? OfComplex128(function) : OfComplex64(function);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(FindComplexFunctionOfTarget);

ArrayFunction FindComplexFunction(Function function, Lane lane) {
  const bool is_wide = lane == Lane::kComplex128 || lane == Lane::kDouble;
  return HWY_DYNAMIC_DISPATCH(FindComplexFunctionOfTarget)(function, is_wide);
}

}  // namespace runnel::internal::simd
#endif
