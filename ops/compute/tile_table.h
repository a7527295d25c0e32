#pragma once

#include "runnel/ops/kernel/narrow_weights.h"
#include "runnel/simd/bfloat16/kernels.h"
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
    case DT_COMPLEX128:
      return &simd::ComplexTiles(kDouble);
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

// That for the product or convolution that `s` sets up, with so many columns.
inline const simd::TileFamily& TilesOf(const KernelSetup& s, size_t columns) {
  if (MultipliesBfloat16(s.attrs())) return simd::Bfloat16Kernels::Best().TilesFor(columns);
  return *TilesFor(s.output_type(0));
}

// The element of a tensor that those tiles read or write.
inline simd::Element ElementOf(DataType type) {
  return type == DT_BFLOAT16 ? simd::Element::kBfloat16 : TilesFor(type)->operand;
}

}  // namespace runnel::internal
