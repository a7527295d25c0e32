// A product with so few columns that a tile would leave most of each vector empty. Here vectors run
// along the depth instead, and each result is one dot product.
#pragma once

#include <cstddef>

#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal::simd {

// Below half of the widest vector.
inline constexpr size_t kMaxDotColumns = 7;

// Whether that is quicker than tiles.
bool PrefersDots(const TileFamily& tiles, const DepthBlocks& depth, size_t columns);

// Rows are located this many at a time.
inline constexpr size_t kDotBandRows = 64;
inline constexpr size_t kDotScratchBytes = kDotBandRows * DepthBlocks::kMaxBytes;

// Computes some rows of the product of `a` with `b`, which holds column after column, up to
// kMaxDotColumns. A row's bits do not depend on `rows`. The output may take the place of its
// residual, and is floating.
void MultiplyByDots(const RowSource& a, const void* b, const DepthBlocks& depth, size_t columns,
                    IndexRange rows, const LayerOutput& output, void* scratch);

}  // namespace runnel::internal::simd
