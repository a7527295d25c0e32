// A batch of matrix products, split among threads. MatMul, BatchMatMul, Einsum and transposed
// convolution all come down to one.
#pragma once

#include <memory>

#include "runnel/ops/compute/product_shape.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal {

namespace simd {
class TinyProducts;
}

class BatchedProduct {
 public:
  // `type` is one that TilesFor serves.
  BatchedProduct(DataType type, const ProductShape& shape);
  // `a` and `b` are each the tiles' operand, or float where that is bfloat16.
  BatchedProduct(const simd::TileFamily& tiles, simd::Element a, simd::Element b,
                 const ProductShape& shape);

  double flops() const { return flops_; }

  // Packs a constant `b`, whose matrices lie one after another, with each column times its `scale`,
  // which may be null. Returns whether it did, in which case Run reads neither.
  bool Pack(KernelSetup& setup, const Tensor& b, const Tensor* scale);

  // In place of Pack: Run will be given one `b` as PackedWeights holds it, and no scale.
  void ExpectPacked();

  // Allows the methods that need scratch memory, and returns how many bytes Run must then be given.
  // Call it once, after any Pack.
  size_t PlanScratch();

  // Whether the output may take the place of the residual.
  bool CanOverwriteResidual() const { return method_ == Method::kTiles || depth_parts_ > 1; }

  void Run(const KernelContext& context, const void* a, const void* b, void* c,
           void* scratch = nullptr) const {
    Run(context, a, b, nullptr, {tiles_->output, c}, scratch);
  }
  // With an epilogue, for floating types. The residual is laid out as c is, and `output.stride`
  // is ignored.
  void Run(const KernelContext& context, const void* a, const void* b, const void* scale,
           const simd::LayerOutput& output, void* scratch) const;

 private:
  enum class Method { kTiles, kRowTimesMatrix, kMatrixTimesColumn, kTiny };
  // One product of the batch, or the first of them all.
  struct Operands {
    bool has_epilogue() const { return scale != nullptr || !output.is_plain(); }

    const void* a;
    const void* b;
    const void* scale;
    simd::LayerOutput output;
  };

  bool is_bfloat16() const { return tiles_->operand == simd::Element::kBfloat16; }
  bool TryTiny();
  void PlanTiles();
  void SplitDepth();

  simd::MatrixView ViewOfA(const void* a) const;
  simd::MatrixView ViewOfB(const void* b) const;
  Operands Shifted(const Operands& x, const ProductShape::Offsets& offsets) const;
  int64_t DepthOf(int64_t index) const { return index + 1 == count_ ? last_depth_ : shape_.k; }
  simd::DepthBlocks BlocksOf(int64_t depth) const {
    return {*tiles_, 1, depth * tiles_->parts, block_depth_};
  }

  void RunMethod(const KernelContext& context, const Operands& x, void* scratch) const;
  void RunTiles(const KernelContext& context, const Operands& x, void* scratch) const;
  simd::PackedMatrices PackIntoScratch(const KernelContext& context, const Operands& x,
                                       void* scratch) const;
  void RunVectors(const KernelContext& context, const Operands& x) const;
  void RunTiny(const KernelContext& context, const Operands& x) const;

  const simd::TileFamily* tiles_;
  simd::Element a_element_;
  simd::Element b_element_;
  ProductShape shape_;
  int64_t count_;
  double flops_;
  Method method_ = Method::kTiles;

  // For tiles.
  simd::Panels panels_;
  size_t block_depth_;
  bool has_constant_b_ = false;
  bool b_comes_packed_ = false;
  bool reads_a_in_place_ = false;
  bool reads_b_in_place_ = false;
  bool packs_into_scratch_ = false;
  std::shared_ptr<const simd::PackedMatrices> packed_;

  std::shared_ptr<const simd::TinyProducts> tiny_;

  // Where the depth is split, `shape_` is the batch of its parts, whose results go to the scratch
  // memory. The last part may be shorter.
  int64_t depth_parts_ = 1;
  int64_t last_depth_;
  int64_t result_stride_;
};

}  // namespace runnel::internal
