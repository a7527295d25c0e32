#pragma once

#include <cstddef>
#include <cstdint>

namespace runnel::internal::simd {

// The type of the elements that an element-wise routine takes.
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
};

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
      break;
  }
  return {};
}

// Computes `count` results from an array for each argument. `output` may be one of the inputs that
// has its type, but may not overlap one otherwise.
using Loop = void (*)(const void* const* inputs, void* output, size_t count);

}  // namespace runnel::internal::simd
