// half and bfloat16, the narrow floats, which are stored in 16 bits and computed in float.
#pragma once

#include "runnel/simd/elementwise/convert.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

inline bool IsNarrowFloat(DataType type) { return type == DT_HALF || type == DT_BFLOAT16; }
inline DataType Widened(DataType type) { return IsNarrowFloat(type) ? DT_FLOAT : type; }

// Convert `count` elements of a narrow `type`, from the one at `first` on.
inline void WidenFloats(DataType type, const void* narrow, size_t first, size_t count,
                        float* wide) {
  (type == DT_HALF ? simd::HalfToFloat : simd::Bfloat16ToFloat)(
      static_cast<const uint16_t*>(narrow) + first, wide, count);
}
inline void NarrowFloats(DataType type, void* narrow, size_t first, size_t count,
                         const float* wide) {
  (type == DT_HALF ? simd::FloatToHalf : simd::FloatToBfloat16)(
      wide, static_cast<uint16_t*>(narrow) + first, count);
}

}  // namespace runnel::internal
