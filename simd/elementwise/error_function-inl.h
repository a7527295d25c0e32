// The error function and its kin. What vector_math-inl.h says of its functions holds here too.

// Highway includes this file once for each target.
#if defined(RUNNEL_SIMD_ERROR_FUNCTION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_ERROR_FUNCTION_INL_H_
#undef RUNNEL_SIMD_ERROR_FUNCTION_INL_H_
#else
#define RUNNEL_SIMD_ERROR_FUNCTION_INL_H_
#endif

#include <numbers>

#include "hwy/highway.h"
#include "runnel/simd/elementwise/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE::math {

// erf(a), from 0 to where it rounds to 1.
template <typename V>
HWY_INLINE V ErfBeforeSaturation(V a) {
  const V square = a * a;
  if constexpr (kHoldsFloats<V>) {
    return a *
           Polynomial(square, 1.12837911f, 0.190406442f, 0.0527487248f, 0.00376561703f,
                      0.00028488299f, 2.05009087e-06f) /
           Polynomial(square, 1.f, 0.50207603f, 0.114109106f, 0.0149692167f, 0.00116253598f,
                      3.80917663e-05f);
  } else {
    return a *
           Polynomial(square, 1.1283791670955126, 0.22013632906919353, 0.06611492448580308,
                      0.006887542997470209, 0.0008554678492478189, 5.6920032514921444e-05,
                      3.899036339077676e-06, 1.6939136203379865e-07, 6.756900065234515e-09,
                      1.7188096173212129e-10, 3.3358223982411345e-12, 2.2274681251966738e-14,
                      1.5722338207449746e-17) /
           Polynomial(square, 1.0, 0.5284240754247789, 0.1347341847285529, 0.02198243723096619,
                      0.0025640952221902573, 0.00022602352913316204, 1.5492737405037016e-05,
                      8.34656484820806e-07, 3.513833280687833e-08, 1.124006928628052e-09,
                      2.5482534471903956e-11, 3.319356196809461e-13, 8.854896159232642e-16);
  }
}

// 7 ULP in float and 10 in double, and never beyond 1.
template <typename V>
HWY_INLINE V Erf(V x) {
  // From here on the result rounds to 1.
  const auto saturation = Constant<V>(kHoldsFloats<V> ? 3.92 : 5.93);
  const auto one = Constant<V>(1);
  const V a = Abs(x);
  return CopySign(IfThenElse(a > saturation, one, AtMost(ErfBeforeSaturation(a), one)), x);
}

// erfc underflows beyond this.
template <typename V>
inline constexpr double kErfcUnderflow = kHoldsFloats<V> ? 10.2 : 27.3;

// scale * erfc(a) e^(a^2), for 0 <= a <= kErfcUnderflow and a `scale` that is a power of two.
template <typename V>
HWY_INLINE V ScaledErfc(V a, double scale) {
  if constexpr (kHoldsFloats<V>) {
    return Polynomial(a, scale, scale * 1.23645473f, scale * 0.72945261f, scale * 0.228150859f,
                      scale * 0.0325545259f) /
           Polynomial(a, 1.f, 2.36483431f, 2.39787483f, 1.32133329f, 0.40441379f, 0.0577006787f);
  } else {
    return Constant<V>(scale) *
           Polynomial(a, 1.0, 2.1901348620768917, 2.3730013128673924, 1.6334693968208238,
                      0.7795183765081137, 0.26635168108266644, 0.06515415072038722,
                      0.011039977097236362, 0.0011847158442759573, 6.223326945260044e-05) /
           Polynomial(a, 1.0, 3.318514029172395, 5.117543409100216, 4.841737515238167,
                      3.1216521097280987, 1.4383517158369143, 0.4818248385001837,
                      0.11653265229592351, 0.019623002722273276, 0.0020998541603651213,
                      0.00011030559809604981);
  }
}

// 9 ULP.
template <typename V>
HWY_INLINE V Erfc(V x) {
  // The exponential would magnify the error of a rounded square, but `high` has an exact one.
  const V a = AtMost(Abs(x), Constant<V>(kErfcUnderflow<V>));
  const V high = FromBits(ToBits(a) & ConstantBits<V>(~uint64_t{0} << (kHoldsFloats<V> ? 12 : 27)));
  const V rest = (high - a) * (high + a);
  const V exp_rest = Polynomial(rest, 1, 1, 0.5, 1. / 6, 1. / 24);
  const V tail = ExpOfNonPositive(MinusAbs(high * high)) * (exp_rest * ScaledErfc(a, 1));
  return IfThenElse(x < Constant<V>(0), Constant<V>(2) - tail, tail);
}

// x (1 + erf(x / sqrt(2))) / 2. 6 ULP for x >= -1; below, the error grows with x^2 as the
// function's own sensitivity does. Like that product, it is NaN at -infinity.
template <typename V>
HWY_INLINE V Gelu(V x) {
  const V a = AtMost(Abs(x) * Constant<V>(std::numbers::sqrt2 / 2), Constant<V>(kErfcUnderflow<V>));
  const V tail = ExpOfNonPositive(x * x * Constant<V>(-0.5)) * ScaledErfc(a, 0.5);
  return x * IfThenElse(x < Constant<V>(0), tail, Constant<V>(1) - tail);
}

// x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2, with the same remarks as Gelu.
template <typename V>
HWY_INLINE V GeluTanh(V x) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * Sigmoid(x * Polynomial(x * x, kScale, kScale * 0.044715));
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_ERROR_FUNCTION_INL_H_
