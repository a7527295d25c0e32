#pragma once

#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/nn/attention/form.h"
#include "runnel/simd/gemm/layout.h"

namespace runnel::internal {

// The size of a tensor along an axis of AttentionForm::Matrices.
inline int64_t SizeAlong(const PartialShape& shape, int axis) {
  return axis < 0 ? 1 : shape.dim(axis);
}

// AttentionForm::Matrices in a tensor of a known shape. Strides count elements.
class PlacedMatrices {
 public:
  PlacedMatrices(const AttentionForm::Matrices& matrices, const TensorShape& shape)
      : rows(SizeAlong(shape, matrices.row_axis)), columns(SizeAlong(shape, matrices.column_axis)) {
    const Dims strides = ElementStrides(shape);
    const auto stride = [&](int axis) { return SizeAlong(shape, axis) == 1 ? 0 : strides[axis]; };
    for (const auto& [size, axis] : matrices.batch) {
      if (size > 1) batch_.push_back({size, stride(axis)});
    }
    row_stride = stride(matrices.row_axis);
    column_stride = stride(matrices.column_axis);
  }

  size_t OffsetOf(size_t entry) const {
    size_t offset = 0;
    for (auto factor = batch_.rbegin(); factor != batch_.rend(); ++factor) {
      offset += entry % factor->first * factor->second;
      entry /= factor->first;
    }
    return offset;
  }

  // Of the queries, keys or values in `data`, from a row on.
  simd::MatrixView View(simd::Element element, const void* data, size_t entry,
                        size_t row = 0) const {
    const bool transposed = column_stride > 1;
    return {Advance(element, data, OffsetOf(entry) + row * row_stride),
            transposed ? column_stride : row_stride, transposed};
  }

  size_t rows;
  size_t columns;
  // Zero along a size of 1, which so broadcasts.
  size_t row_stride;
  size_t column_stride;

 private:
  absl::InlinedVector<std::pair<size_t, size_t>, 3> batch_;  // Sizes and strides.
};

}  // namespace runnel::internal
