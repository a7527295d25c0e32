// Powers and the gamma functions, which are computed in double for either type.
#include "runnel/simd/elementwise/array_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/power_and_gamma.cc"
#include "hwy/foreach_target.h"
#include "runnel/simd/elementwise/array_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace math;

using V = Bundle<Doubles>;

HWY_INLINE Doubles Of(double value) { return Constant<V>(value); }

// A number with twice a double's digits.
struct TwoParts {
  V high;
  V low;
};

// The exact sum, if |a| >= |b| or a is zero.
template <typename A>
HWY_INLINE TwoParts ExactSum(A a, V b) {
  const V sum = a + b;
  return {sum, (a - sum) + b};
}

// log(x) to about 66 bits, for a positive, finite x. Needs a fused multiply-add.
HWY_INLINE TwoParts PreciseLog(V x) {
  // log(1 + f) = 2 s + 2 s^3 / 3 + ..., where s = f / (2 + f). Those two terms need both parts.
  const auto [n, f] = SplitIntoBinade(x);
  const TwoParts divisor = ExactSum(Of(2), f);
  const V inverse = Of(1) / divisor.high;
  const V s = f * inverse;
  const V s_low = NegMulAdd(s, divisor.low, NegMulAdd(s, divisor.high, f)) * inverse;
  const V square = s * s;
  const V cube = square * s;
  const V cube_low =
      MulAdd(Of(3) * square, s_low, MulAdd(MulSub(s, s, square), s, MulSub(square, s, cube)));
  const Doubles two_thirds = Of(2. / 3);
  const V second = cube * two_thirds;
  // Its first coefficient is what rounding took from 2 / 3.
  const V higher = Polynomial(square, 0x1.5555555555555p-55, 0.3999999999999998, 0.2857142857144513,
                              0.22222222217533286, 0.18181818870652464, 0.15384556850560782,
                              0.13336318122553772, 0.11674805705926883, 0.11989108580329293);
  const V second_low =
      MulAdd(cube, higher, MulAdd(cube_low, two_thirds, MulSub(cube, two_thirds, second)));

  const TwoParts first_two = ExactSum(n * Of(Format<V>::kLn2High), s + s);
  const TwoParts all = ExactSum(first_two.high, second);
  const V rest = MulAdd(n, Of(Format<V>::kLn2Low), MulAdd(s_low, Of(2), second_low));
  return ExactSum(all.high, first_two.low + all.low + rest);
}

// x^y for a positive, finite x. Only the last rounding is large, so a power that is a double, such
// as 10^2, is exact.
HWY_INLINE V PrecisePower(V x, V y) {
  using F = Format<V>;
  const TwoParts log = PreciseLog(x);
  const V exponent = y * log.high;
  const V exponent_low = MulAdd(y, log.low, MulSub(y, log.high, exponent));

  const Doubles rounder = Of(F::kRounder + 2 * F::kBias);
  const V rounded = MulAdd(exponent, Of(std::numbers::log2e), rounder);
  const V n = rounded - rounder;
  const auto [r, r_low] =
      ExactSum(NegMulAdd(n, Of(F::kLn2High), exponent), NegMulAdd(n, Of(F::kLn2Low), exponent_low));
  const TwoParts linear = ExactSum(Of(1), r);
  const V rest = MulAdd(ExpCurvature(r), r * r, MulAdd(r_low, linear.high, linear.low));
  // A subnormal result would be rounded twice.
  return OnlyWhere(Abs(exponent) < Of(708), TimesPowerOfTwo(linear.high + rest, ToBits(rounded)));
}

// For floats, a double's own digits are enough.
template <typename T>
struct Power {
  static HWY_INLINE V Evaluate(V x, V y) {
    const Doubles zero = Of(0);
    const V a = Abs(x);
    const V any_size = std::is_same_v<T, float> ? Exp(y * LogOfOrdinary(a)) : PrecisePower(a, y);
    const V size = OnlyWhere(a + Abs(y) < Of(kInfinity), any_size);
    if (HWY_LIKELY(HoldsNowhere<V>(x < Of(std::numeric_limits<double>::denorm_min())))) return size;

    const V parity = NegMulAdd(Floor(Abs(y) * Of(0.5)), Of(2), Abs(y));
    const V magnitude = IfThenElse(Eq(x, zero), OnlyWhere(y > zero, a), size);
    const V unless_odd = IfThenElse(x < zero, OnlyWhere(Eq(parity, zero), magnitude), magnitude);
    return IfThenElse(Eq(parity, Of(1)), CopySign(magnitude, x), unless_odd);
  }
};

