// Makes Bfloat16Kernels from the operations of one instruction set, `Lanes`:
//
//   Floats, Pairs, Mask    16 floats; 16 pairs of bfloat16; a choice of lanes
//   First(count)           the mask of the first lanes, up to 16
//   Read, Write            the masked lanes, from or to floats or bfloat16; others read as zero
//   WriteTwo(a, b, to)     rounds all of a, and then all of b
//   WritePairs(a, b, to)   rounds a[0], b[0], a[1], b[1] and so on
//   ReadPairs(from)        16 pairs
//   Half(pairs, i)         number i of each pair
//   Repeat<n>(from)        n pairs, again and again
//   RepeatFirst<n>         the same, but it reads only the first numbers, and the others are zero
//   Dot(a, b, sum)         adds the two products of each pair to its lane of `sum`
//   Fold<n>(x)             lane i gets the total of the i-th n lanes
//   Splat, Add, Mul, MulAdd, and AtLeast and AtMost, which give their first operand if either is
//   NaN
//
// The file that includes this one may have switched on its instructions, so the loops' headers hold
// only templates over `Lanes`, and what they include must have been included before.
#pragma once

#include "runnel/simd/bfloat16/direct_loops.h"
#include "runnel/simd/bfloat16/pack_loops.h"
#include "runnel/simd/bfloat16/tile_loops.h"

namespace runnel::internal::simd::bfloat16 {

template <typename Lanes>
void RoundRows(const void* from, size_t from_stride, size_t rows, size_t columns, void* to,
               size_t to_stride) {
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < columns; j += kLanes) {
      const auto mask = Lanes::First(std::min(kLanes, columns - j));
      Lanes::Write(Lanes::Read(static_cast<const float*>(from) + i * from_stride + j, mask),
                   static_cast<uint16_t*>(to) + i * to_stride + j, mask);
    }
  }
}

template <typename Lanes, size_t kPairs, size_t... kLess>
constexpr TileFamily Family(std::index_sequence<kLess...>) {
  constexpr size_t kVectors = std::max<size_t>(1, sizeof...(kLess) - 1);
  return {.operand = Element::kBfloat16,
          .packed = Element::kBfloat16,
          .sum = Element::kFloat,
          .output = Element::kFloat,
          .parts = 1,
          .lanes = kLanes / kPairs,
          .panel_vectors = kVectors,
          .tile_rows = Lanes::kTileRows[kVectors - 1],
          .depth_interleave = 2 * kPairs,
          .pack = &Pack<Lanes, kPairs>,
          .multiply = {&MultiplyStrip<Lanes, kPairs, kLess + 1>...},
          .finish = &RoundRows<Lanes>,
          .cost = Lanes::kCost};
}

template <typename Lanes>
constexpr Bfloat16Kernels MakeKernels() {
  return {{Family<Lanes, 1>(std::make_index_sequence<std::size(Lanes::kTileRows)>()),
           Family<Lanes, 2>(std::make_index_sequence<1>()),
           Family<Lanes, 4>(std::make_index_sequence<1>())},
          &DepthwiseKernel<Lanes>,
          &MaxPool<Lanes>};
}

}  // namespace runnel::internal::simd::bfloat16
