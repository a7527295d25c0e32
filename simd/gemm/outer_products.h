// The product of a transposed left-hand side, as a sum of outer products of rows. It is the
// gradient of a product or a convolution for its weights.
#pragma once

#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal::simd {

// The most packed columns that one call of SumOuterProducts takes.
inline constexpr size_t kMaxOuterProductWidth = 320;

// For each k in `block` and each column j of `part`, writes the sum over its rows, which are not
// none, of a(i, k) * b(i, j). `sums` is aligned, and has a row of packed columns for each k of the
// whole depth. The terms are added in an order that depends on the rows alone. They are floating.
void SumOuterProducts(const RowSource& a, const DepthBlock& block, const MatrixView& b,
                      const Panels& layout, const ProductPart& part, void* sums);

// Copies one row of packed columns to its place.
void UnpackRow(const Panels& layout, const void* packed, void* row);

}  // namespace runnel::internal::simd
