#pragma once

#include <optional>

#include "runnel/simd/cpu/lane.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// How the vector routines see a type, if they know it.
constexpr std::optional<simd::Lane> LaneOf(DataType type) {
  using enum simd::Lane;
  switch (type) {
    case DT_FLOAT:
      return kFloat;
    case DT_DOUBLE:
      return kDouble;
    case DT_INT32:
    case DT_QINT32:
      return kInt32;
    case DT_INT64:
      return kInt64;
    case DT_INT8:
    case DT_QINT8:
      return kInt8;
    case DT_INT16:
    case DT_QINT16:
      return kInt16;
    case DT_BOOL:
    case DT_UINT8:
    case DT_QUINT8:
      return kUint8;
    case DT_UINT16:
    case DT_QUINT16:
      return kUint16;
    case DT_UINT32:
      return kUint32;
    case DT_UINT64:
      return kUint64;
    case DT_COMPLEX64:
      return kComplex64;
    case DT_COMPLEX128:
      return kComplex128;
    default:
      return std::nullopt;
  }
}

// For a real type or bool, but not half or bfloat16.
constexpr simd::Lane RealLaneOf(DataType type) { return LaneOf(type).value_or(simd::Lane::kFloat); }

}  // namespace runnel::internal
