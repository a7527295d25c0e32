#include "runnel/ops/special/piecewise_polynomial.h"

#include <cmath>
#include <memory>
#include <numbers>

namespace runnel::internal {

PiecewisePolynomial::PiecewisePolynomial(double (*function)(double), int end_exponent, int terms)
    : function_(function),
      pieces_(static_cast<uint64_t>(end_exponent - kLowestExponent) << (52 - kShift)),
      coefficients_(pieces_ * terms) {
  double cosines[kTerms<double>], points[kTerms<double>];
  for (int i = 0; i < terms; ++i) cosines[i] = std::cos(std::numbers::pi * (i + 0.5) / terms);
  for (uint64_t piece = 0; piece < pieces_; ++piece) {
    const double middle = Middle(kFirst + piece);
    const double radius = middle - std::bit_cast<double>((kFirst + piece) << kShift);
    double* const c = &coefficients_[piece * terms];
    for (int i = 0; i < terms; ++i) {
      const double x = middle + radius * cosines[i];
      points[i] = x - middle;
      c[i] = function(x);
    }
    // The method of Bjorck and Pereyra: divided differences give Newton's form of the polynomial,
    // which is then multiplied out.
    for (int k = 1; k < terms; ++k) {
      for (int i = terms - 1; i >= k; --i) c[i] = (c[i] - c[i - 1]) / (points[i] - points[i - k]);
    }
    for (int k = terms - 2; k >= 0; --k) {
      for (int i = k; i < terms - 1; ++i) c[i] -= points[k] * c[i + 1];
    }
  }
}

const PiecewisePolynomial* PiecewisePolynomial::Install(
    std::atomic<const PiecewisePolynomial*>& place, double (*function)(double), int end_exponent,
    int terms) {
  auto made = std::make_unique<PiecewisePolynomial>(function, end_exponent, terms);
  const PiecewisePolynomial* earlier = nullptr;
  return place.compare_exchange_strong(earlier, made.get()) ? made.release() : earlier;
}

}  // namespace runnel::internal
