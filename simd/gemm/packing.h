#pragma once

#include <cstddef>

#include "runnel/simd/cpu/aligned_array.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/layout.h"

namespace runnel::internal::simd {

// Copies one block of the rows of some panels of `b` to `packed`, which is aligned: panel after
// panel, each row after row. If `scale` is not null, column j is multiplied by scale[j].
struct PackingJob {
  void Run() const { layout.tiles().pack(*this); }

  const MatrixView& b;
  const void* scale;
  DepthBlock block;
  const Panels& layout;
  IndexRange panels;
  void* packed;
};

// The TileFamily::pack of real numbers that are not interleaved.
void PackReal(const PackingJob& job);

// That of complex numbers, which takes no scale. Each x + iy becomes the real block
//    x  y
//   -y  x
// so the real tiles can read A and write C as they lie, and waste no multiplication.
void PackComplex(const PackingJob& job);

// to[j * to_stride + i] = from[i * from_stride + j], for i < rows and j < columns, where each
// element has `bytes`: 1, 2, 4, 8 or 16.
void TransposeElements(size_t bytes, const void* from, size_t from_stride, size_t rows,
                       size_t columns, void* to, size_t to_stride);

// One or more right-hand sides of one shape, in the order in which a product reads them.
class PackedMatrices {
 public:
  static size_t BytesEach(const DepthBlocks& depth, const Panels& panels) {
    return depth.packed_depth() * panels.packed_width() * SizeOf(panels.tiles().packed);
  }

  PackedMatrices(size_t count, const DepthBlocks& depth, const Panels& panels)
      : PackedMatrices(depth, panels, nullptr) {
    owned_ = AlignedArray(count, BytesEach(depth, panels));
    data_ = owned_.data();
  }
  // In the caller's aligned memory, which has BytesEach for each matrix.
  PackedMatrices(const DepthBlocks& depth, const Panels& panels, void* memory)
      : depth_(depth), panels_(panels), data_(memory) {}

  const DepthBlocks& depth() const { return depth_; }
  const Panels& panels() const { return panels_; }

  // Fills matrix `index` from `b`. If `scale` is not null, column j is multiplied by scale[j].
  void Pack(size_t index, const MatrixView& b, const void* scale = nullptr) {
    for (size_t i = 0; i < depth_.count(); ++i) PackPart(index, b, scale, i, {0, panels_.count()});
  }
  // The same for some panels of one block of the depth. Threads may pack different parts at once.
  void PackPart(size_t index, const MatrixView& b, const void* scale, size_t block_index,
                IndexRange panels) {
    const DepthBlock block = depth_[block_index];
    PackingJob{b, scale, block, panels_, panels, panel(index, block, panels.begin)}.Run();
  }

  void* panel(size_t index, const DepthBlock& block, size_t panel) {
    return Advance(panels_.tiles().packed, data_, Offset(index, block, panel));
  }
  const void* panel(size_t index, const DepthBlock& block, size_t panel) const {
    return Advance(panels_.tiles().packed, data_, Offset(index, block, panel));
  }

 private:
  size_t Offset(size_t index, const DepthBlock& block, size_t panel) const {
    return (index * depth_.packed_depth() + block.packed_first) * panels_.packed_width() +
           panels_.packed_column(panel) * block.packed_size;
  }

  DepthBlocks depth_;
  Panels panels_;
  AlignedArray owned_;
  void* data_;
};

}  // namespace runnel::internal::simd
