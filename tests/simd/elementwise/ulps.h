#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "runnel/simd/cpu/lane.h"

namespace runnel::internal::simd {

using Exact = long double;

// Whether two numbers are equal and have one sign, or are both NaN.
template <typename T>
bool Same(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// The error in units in the last place of `exact`. Infinite if the sign is wrong, or if a zero, an
// infinity or a NaN is.
template <typename T>
double Ulps(Exact exact, T got) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(exact)) return std::isnan(got) ? 0 : INFINITY;
  if (std::isnan(got) || std::signbit(got) != std::signbit(rounded)) return INFINITY;
  if (std::isinf(rounded) || exact == 0) return got == rounded ? 0 : INFINITY;
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent) - Limits::digits;
  return static_cast<double>(std::ldexp(std::abs(got - exact), -exponent));
}

}  // namespace runnel::internal::simd
