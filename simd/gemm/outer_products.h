// The product of a transposed left-hand side, as a sum of outer products of rows. It is the
// gradient of a product or a convolution for its weights.
#pragma once

#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal::simd {

// The most packed columns that one call of SumOuterProducts takes.
inline constexpr size_t kMaxOuterProductWidth = 320;

// For each k in `block` and each column j of `part`, writes the sum over its rows, which are not
// none, of a(i, k) * b(i, j). `sums` is aligned, and has a row of packed columns for each k of the
// whole depth. The terms are added in an order that depends on the rows alone.
void SumOuterProducts(const RowSource& a, const DepthBlock& block, const MatrixView& b,
                      const Panels& layout, const ProductPart& part, float* sums);

// Copies one row of packed columns to its place.
void UnpackRow(const Panels& layout, const float* packed, float* row);

// Runs of elements, each `step` after the one before. The step may be 0.
template <typename T>
struct Runs {
  T* data;
  size_t step;
};

// Adds the element-wise products of `count` runs of `a` and `b` to those of `sums`, in order.
void AddProducts(Runs<const float> a, Runs<const float> b, Runs<float> sums, size_t count,
                 size_t length);

}  // namespace runnel::internal::simd
