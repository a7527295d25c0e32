#pragma once

#include <cstddef>

#include "runnel/simd/cpu/aligned_floats.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/layout.h"

namespace runnel::internal::simd {

// Copies `rows` of some panels of `b` to `packed`, which is aligned: panel after panel, each row
// after row. If `scale` is not null, column j is multiplied by scale[j].
void PackPanels(const MatrixView& b, const float* scale, IndexRange rows, const Panels& layout,
                IndexRange panels, float* packed);

// to[j * to_stride + i] = from[i * from_stride + j], for i < rows and j < columns.
void TransposeFloats(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
                     size_t to_stride);

// One or more right-hand sides of one shape, in the order in which a product reads them.
class PackedMatrices {
 public:
  PackedMatrices(size_t count, const DepthBlocks& depth, size_t columns)
      : PackedMatrices(depth, Panels(columns), nullptr) {
    owned_ = AlignedFloats(count * matrix_size());
    data_ = owned_.data();
  }
  // In the caller's aligned memory, which has matrix_size() floats for each matrix.
  PackedMatrices(const DepthBlocks& depth, const Panels& panels, float* memory)
      : depth_(depth),
        panels_(panels),
        width_(panels.packed_column(panels.count())),
        data_(memory) {}

  const DepthBlocks& depth() const { return depth_; }
  const Panels& panels() const { return panels_; }
  size_t matrix_size() const { return depth_.depth() * width_; }

  // Fills matrix `index` from `b`. If `scale` is not null, column j is multiplied by scale[j].
  void Pack(size_t index, const MatrixView& b, const float* scale = nullptr) {
    for (size_t i = 0; i < depth_.count(); ++i) PackPart(index, b, scale, i, {0, panels_.count()});
  }
  // The same for some panels of one block of the depth. Threads may pack different parts at once.
  void PackPart(size_t index, const MatrixView& b, const float* scale, size_t block_index,
                IndexRange panels) {
    const DepthBlock block = depth_[block_index];
    PackPanels(b, scale, {block.first, block.first + block.size()}, panels_, panels,
               panel(index, block, panels.begin));
  }

  float* panel(size_t index, const DepthBlock& block, size_t panel) {
    return data_ + Offset(index, block, panel);
  }
  const float* panel(size_t index, const DepthBlock& block, size_t panel) const {
    return data_ + Offset(index, block, panel);
  }

 private:
  size_t Offset(size_t index, const DepthBlock& block, size_t panel) const {
    return index * matrix_size() + block.first * width_ +
           panels_.packed_column(panel) * block.size();
  }

  DepthBlocks depth_;
  Panels panels_;
  size_t width_;
  AlignedFloats owned_;
  float* data_;
};

}  // namespace runnel::internal::simd
