// Naming the type of a loop's elements while running, since Highway cannot dispatch a template.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace runnel::internal::simd {

// A float, a double, or an integer of 1, 2, 4 or 8 bytes. A bool counts as an unsigned byte.
struct NumberType {
  template <typename T>
  static constexpr NumberType Of() {
    static_assert(std::is_arithmetic_v<T>);
    return {sizeof(T), std::is_floating_point_v<T>, std::is_signed_v<T>};
  }

  bool operator==(const NumberType&) const = default;

  uint8_t bytes;
  bool is_floating;
  bool is_signed;
};

// Returns pick.operator()<T>() for the unsigned integer T of 1, 2, 4 or 8 bytes.
template <typename Pick>
auto ForWord(size_t bytes, Pick pick) {
  if (bytes == 1) return pick.template operator()<uint8_t>();
  if (bytes == 2) return pick.template operator()<uint16_t>();
  if (bytes == 4) return pick.template operator()<uint32_t>();
  return pick.template operator()<uint64_t>();
}

// Returns pick.operator()<T>() for the T that `type` names.
template <typename Pick>
auto ForNumberType(NumberType type, Pick pick) {
  if (type == NumberType::Of<float>()) return pick.template operator()<float>();
  if (type == NumberType::Of<double>()) return pick.template operator()<double>();
  return ForWord(type.bytes, [&]<typename Word>() {
    return type.is_signed ? pick.template operator()<std::make_signed_t<Word>>()
                          : pick.template operator()<Word>();
  });
}

// The type in which arithmetic on T wraps around. It gives signed and unsigned integers the same
// bits, so one loop serves both.
template <typename T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

}  // namespace runnel::internal::simd
