// Packing for the tiles on bfloat16. Each vector of a panel holds 2 * kPairs steps of the depth for
// one column, then those for the next. Zeros pad each run, and the columns of a narrow matrix.
#pragma once

#include "runnel/simd/bfloat16/loop_prelude.h"

namespace runnel::internal::simd::bfloat16 {

// Makes one vector from `rows` rows of B and `columns` columns, whose corner is at `from`.
template <typename Lanes, size_t kPairs, typename T>
HWY_INLINE void PackVector(const MatrixView& b, const T* from, size_t rows, size_t columns,
                           const float* scale, uint16_t* to) {
  const auto mask = Lanes::First(columns * kPairs);
  typename Lanes::Floats halves[2];
  if (kPairs == 1 && !b.transposed) {
    halves[0] = Lanes::Read(from, mask);
    halves[1] = rows > 1 ? Lanes::Read(from + b.stride, mask) : Lanes::Splat(0);
  } else {
    const size_t row_stride = b.transposed ? 1 : b.stride;
    const size_t column_stride = b.transposed ? b.stride : 1;
    T gathered[2][kLanes] = {};
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < columns; ++j) {
        gathered[i % 2][j * kPairs + i / 2] = from[i * row_stride + j * column_stride];
      }
    }
    for (size_t i = 0; i < 2; ++i) halves[i] = Lanes::Read(gathered[i], Lanes::First(kLanes));
  }
  if (scale != nullptr && kPairs == 1) {
    for (size_t i = 0; i < rows; ++i) halves[i] = Lanes::Mul(halves[i], Lanes::Read(scale, mask));
  } else if (scale != nullptr) {
    // The padding must stay zero under a scale that is not finite.
    float factors[2][kLanes] = {};
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < columns; ++j) factors[i % 2][j * kPairs + i / 2] = scale[j];
    }
    for (size_t i = 0; i < 2; ++i) halves[i] = Lanes::Mul(halves[i], Lanes::Read(factors[i], mask));
  }
  Lanes::WritePairs(halves[0], halves[1], to);
}

// Scales `count` packed vectors that lie `stride` apart.
template <typename Lanes>
HWY_INLINE void ScalePairs(const float* scale, size_t count, size_t stride, uint16_t* packed) {
  const auto factors = Lanes::Read(scale, Lanes::First(kLanes));
  for (size_t i = 0; i < count; ++i) {
    const auto pairs = Lanes::ReadPairs(packed + i * stride);
    Lanes::WritePairs(Lanes::Mul(Lanes::Half(pairs, 0), factors),
                      Lanes::Mul(Lanes::Half(pairs, 1), factors), packed + i * stride);
  }
}

template <typename Lanes, size_t kPairs, typename T>
void PackFrom(const PackingJob& job) {
  constexpr size_t kStep = 2 * kPairs;
  const Panels layout = job.layout;
  const MatrixView b = job.b;
  const DepthBlock block = job.block;
  const size_t columns = std::min(kLanes / kPairs, layout.columns());
  const size_t run = block.piece.size(), steps = CeilDiv(run, kStep);
  // The pairs of a transposed matrix of bfloat16 lie side by side already.
  const bool moves_pairs = kPairs == 1 && sizeof(T) == 2 && b.transposed && !layout.narrow() &&
                           (b.stride | run) % 2 == 0 &&
                           reinterpret_cast<uintptr_t>(b.data) % 4 == 0 && block.first % 2 == 0;
  // B is read a few rows at a time, in the order in which it lies.
  const size_t band = b.transposed ? steps : 4;
  for (size_t tap = 0; tap < block.taps.size(); ++tap) {
    for (size_t first = 0; first < steps; first += band) {
      auto* panel_start = static_cast<uint16_t*>(job.packed);
      for (size_t panel = job.panels.begin; panel < job.panels.end; ++panel) {
        const size_t vectors = layout.vectors(panel), width = vectors * 2 * kLanes;
        for (size_t v = 0; v < vectors; ++v) {
          const size_t column = layout.first_column(panel) +
                                (v + 1 == vectors ? layout.last_vector(panel) : v * kLanes);
          const size_t row = block.first + tap * run, row_stride = b.transposed ? 1 : b.stride;
          const T* const from = static_cast<const T*>(b.data) + row * row_stride +
                                column * (b.transposed ? b.stride : 1);
          uint16_t* const to = panel_start + tap * steps * width + v * 2 * kLanes;
          const auto* scale =
              static_cast<const float*>(AdvanceOptional(Element::kFloat, job.scale, column));
          if (moves_pairs) {
            TransposeElements(4, from, b.stride / 2, kLanes, steps, to, width / 2);
            if (scale != nullptr) ScalePairs<Lanes>(scale, steps, width, to);
            continue;
          }
          for (size_t i = first; i < std::min(steps, first + band); ++i) {
            PackVector<Lanes, kPairs>(b, from + i * kStep * row_stride,
                                      std::min(kStep, run - i * kStep), columns, scale,
                                      to + i * width);
          }
        }
        panel_start += block.taps.size() * steps * width;
      }
    }
  }
}

template <typename Lanes, size_t kPairs>
void Pack(const PackingJob& job) {
  if (job.b.is_float) return PackFrom<Lanes, kPairs, float>(job);
  PackFrom<Lanes, kPairs, uint16_t>(job);
}

}  // namespace runnel::internal::simd::bfloat16
