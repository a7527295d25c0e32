// A quick stand-in for a slow, smooth function of one number.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

namespace runnel::internal {

// Cuts each binade of [2^kLowestExponent, 2^end_exponent) into 16 pieces, and interpolates the
// function at each piece's Chebyshev points. That adds no error of its own if the function has no
// singularity nearer than 0 is, and grows or turns by no more than e or a radian within a piece.
class PiecewisePolynomial {
 public:
  static constexpr int kLowestExponent = -11;
  // The terms that a result of type T needs.
  template <typename T>
  static constexpr int kTerms = sizeof(T) == sizeof(float) ? 8 : 13;

  PiecewisePolynomial(double (*function)(double), int end_exponent, int terms);

  // Makes a table and leaves it in `place` for good, unless another thread is first. It gives the
  // one that stays. No thread waits, so the child of a fork() cannot wait for one that it lacks.
  static const PiecewisePolynomial* Install(std::atomic<const PiecewisePolynomial*>& place,
                                            double (*function)(double), int end_exponent,
                                            int terms);

  // The function's value, from the function itself where no piece holds `x`.
  template <typename T>
  [[gnu::always_inline]] double At(double x) const {
    const uint64_t leading = std::bit_cast<uint64_t>(x) >> kShift;
    if (leading - kFirst >= pieces_) [[unlikely]] {
      return function_(x);
    }
    const double* const coefficients = coefficients_.data() + (leading - kFirst) * kTerms<T>;
    const double t = x - Middle(leading), square = t * t;
    // Two chains of half the length.
    double high = coefficients[kTerms<T> - 1], low = coefficients[kTerms<T> - 2];
#pragma GCC unroll 8
    for (int i = kTerms<T> - 3; i > 0; i -= 2) {
      high = high * square + coefficients[i];
      if (i > 1 || kTerms<T> % 2 == 0) low = low * square + coefficients[i - 1];
    }
    if constexpr (kTerms<T> % 2 == 0) return low + high * t;
    return coefficients[0] + (low + high * t) * t;
  }

 private:
  // What is left of a double after this shift numbers its piece: the sign, the exponent and 4 bits.
  static constexpr int kShift = 48;
  static constexpr uint64_t kFirst = uint64_t{1023 + kLowestExponent} << (52 - kShift);

  static double Middle(uint64_t leading) {
    return std::bit_cast<double>((2 * leading + 1) << (kShift - 1));
  }

  double (*function_)(double);
  uint64_t pieces_;
  // By piece, and then by power of the distance from its middle.
  std::vector<double> coefficients_;
};

// kFunction(x), accurate enough for a result of type T. The first call makes the table.
template <typename T, double (*kFunction)(double), int kEndExponent = 5>
[[gnu::always_inline]] inline double Tabulated(double x) {
  static constinit std::atomic<const PiecewisePolynomial*> place = nullptr;
  const PiecewisePolynomial* table = place.load(std::memory_order_acquire);
  if (!table) [[unlikely]] {
    table = PiecewisePolynomial::Install(place, kFunction, kEndExponent,
                                         PiecewisePolynomial::kTerms<T>);
  }
  return table->template At<T>(x);
}

}  // namespace runnel::internal
