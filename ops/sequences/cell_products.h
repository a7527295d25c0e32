// The matrix products of recurrent cells, in float. Any size may be 0.
#pragma once

#include <optional>

#include "runnel/ops/compute/batched_product.h"

namespace runnel::internal {

// A cell's weights have rows for its input, and then rows for its state. This multiplies by one of
// those parts, and packs it once if the weights are constant.
class WeightRows {
 public:
  // Rows [first, first + depth) of input `weights`, for a left-hand side of `rows` x `depth`.
  WeightRows(KernelSetup& s, int weights, int64_t first, int64_t depth, int64_t rows);

  double flops() const { return product_ ? product_->flops() : 0; }
  bool reads_weights() const { return reads_weights_; }

  // result = a * weights + bias + addend. The last two may be null, and overlap no result.
  void Multiply(const KernelContext& c, const float* a, const float* bias, const float* addend,
                float* result) const;

 private:
  int weights_;
  int64_t offset_;
  bool reads_weights_ = false;
  std::optional<BatchedProduct> product_;
};

// Both parts: the input's for `input_rows` at once, and the state's for one batch.
struct CellWeights {
  CellWeights(KernelSetup& s, int weights, int64_t cells, int64_t input_rows, int64_t batch);

  WeightRows of_input;
  WeightRows of_state;
};

// A dense matrix, or the transpose of one.
struct CellMatrix {
  CellMatrix Transposed() const { return {data, columns, rows, !is_transposed}; }

  const float* data;
  int64_t rows;
  int64_t columns;
  bool is_transposed = false;
};

// result = a * b + addend, for the backward ops. `addend` may be null, and overlaps no result.
void MultiplyCellMatrices(const KernelContext& c, const CellMatrix& a, const CellMatrix& b,
                          float* result, const float* addend = nullptr);

// Calls `body` for each member of a batch, on the threads.
void ForEachMember(const KernelContext& c, int64_t batch, int64_t cells,
                   absl::FunctionRef<void(int64_t member)> body);

}  // namespace runnel::internal
