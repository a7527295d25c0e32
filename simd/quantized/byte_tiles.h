// The family of tiles that multiplies bytes, with exact sums of 32 bits.
#pragma once

#include <cstdint>

#include "runnel/simd/gemm/gemm.h"
#include "runnel/simd/quantized/requantization.h"

namespace runnel::internal::simd {

// The best one on this CPU. A is int8 or uint8, and B is int8 and is packed without a scale. The
// depth is from 1 to kMaxByteDepth. Only the Multiply that takes a Requantization can run it.
// If that has no scales, the output is of kInt32 and takes the sums themselves. Those may wrap, so
// the depth then has no upper limit.
const TileFamily& ByteTiles();

// Its TileFamily::pack.
void PackBytes(const PackingJob& job);

// sums[j] = the sum of column j of matrix `index`.
void SumColumns(const PackedMatrices& b, size_t index, int32_t* sums);

}  // namespace runnel::internal::simd
