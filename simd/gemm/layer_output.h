#pragma once

#include <cstddef>

#include "runnel/simd/elementwise/activation.h"
#include "runnel/simd/gemm/element.h"

namespace runnel::internal::simd {

// Where the results of a layer go, and what happens to them on the way:
//   data[i * stride + j] = activation(sum(i, j) + bias[j] + residual[i * stride + j]).
// Integers have no bias, residual or activation.
struct LayerOutput {
  // The part that starts at the given row and column.
  LayerOutput From(size_t row, size_t column) const {
    const size_t offset = row * stride + column;
    return {element,
            Advance(element, data, offset),
            stride,
            AdvanceOptional(bias_element(), bias, column),
            AdvanceOptional(residual_element(), residual, offset),
            activation,
            residual_is_bfloat16};
  }

  // Results that are rounded to bfloat16 are computed in float.
  Element bias_element() const { return element == Element::kBfloat16 ? Element::kFloat : element; }
  Element residual_element() const {
    return residual_is_bfloat16 ? Element::kBfloat16 : bias_element();
  }

  // Applies an activation that is more than a clamp to the first rows and columns. Kernels clamp
  // in registers, and call this while the results are still in the cache.
  void ActivateUnlessClamp(size_t rows, size_t columns) const;

  // Writes the first rows and columns from sums that lie in memory, which may be at `data`. If
  // `scale` is not null, it first multiplies each column. For elements of 4 or 8 bytes.
  void Finish(const void* sums, size_t sums_stride, const void* scale, size_t rows,
              size_t columns) const;

  bool only_clamps() const {
    return activation.kind == Activation::Kind::kNone ||
           activation.kind == Activation::Kind::kClamp;
  }
  // Whether the results are the sums as they are.
  bool is_plain() const {
    return bias == nullptr && residual == nullptr && activation.kind == Activation::Kind::kNone;
  }

  Element element;
  void* data;
  size_t stride;
  const void* bias = nullptr;
  const void* residual = nullptr;
  Activation activation;
  bool residual_is_bfloat16 = false;
};

}  // namespace runnel::internal::simd
