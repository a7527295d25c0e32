#pragma once

#include <limits>

#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// The largest finite value of a floating-point type.
inline double LargestFinite(DataType type) {
  switch (type) {
    case DT_HALF:
      return 0x1.ffcp15;
    case DT_BFLOAT16:
      return 0x1.fep127;
    case DT_FLOAT:
      return std::numeric_limits<float>::max();
    default:
      return std::numeric_limits<double>::max();
  }
}

}  // namespace runnel::internal