struct LogGamma {
  static HWY_INLINE V Evaluate(V x) {
    const Doubles one = Of(1);
    const V log = LogOfOrdinary(x);
    const auto is_small = x < one;
    const auto is_large = x > Of(12);

    // From 1 to 12, lgamma(u + 1) is u (u - 1), which holds its zeros, times a rational function.
    const V u = IfThenElse(is_small, x, x - one);
    const V above =
        u * (u - one) *
        Polynomial(u, 0.5772156649015328, 1.7804017953597275, 2.168224146882008, 1.3355928832429425,
                   0.4448172472344187, 0.07994679689206087, 0.007380237207026576,
                   0.00031517431865702735, 5.0724247234192634e-06, 1.877610050233954e-08);
    const V below = Polynomial(u, 1.0, 3.5093523739135604, 4.978145133742064, 3.683480632856771,
                               1.5354267342980619, 0.3652159742565525, 0.048262533714013525,
                               0.0033208912781842142, 0.00010561076573330034,
                               1.2342666746341695e-06, 2.996311155885444e-09);
    const V ratio = IfThenElse(is_large, one, above) / IfThenElse(is_large, x, below);

    // Stirling's series. Its constant is (log(2 pi) - 1) / 2.
    const V series = Polynomial(ratio * ratio, 0.08333333333326727, -0.002777777650481338,
                                0.0007935844906968048, -0.000582399592662288);
    const V stirling =
        MulAdd(x - Of(0.5), log - one, MulAdd(series, ratio, Of(0.4189385332046727)));
    const V result = IfThenElse(is_large, stirling, ratio - IfThenElse(is_small, log, Of(-0.0)));
    return OnlyWhere(And(x > Of(0), x < Of(1e300)), result);
  }
};

struct Digamma {
  static HWY_INLINE V Evaluate(V x) {
    // digamma(x) = digamma(x + 8) - the sum of 1 / (x + k) for k from 0 to 7. Those terms pair up
    // as (2 x + 7) / (t + k (7 - k)), and the pairs are put over one denominator.
    const V t = x * (x + Of(7));
    const V outer = t * (t + Of(12));
    const V inner = (t + Of(6)) * (t + Of(10));
    const V above = MulAdd(t + Of(6), inner, (t + Of(8)) * outer) * MulAdd(x, Of(4), Of(14));

    const V far = x + Of(8);
    const V inverse = Of(1) / far;
    const V series = Polynomial(inverse * inverse, 0.08333333333332582, -0.00833333332388731,
                                0.0039682500030062936, -0.004165897505127734, 0.007499507363705706,
                                -0.017270184673999066);
    const V at_far = NegMulAdd(MulAdd(series, inverse, Of(0.5)), inverse, LogOfOrdinary(far));
    return OnlyWhere(And(x > Of(1e-300), x < Of(1e30)), at_far - above / (outer * inner));
  }
};

template <typename T>
ArrayFunction Find(Function function) {
  if (function == Function::kLgamma) return {RunArrayFunction<LogGamma, V, T>, 60};
  if (function == Function::kDigamma) return {RunArrayFunction<Digamma, V, T>, 60};
  if constexpr (std::is_same_v<T, float> || HWY_NATIVE_FMA) {
    if (function == Function::kPow) return {RunArrayFunction<Power<T>, V, T>, 60};
  }
  return {};
}

ArrayFunction FindPowerOrGammaOfTarget(Function function, Lane lane) {
  if (lane == Lane::kFloat) return Find<float>(function);
  return lane == Lane::kDouble ? Find<double>(function) : ArrayFunction();
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(FindPowerOrGammaOfTarget);

ArrayFunction FindPowerOrGamma(Function function, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindPowerOrGammaOfTarget)(function, lane);
}

}  // namespace runnel::internal::simd
#endif
