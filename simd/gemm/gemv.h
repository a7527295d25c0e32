#pragma once

#include <cstddef>

#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/layout.h"

namespace runnel::internal::simd {

// y[j] = the sum over i < depth of x[i] * b(i, j), for j in `columns`. It reads `b` once, where it
// lies, which for a single row is quicker than packing it. The elements have 4 or 8 bytes, and a
// sum's bits do not depend on `columns`.
void MultiplyVector(Element element, const void* x, const MatrixView& b, size_t depth,
                    IndexRange columns, void* y);

}  // namespace runnel::internal::simd
