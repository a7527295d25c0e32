// Continued fractions, of plain numbers or of numbers that carry a derivative.
#pragma once

#include <cmath>
#include <utility>

namespace runnel::internal {

// The share of a sum that a result of type T may leave out.
template <typename T>
inline constexpr double kNegligibleShare = sizeof(T) == sizeof(float) ? 1e-9 : 1e-16;

// A value and its derivative.
struct Dual {
  Dual(double value, double slope = 0) : value(value), slope(slope) {}

  friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.slope - b.slope}; }
  friend Dual operator*(Dual a, double b) { return {a.value * b, a.slope * b}; }
  friend Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend Dual operator/(Dual a, Dual b) {
    const double inverse = 1 / b.value, quotient = a.value * inverse;
    return {quotient, (a.slope - quotient * b.slope) * inverse};
  }

  double value, slope;
};

inline double Magnitude(double x) { return std::abs(x); }
inline double Magnitude(Dual x) { return std::abs(x.value) + std::abs(x.slope); }

// 1 / (first + a(1) / (b(1) + a(2) / (b(2) + ...))), where terms(k) gives a(k) and b(k), which must
// be of moderate size. It stops after a few thousand terms, whatever they are.
template <typename Number, typename Terms>
Number ContinuedFraction(Number first, double tolerance, Terms terms) {
  // Two successive convergents, whose difference is `gap` over the product of their denominators.
  Number above = 1, below = first, last_above = 0, last_below = 1, gap = 1;
  for (int k = 1; k < 4000 && Magnitude(gap) > tolerance * Magnitude(above * last_below); ++k) {
    const auto [a, b] = terms(k);
    last_above = std::exchange(above, b * above + a * last_above);
    last_below = std::exchange(below, b * below + a * last_below);
    gap = gap * a;
    if (const double size = Magnitude(below); size > 1e50 || (size < 1e-50 && size > 0))
        [[unlikely]] {
      for (Number* x : {&above, &below, &last_above, &last_below, &gap, &gap}) *x = *x * (1 / size);
    }
  }
  return above / below;
}

}  // namespace runnel::internal
