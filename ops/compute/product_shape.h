// Where the operands of a batch of matrix products lie.
#pragma once

#include <cstdint>

#include "runnel/tensor/tensor_shape.h"

namespace runnel::internal {

// Where the matrices of one operand lie, in elements. One of the last two strides must be 1, unless
// that dimension has a single element.
struct MatrixLayout {
  Dims batch_strides;  // 0 along an axis that is broadcast.
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  bool conjugate = false;
};

// For each index of `batch`, c = a * b, where a is m x k and b is k x n. The columns of c are
// adjacent, and c is not empty.
struct ProductShape {
  struct Offsets {
    int64_t a = 0, b = 0, c = 0;
  };

  // The same products with the fewest batch axes: those over which only a and c move become rows.
  ProductShape Simplified() const;

  // The number of products.
  int64_t count() const;
  // Where the matrices of one of them start.
  Offsets OffsetsOf(int64_t index) const;

  // Adds a last batch axis, with these strides.
  void AppendAxis(int64_t size, const Offsets& strides);

  Dims batch;
  int64_t m = 1;
  int64_t k = 1;
  int64_t n = 1;
  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout c;
};

}  // namespace runnel::internal
