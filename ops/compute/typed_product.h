// Matrix products of the types that the float GEMM does not serve.
#pragma once

#include <cstdint>

#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// Element (i, j) is `i * row_stride + j * column_stride` elements after `data`.
struct StridedMatrix {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
  bool conjugate = false;
};

// Adds the product of `a`, which is m x k, and `b`, which is k x n, to `c`. Integers wrap. The
// order of each element's sum depends on k alone.
using AddProduct = void (*)(int64_t m, int64_t k, int64_t n, const StridedMatrix& a,
                            const StridedMatrix& b, void* c, int64_t c_row_stride);

// For an integer type, double or complex64.
AddProduct AddProductFor(DataType type);

// A rough time for one of its multiply-adds.
inline constexpr double kTypedMultiplyAddNanoseconds = 0.3;

}  // namespace runnel::internal
