// Element-wise arithmetic from two arrays of codes to a third.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/quantized/requantization.h"

namespace runnel::internal::simd {

// With x and y the operands, each less its zero point and times its scale, a result is
//   round(clamp(operation(x, y) + zero, low, high)).
struct ByteArithmetic {
  enum class Operation : uint8_t { kSum, kProduct, kSquaredSum };

  struct Operand {
    ByteCoding coding;
    float scale = 1;
    bool is_scalar = false;  // One element serves all results.
  };

  // The output may be an input.
  void operator()(const void* const* inputs, void* output, size_t count) const;

  Operation operation;
  Operand operands[2];
  bool second_is_float = false;  // It then has no zero point. No result may be NaN.
  float zero = 0;
  float low = 0;
  float high = 0;
};

}  // namespace runnel::internal::simd
