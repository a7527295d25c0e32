// Winograd's transforms along one axis.

#if defined(RUNNEL_SIMD_WINOGRAD_AXIS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_WINOGRAD_AXIS_INL_H_
#undef RUNNEL_SIMD_WINOGRAD_AXIS_INL_H_
#else
#define RUNNEL_SIMD_WINOGRAD_AXIS_INL_H_
#endif

#include <array>
#include <cstddef>

#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Interpolates at kPoints places: 0, then some pairs p and -p, and infinity. A single point is the
// axis as it is.
template <typename T, size_t kPoints>
class AxisTransform {
 public:
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;

  // What tap `tap` of `taps` adds to a point of the filter.
  static constexpr double FilterWeight(size_t point, size_t tap, size_t taps) {
    if (point == kPoints - 1) return tap == taps - 1;
    const size_t own = point == 0 ? kPairs : (point - 1) / 2;
    const double p = point == 0 ? 0 : point % 2 == 1 ? kPlaces[own] : -kPlaces[own];
    double divisor = point == 0 ? 1 : 2 * p * p;
    for (size_t i = 0; i < kPairs; ++i) divisor *= i == own ? 1 : p * p - kPlaces[i] * kPlaces[i];
    return Power(p, tap) / divisor;
  }

  // Each point weights the pixels by the polynomial whose roots are the other points.
  static HWY_INLINE void Input(const Vector (&x)[kPoints], Vector (&y)[kPoints]) {
    if constexpr (kPoints == 1) {
      y[0] = x[0];
    } else {
      RUNNEL_UNROLLED for (size_t i = 0; i < kPairs; ++i) {
        const Vector odd = WithoutPair(i, x + 1), even = WithoutPair(i, x + 2);
        y[2 * i + 1] = Axpy(kPlaces[i], odd, even);
        y[2 * i + 2] = kPlaces[i] == 1 ? hn::Sub(even, odd)
                                       : hn::NegMulAdd(hn::Set(Tag(), kPlaces[i]), odd, even);
        if (i > 0) continue;
        y[0] = Axpy(-kPlaces[0] * kPlaces[0], WithoutPair(0, x), even);
        y[kPoints - 1] = Axpy(-kPlaces[0] * kPlaces[0], odd, WithoutPair(0, x + 3));
      }
    }
  }

  // Pixel j weights each point by the j-th power of its place.
  template <size_t kSide>
  static HWY_INLINE void Output(const Vector (&x)[kPoints], Vector (&y)[kSide]) {
    RUNNEL_UNROLLED for (size_t j = 0; j < kSide; ++j) {
      const bool has_end = j == 0 || j + 1 == kSide;
      y[j] = x[j == 0 ? 0 : kPoints - 1];
      RUNNEL_UNROLLED for (size_t i = 0; i < kPairs; ++i) {
        const Vector &plus = x[2 * i + 1], &minus = x[2 * i + 2];
        const Vector pair = j % 2 == 0 ? hn::Add(plus, minus) : hn::Sub(plus, minus);
        const double weight = kPowers[i][j];
        y[j] = has_end || i > 0 ? Axpy(weight, pair, y[j]) : hn::Mul(hn::Set(Tag(), weight), pair);
      }
    }
  }

 private:
  static constexpr size_t kPairs = (kPoints - 1) / 2;
  // With places on either side of 1 their powers stay near 1, which loses less to rounding than 1
  // and 2 do; and these powers are exact in a float.
  static constexpr std::array<double, 3> kPlaces = kPairs == 2   ? std::array{0.625, 1.5, 0.0}
                                                   : kPairs == 3 ? std::array{1.0, 0.5, 2.0}
                                                                 : std::array{1.0, 0.0, 0.0};

  static constexpr double Power(double x, size_t exponent) {
    return exponent == 0 ? 1 : x * Power(x, exponent - 1);
  }
  static constexpr auto kPowers = [] {
    std::array<std::array<double, 4>, 3> powers{};
    for (size_t i = 0; i < 3; ++i) {
      powers[i] = {1, kPlaces[i], kPlaces[i] * kPlaces[i], kPlaces[i] * kPlaces[i] * kPlaces[i]};
    }
    return powers;
  }();

  // a * x + y, for a constant `a`.
  static HWY_INLINE Vector Axpy(double a, Vector x, Vector y) {
    if (a == 1) return hn::Add(y, x);
    if (a == -1) return hn::Sub(y, x);
    return hn::MulAdd(hn::Set(Tag(), static_cast<T>(a)), x, y);
  }

  // Weights x[0], x[2] and so on by the even polynomial whose roots are the pairs but `pair`.
  static HWY_INLINE Vector WithoutPair(size_t pair, const Vector* x) {
    if constexpr (kPairs == 1) {
      return x[0];
    } else if constexpr (kPairs == 2) {
      return Axpy(-kPowers[1 - pair][2], x[0], x[2]);
    } else {
      const double s = kPowers[(pair + 1) % 3][2], t = kPowers[(pair + 2) % 3][2];
      return Axpy(s * t, x[0], Axpy(-s - t, x[2], x[4]));
    }
  }
};

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_WINOGRAD_AXIS_INL_H_
