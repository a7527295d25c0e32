#pragma once

#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace runnel::internal::simd {

// Small numbers, numbers of any size, and the type's edges.
template <typename T>
std::vector<T> RandomLanes(std::mt19937_64& random, size_t count) {
  using Limits = std::numeric_limits<T>;
  const T edges[] = {T(),
                     static_cast<T>(-T()),
                     1,
                     Limits::lowest(),
                     Limits::max(),
                     Limits::infinity(),
                     static_cast<T>(-Limits::infinity()),
                     Limits::quiet_NaN()};
  std::vector<T> values(count);
  for (T& value : values) {
    const int small = static_cast<int>(random() % 999) - 499;
    if (random() % 8 == 0) {
      value = edges[random() % std::size(edges)];
    } else if constexpr (Limits::is_integer) {
      value = static_cast<T>(random() % 4 == 0 ? random() : small / 7);
    } else {
      value = random() % 8 == 0 ? std::ldexp(T(small / 200), random() % 66) : T(small) / 99;
    }
  }
  return values;
}

}  // namespace runnel::internal::simd
