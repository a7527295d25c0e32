// Running a test of a vector loop on numbers of every type.
#pragma once

#include <cstdint>
#include <random>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "runnel/simd/cpu/lane.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {

// Calls body.operator()<T>() for each number type, on each target.
template <typename Body>
void ForEachTargetAndType(Body body) {
  const auto run = [&]<typename... T>() {
    (
        [&] {
          SCOPED_TRACE(typeid(T).name());
          body.template operator()<T>();
        }(),
        ...);
  };
  ForEachTarget([&] {
    run.template operator()<float, double, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t,
                            int64_t, uint64_t>();
  });
}

// Odd integers of any size, whose products do not wrap to zero, or floating-point numbers near 1.
template <typename T>
std::vector<T> RandomNumbers(size_t count) {
  std::vector<T> numbers(count);
  std::mt19937_64 engine(count);
  for (T& x : numbers) {
    x = std::is_integral_v<T> ? static_cast<T>(engine() | 1)
                              : static_cast<T>(0.9 + 0.2 * 0x1p-64 * static_cast<double>(engine()));
  }
  return numbers;
}

}  // namespace runnel::internal::simd
