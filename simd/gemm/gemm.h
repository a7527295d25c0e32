#pragma once

#include <cstddef>

#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/elementwise/activation.h"
#include "runnel/simd/gemm/layout.h"
#include "runnel/simd/gemm/packing.h"

namespace runnel::internal::simd {

// Where the results of a layer go, and what happens to them on the way:
//   data[i * stride + j] = activation(sum(i, j) + bias[j] + residual[i * stride + j]).
struct LayerOutput {
  // The part that starts at the given row and column.
  LayerOutput From(size_t row, size_t column) const {
    const size_t offset = row * stride + column;
    return {data + offset, stride, bias == nullptr ? nullptr : bias + column,
            residual == nullptr ? nullptr : residual + offset, activation};
  }

  // Applies an activation that is more than a clamp to the first rows and columns. Kernels clamp
  // in registers, and call this while the results are still in the cache.
  void ActivateUnlessClamp(size_t rows, size_t columns) const;

  float* data;
  size_t stride;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation;
};

// The left-hand side of a product, which is read where it lies if possible.
class RowSource {
 public:
  // Sets runs[t * rows.size() + i] to the start of `block.piece` of the block's run t in the i-th
  // of `rows`. `scratch` has room for rows.size() * block.size() floats.
  virtual void Locate(IndexRange rows, const DepthBlock& block, const float** runs,
                      float* scratch) const = 0;

 protected:
  ~RowSource() = default;
};

// A matrix as a left-hand side: each row is one run.
class MatrixRows final : public RowSource {
 public:
  explicit MatrixRows(const MatrixView& a) : a_(a) {}

  void Locate(IndexRange rows, const DepthBlock& block, const float** runs,
              float* scratch) const override;

 private:
  MatrixView a_;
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

// The same for a `b` that is packed block by block, as it is needed. If `scale` is not null, column
// j of `b` is multiplied by scale[j].
void Multiply(const RowSource& a, const MatrixView& b, const float* scale, const DepthBlocks& depth,
              const Panels& panels, const ProductPart& part, const LayerOutput& output);

}  // namespace runnel::internal::simd
