// The inner loops on bfloat16. Each is written once, over a few operations on 16 lanes that have an
// AVX512-BF16 form and a portable one. Sums are floats. Results are rounded to nearest, ties to
// even; the instructions take subnormal numbers for zero.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/convolution/pool.h"
#include "runnel/simd/convolution/segment_kernels.h"
#include "runnel/simd/gemm/tile_family.h"

namespace runnel::internal::simd {

struct Bfloat16Kernels {
  static constexpr size_t kLanes = 16;

  // Far slower than float. It lets every machine test the loops.
  static const Bfloat16Kernels& Portable();
  // Those for AVX512-BF16 if that is in use, and otherwise the portable ones.
  static const Bfloat16Kernels& Best();

  // The tiles for a product with so many columns. Results and residuals are floats or bfloat16, as
  // the LayerOutput says, and B may be floats, which packing rounds. A row has the same bits in a
  // tile of any height.
  const TileFamily& TilesFor(size_t columns) const {
    return tiles[(columns <= 8) + (columns <= 4)];
  }

  TileFamily tiles[3];  // With 16, 8 and 4 columns in a vector.
  // Its weights are floats, and it has no gradient.
  SegmentKernel (*depthwise)(const ConvolutionAxis& axis);
  void (*max_pool)(const PoolRun& run, const uint16_t* input, uint16_t* output);
};

}  // namespace runnel::internal::simd
