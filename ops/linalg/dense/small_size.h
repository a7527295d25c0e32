// Small matrices are factored by plain loops, since vectors would cost more than they save.
#pragma once

#include <cstdint>
#include <type_traits>

#include "runnel/simd/linalg/matrix_span.h"

namespace runnel::internal::linalg {

inline constexpr int64_t kLargestSmallSize = 10;

// Returns loops(n), where n is `size`. For the sizes of geometry it is a constant, so that the
// compiler unrolls the loops.
template <typename T, typename Loops>
auto WithSmallSize(int64_t size, Loops loops) {
  if constexpr (kIsReal<T>) {
    if (size == 2) return loops(std::integral_constant<int64_t, 2>());
    if (size == 3) return loops(std::integral_constant<int64_t, 3>());
    if (size == 4) return loops(std::integral_constant<int64_t, 4>());
  }
  return loops(size);
}

// Precedes an outer loop whose count may be that constant.
#define RUNNEL_UNROLLED_IF_SMALL _Pragma("GCC unroll 4")

// x / divisor for many x. Complex division is slow, so there it is done once.
template <typename T>
class Divisor {
 public:
  explicit Divisor(T divisor) : value_(kIsReal<T> ? divisor : T(1) / divisor) {}
  friend T operator/(T x, Divisor d) { return kIsReal<T> ? x / d.value_ : Times(x, d.value_); }

 private:
  T value_;
};

}  // namespace runnel::internal::linalg
