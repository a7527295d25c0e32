#pragma once

#include "runnel/simd/gemm/tile_family.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// The family of tiles that multiplies a type on this CPU, or null if there is none. Its `operand`
// is the type's simd::Element.
inline const simd::TileFamily* TilesFor(DataType type) {
  using enum simd::Element;
  switch (type) {
    case DT_FLOAT:
      return &simd::RealTiles(kFloat);
    case DT_DOUBLE:
      return &simd::RealTiles(kDouble);
    case DT_COMPLEX64:
      return &simd::ComplexTiles(kFloat);
    case DT_INT8:
    case DT_UINT8:
      return &simd::RealTiles(kInt8);
    case DT_INT16:
    case DT_UINT16:
      return &simd::RealTiles(kInt16);
    case DT_INT32:
    case DT_UINT32:
      return &simd::RealTiles(kInt32);
    case DT_INT64:
    case DT_UINT64:
      return &simd::RealTiles(kInt64);
    default:
      return nullptr;
  }
}

}  // namespace runnel::internal
