// Naming the type of a loop's elements while running, since Highway cannot dispatch a template.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace runnel::internal::simd {

enum class Lane : uint8_t {
  kFloat,
  kDouble,
  kInt32,
  kInt64,
  kInt8,
  kInt16,
  kUint8,  // Also a bool that is read, which holds 0 or 1.
  kUint16,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
};

// Of a real number or a bool.
template <typename T>
inline constexpr Lane kLaneOf =
    std::is_same_v<T, float>    ? Lane::kFloat
    : std::is_same_v<T, double> ? Lane::kDouble
    : sizeof(T) == 1            ? (std::is_signed_v<T> ? Lane::kInt8 : Lane::kUint8)
    : sizeof(T) == 2            ? (std::is_signed_v<T> ? Lane::kInt16 : Lane::kUint16)
    : sizeof(T) == 4            ? (std::is_signed_v<T> ? Lane::kInt32 : Lane::kUint32)
                                : (std::is_signed_v<T> ? Lane::kInt64 : Lane::kUint64);

// Returns pick.operator()<T>() for the type of a real number, and a value-initialised result for
// any other.
template <typename Pick>
auto ForRealLane(Lane lane, Pick pick) -> decltype(pick.template operator()<float>()) {
  switch (lane) {
    case Lane::kFloat:
      return pick.template operator()<float>();
    case Lane::kDouble:
      return pick.template operator()<double>();
    case Lane::kInt32:
      return pick.template operator()<int32_t>();
    case Lane::kInt64:
      return pick.template operator()<int64_t>();
    case Lane::kInt8:
      return pick.template operator()<int8_t>();
    case Lane::kInt16:
      return pick.template operator()<int16_t>();
    case Lane::kUint8:
      return pick.template operator()<uint8_t>();
    case Lane::kUint16:
      return pick.template operator()<uint16_t>();
    case Lane::kUint32:
      return pick.template operator()<uint32_t>();
    case Lane::kUint64:
      return pick.template operator()<uint64_t>();
    case Lane::kComplex64:
    case Lane::kComplex128:
      break;
  }
  return {};
}

constexpr size_t SizeOf(Lane lane) {
  constexpr uint8_t kSizes[] = {4, 8, 4, 8, 1, 2, 1, 2, 4, 8, 8, 16};
  return kSizes[static_cast<size_t>(lane)];
}

// Returns pick.operator()<T>() for the unsigned integer T of 1, 2, 4 or 8 bytes, and a
// value-initialised result for any other size.
template <typename Pick>
auto ForWord(size_t bytes, Pick pick) -> decltype(pick.template operator()<uint8_t>()) {
  if (bytes == 1) return pick.template operator()<uint8_t>();
  if (bytes == 2) return pick.template operator()<uint16_t>();
  if (bytes == 4) return pick.template operator()<uint32_t>();
  if (bytes == 8) return pick.template operator()<uint64_t>();
  return decltype(pick.template operator()<uint8_t>())();
}

// The type in which arithmetic on T wraps around. It gives signed and unsigned integers the same
// bits, so one loop serves both.
template <typename T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

// Computes `count` results from an array for each argument. `output` may be one of the inputs that
// has its type, but may not overlap one otherwise.
using Loop = void (*)(const void* const* inputs, void* output, size_t count);

}  // namespace runnel::internal::simd
