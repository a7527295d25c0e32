// The one GEMM driver. It serves any family of tiles, and takes the family from the Panels of the
// right-hand side.
#pragma once

#include <cstddef>

#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/layer_output.h"
#include "runnel/simd/gemm/layout.h"
#include "runnel/simd/gemm/packing.h"

namespace runnel::internal::simd {

// The left-hand side of a product, which is read where it lies if possible.
class RowSource {
 public:
  // Sets runs[t * rows.size() + i] to the start of `block.piece` of the block's run t in the i-th
  // of `rows`. `scratch` has room for rows.size() * block.size() elements.
  virtual void Locate(IndexRange rows, const DepthBlock& block, const void** runs,
                      void* scratch) const = 0;

  // From one element of a run to the next. Only Multiply and MultiplyInPlace take more than 1.
  size_t run_step() const { return run_step_; }

  // Whether a row's bits must not depend on how few rows come with it. Tiles of one or two rows
  // otherwise add in a quicker order than the higher ones.
  bool needs_one_order() const { return needs_one_order_; }

 protected:
  explicit RowSource(size_t run_step = 1, bool needs_one_order = false)
      : run_step_(run_step), needs_one_order_(needs_one_order) {}
  ~RowSource() = default;

 private:
  size_t run_step_;
  bool needs_one_order_;
};

// A matrix as a left-hand side: each row is one run.
class MatrixRows final : public RowSource {
 public:
  // A transposed matrix is copied band by band, which pays if the product has many columns, unless
  // it is to be read `in_place`. That takes a uniform family. A matrix that `is_float` is not
  // transposed.
  MatrixRows(const TileFamily& tiles, const MatrixView& a, bool in_place = false)
      : RowSource(a.transposed && in_place ? a.stride : 1),
        tiles_(tiles),
        a_(a),
        copies_(a.transposed && !in_place) {}

  void Locate(IndexRange rows, const DepthBlock& block, const void** runs,
              void* scratch) const override;

 private:
  const TileFamily& tiles_;
  MatrixView a_;
  bool copies_;
};

// The rows of another source from `first` on.
class LaterRows final : public RowSource {
 public:
  LaterRows(const RowSource& all, size_t first)
      : RowSource(all.run_step(), all.needs_one_order()), all_(all), first_(first) {}

  void Locate(IndexRange rows, const DepthBlock& block, const void** runs,
              void* scratch) const override {
    all_.Locate({first_ + rows.begin, first_ + rows.end}, block, runs, scratch);
  }

 private:
  const RowSource& all_;
  size_t first_;
};

// Some rows and panels of a product. Parts that do not overlap may be computed concurrently.
struct ProductPart {
  IndexRange rows;
  IndexRange panels;
};

// Computes a part of the product of `a` with matrix `index` of `b`. The output may take the place
// of its residual.
void Multiply(const RowSource& a, const PackedMatrices& b, size_t index, const ProductPart& part,
              const LayerOutput& output);

// The same for tiles of bytes (simd/quantized/byte_tiles.h).
void Multiply(const RowSource& a, const PackedMatrices& b, size_t index, const ProductPart& part,
              const LayerOutput& output, const Requantization& requantization);

// The same for a `b` that is packed block by block, as it is needed. If `scale` is not null, column
// j of `b` is multiplied by scale[j].
void Multiply(const RowSource& a, const MatrixView& b, const void* scale, const DepthBlocks& depth,
              const Panels& panels, const ProductPart& part, const LayerOutput& output);

// The same for a `b` that is read where it lies, which is quicker if few rows share it or it is
// small. The family must be uniform, `b` not transposed, and `panels` not narrow.
void MultiplyInPlace(const RowSource& a, const MatrixView& b, const DepthBlocks& depth,
                     const Panels& panels, const ProductPart& part, const LayerOutput& output);

}  // namespace runnel::internal::simd
