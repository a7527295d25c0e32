#include "runnel/simd/gemm/packing.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/packing.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

void Transpose(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
               size_t to_stride) {
  size_t whole_rows = 0;
  size_t whole_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> d;
  whole_rows = rows / 4 * 4;
  whole_columns = columns / 4 * 4;
  for (size_t i = 0; i < whole_rows; i += 4) {
    for (size_t j = 0; j < whole_columns; j += 4) {
      const float* in = from + i * from_stride + j;
      const auto r0 = hn::LoadU(d, in);
      const auto r1 = hn::LoadU(d, in + from_stride);
      const auto r2 = hn::LoadU(d, in + 2 * from_stride);
      const auto r3 = hn::LoadU(d, in + 3 * from_stride);
      const auto low02 = hn::InterleaveLower(d, r0, r2);
      const auto low13 = hn::InterleaveLower(d, r1, r3);
      const auto high02 = hn::InterleaveUpper(d, r0, r2);
      const auto high13 = hn::InterleaveUpper(d, r1, r3);
      float* out = to + j * to_stride + i;
      hn::StoreU(hn::InterleaveLower(d, low02, low13), d, out);
      hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, out + to_stride);
      hn::StoreU(hn::InterleaveLower(d, high02, high13), d, out + 2 * to_stride);
      hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, out + 3 * to_stride);
    }
  }
#endif
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = i < whole_rows ? whole_columns : 0; j < columns; ++j) {
      to[j * to_stride + i] = from[i * from_stride + j];
    }
  }
}

namespace {

// Copies `rows` rows that are one vector wide, times `scale` if it is not null.
HWY_INLINE void CopyVectors(const float* from, size_t from_stride, const float* scale, size_t rows,
                            float* to, size_t to_stride) {
  const hn::ScalableTag<float> d;
  const auto factor = scale == nullptr ? hn::Set(d, 1) : hn::LoadU(d, scale);
  for (size_t i = 0; i < rows; ++i) {
    hn::Store(hn::Mul(hn::LoadU(d, from + i * from_stride), factor), d, to + i * to_stride);
  }
}

void PackNarrow(const MatrixView& b, const float* scale, IndexRange rows, const Panels& layout,
                float* packed) {
  const size_t lanes = layout.tiles().lanes;
  const size_t row_stride = b.transposed ? 1 : b.stride;
  const size_t column_stride = b.transposed ? b.stride : 1;
  std::fill_n(packed, rows.size() * lanes, 0.f);
  for (size_t j = 0; j < layout.columns(); ++j) {
    const float factor = scale == nullptr ? 1 : scale[j];
    for (size_t i = 0; i < rows.size(); ++i) {
      packed[i * lanes + j] = b.data[(rows.begin + i) * row_stride + j * column_stride] * factor;
    }
  }
}

}  // namespace

void Pack(const MatrixView& b, const float* scale, IndexRange rows, const Panels& layout,
          IndexRange panels, float* packed) {
  if (layout.narrow()) return PackNarrow(b, scale, rows, layout, packed);
  const size_t lanes = hn::Lanes(hn::ScalableTag<float>());
  // B is read in the order it lies in memory, a few rows at a time: no more streams than the L1
  // cache has ways, in case the stride is a power of two.
  const size_t band = b.transposed ? rows.size() : 8;
  for (size_t row = rows.begin; row < rows.end; row += band) {
    const size_t height = std::min(band, rows.end - row);
    float* panel_start = packed;
    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const size_t vectors = layout.vectors(panel);
      const size_t width = vectors * lanes;
      for (size_t v = 0; v < vectors; ++v) {
        const size_t column =
            layout.first_column(panel) + (v + 1 == vectors ? layout.last_vector(panel) : v * lanes);
        const float* factors = scale == nullptr ? nullptr : scale + column;
        float* to = panel_start + (row - rows.begin) * width + v * lanes;
        if (b.transposed) {
          Transpose(b.data + column * b.stride + row, b.stride, lanes, height, to, width);
          if (factors != nullptr) CopyVectors(to, width, factors, height, to, width);
        } else {
          CopyVectors(b.data + row * b.stride + column, b.stride, factors, height, to, width);
        }
      }
      panel_start += rows.size() * width;
    }
  }
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(Pack);
HWY_EXPORT(Transpose);

void PackPanels(const MatrixView& b, const float* scale, IndexRange rows, const Panels& layout,
                IndexRange panels, float* packed) {
  HWY_DYNAMIC_DISPATCH(Pack)(b, scale, rows, layout, panels, packed);
}

void TransposeFloats(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
                     size_t to_stride) {
  HWY_DYNAMIC_DISPATCH(Transpose)(from, from_stride, rows, columns, to, to_stride);
}

}  // namespace runnel::internal::simd
#endif
