// The arithmetic of reductions, scans and segments, one element at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <type_traits>

#include "runnel/simd/reduction/reduce.h"
#include "runnel/tensor/element_types.h"

namespace runnel::internal {

using simd::Fold;

// Integers are summed in 64 unsigned bits, where overflow wraps, and floats in double precision.
template <typename T>
using WideSum = std::conditional_t<
    std::is_integral_v<T>, uint64_t,
    std::conditional_t<std::is_floating_point_v<T>, double, std::complex<double>>>;

template <Fold kFold, typename T>
struct Folding {
  static constexpr bool kIsSum = kFold == Fold::kSum || kFold == Fold::kSumOfSquares;
  static constexpr bool kIsProduct = kFold == Fold::kProduct;

  using Element = T;
  using Total = std::conditional_t<kIsSum || (kIsProduct && std::is_integral_v<T>), WideSum<T>, T>;

  static Total Identity() {
    using Limits = std::numeric_limits<T>;
    if constexpr (kIsSum || kIsProduct) {
      return kIsSum ? Total(0) : Total(1);
    } else if constexpr (Limits::has_infinity) {
      return kFold == Fold::kMax ? -Limits::infinity() : Limits::infinity();
    } else {
      return kFold == Fold::kMax ? Limits::lowest() : Limits::max();
    }
  }

  static Total Term(T element) {
    const auto x = static_cast<Total>(element);
    if constexpr (kFold != Fold::kSumOfSquares) {
      return x;
    } else if constexpr (std::is_arithmetic_v<T>) {
      return x * x;
    } else {
      return x.real() * x.real() + x.imag() * x.imag();
    }
  }

  // An extreme is NaN if either operand is.
  static Total Combine(Total a, Total b) {
    if constexpr (kIsSum) {
      return a + b;
    } else if constexpr (kIsProduct) {
      return a * b;
    } else {
      if constexpr (std::is_floating_point_v<Total>) {
        if (std::isnan(b)) return b;
      }
      return kFold == Fold::kMax ? std::max(a, b) : std::min(a, b);
    }
  }
};

}  // namespace runnel::internal
