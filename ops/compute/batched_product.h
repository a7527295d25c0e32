// A batch of matrix products, split among threads. MatMul, BatchMatMul, Einsum and transposed
// convolution all come down to one.
#pragma once

#include <memory>

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/gemm/gemm.h"

namespace runnel::internal {

// Where the matrices of one operand lie, in elements. One of the last two strides must be 1, unless
// that dimension has a single element.
struct MatrixLayout {
  Dims batch_strides;  // 0 along an axis that is broadcast.
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  bool conjugate = false;
};

// For each index of `batch`, c = a * b, where a is m x k and b is k x n. The columns of c are
// adjacent, and c is not empty.
struct ProductShape {
  Dims batch;
  int64_t m = 1;
  int64_t k = 1;
  int64_t n = 1;
  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout c;
};

class BatchedProduct {
 public:
  // `type` is float, or one that AddProductFor takes.
  BatchedProduct(DataType type, ProductShape shape);

  double flops() const { return 2.0 * count_ * shape_.m * shape_.k * shape_.n; }

  // Packs a constant `b`, whose matrices lie one after another, with each column times its `scale`,
  // which may be null. Returns whether it did, in which case Run reads neither.
  bool Pack(KernelSetup& setup, const Tensor& b, const Tensor* scale);

  // Lets Run use the kernel's scratch memory, where packing all of a large `b` first is quicker.
  void UseScratch(KernelSetup& setup);

  // Whether the output may take the place of the residual.
  bool CanOverwriteResidual() const { return method_ == Method::kTiles; }

  void Run(const KernelContext& context, const void* a, const void* b, void* c) const;
  // For floats. The residual is laid out as c is, and `output.stride` is ignored.
  void Run(const KernelContext& context, const float* a, const float* b, const float* scale,
           simd::LayerOutput output) const;

 private:
  enum class Method { kTyped, kTiles, kRowTimesMatrix, kMatrixTimesColumn };
  struct Offsets {
    int64_t a = 0, b = 0, c = 0;
  };

  Offsets OffsetsOf(int64_t index) const;
  void RunTyped(const KernelContext& context, const char* a, const char* b, char* c) const;
  void RunTiles(const KernelContext& context, const float* a, const float* b, const float* scale,
                const simd::LayerOutput& output) const;
  simd::PackedMatrices PackIntoScratch(const KernelContext& context, const float* b,
                                       const float* scale) const;
  void RunVectors(const KernelContext& context, const float* a, const float* b, const float* scale,
                  const simd::LayerOutput& output) const;

  DataType type_;
  ProductShape shape_;
  int64_t count_ = 1;
  Method method_;
  simd::DepthBlocks depth_;
  simd::Panels panels_;
  std::shared_ptr<const simd::PackedMatrices> packed_;
  bool packs_into_scratch_ = false;
};

}  // namespace runnel::internal
