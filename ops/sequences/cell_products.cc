#include "runnel/ops/sequences/cell_products.h"

#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {
namespace {

MatrixLayout LayoutOf(const CellMatrix& matrix) {
  if (matrix.is_transposed) return {.row_stride = 1, .column_stride = matrix.rows};
  return {.row_stride = matrix.columns};
}

BatchedProduct ProductOf(const CellMatrix& a, const CellMatrix& b) {
  return BatchedProduct(DT_FLOAT, {.m = a.rows,
                                   .k = a.columns,
                                   .n = b.columns,
                                   .a = LayoutOf(a),
                                   .b = LayoutOf(b),
                                   .c = {.row_stride = b.columns}});
}

}  // namespace

WeightRows::WeightRows(KernelSetup& s, int weights, int64_t first, int64_t depth, int64_t rows)
    : weights_(weights), offset_(first * s.input(weights).dim(1)) {
  const int64_t columns = s.input(weights).dim(1);
  if (rows == 0 || columns == 0) return;
  product_ = ProductOf({nullptr, rows, depth}, {nullptr, depth, columns});
  const Tensor* const constant = s.constant(weights);
  reads_weights_ =
      constant == nullptr ||
      !product_->Pack(
          s, TensorAccess::Alias(*constant, offset_ * sizeof(float), DT_FLOAT, {depth, columns}),
          nullptr);
}

void WeightRows::Multiply(const KernelContext& c, const float* a, const float* bias,
                          const float* addend, float* result) const {
  if (!product_) return;
  product_->Run(c, a, reads_weights_ ? c.input<float>(weights_) + offset_ : nullptr, nullptr,
                {simd::Element::kFloat, result, 0, bias, addend}, nullptr);
}

CellWeights::CellWeights(KernelSetup& s, int weights, int64_t cells, int64_t input_rows,
                         int64_t batch)
    : of_input(s, weights, 0, s.input(weights).dim(0) - cells, input_rows),
      of_state(s, weights, s.input(weights).dim(0) - cells, cells, batch) {
  if (s.constant(weights) && !of_input.reads_weights() && !of_state.reads_weights()) {
    s.DropInput(weights);
  }
}

void MultiplyCellMatrices(const KernelContext& c, const CellMatrix& a, const CellMatrix& b,
                          float* result, const float* addend) {
  if (a.rows == 0 || b.columns == 0) return;
  ProductOf(a, b).Run(c, a.data, b.data, nullptr,
                      {simd::Element::kFloat, result, 0, nullptr, addend}, nullptr);
}

void ForEachMember(const KernelContext& c, int64_t batch, int64_t cells,
                   absl::FunctionRef<void(int64_t member)> body) {
  if (cells == 0) return;
  c.ParallelFor(batch, 40 + 1.5 * static_cast<double>(cells), [&](int64_t i, int64_t end) {
    for (; i < end; ++i) body(i);
  });
}

}  // namespace runnel::internal
