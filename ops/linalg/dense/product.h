// Products of blocks of matrices, on the library's GEMM.
#pragma once

#include "runnel/ops/linalg/dense/worker.h"

namespace runnel::internal::linalg {

// A matrix as an operand, perhaps transposed or conjugated.
template <typename T>
struct Form {
  Form(const MatrixSpan<T>& matrix, bool is_transposed = false, bool is_conjugated = false)
      : stored(matrix), transposed(is_transposed), conjugated(is_conjugated && !kIsReal<T>) {}

  int64_t rows() const { return transposed ? stored.columns : stored.rows; }
  int64_t columns() const { return transposed ? stored.rows : stored.columns; }
  // Row `i`, from column `j` on.
  Factors<T> Row(int64_t i, int64_t j = 0) const {
    if (transposed) return {stored[j] + i, stored.stride, conjugated};
    return {stored[i] + j, 1, conjugated};
  }
  Form Block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    if (transposed) return {stored.Block(column, row, width, height), true, conjugated};
    return {stored.Block(row, column, height, width), false, conjugated};
  }

  MatrixSpan<T> stored;
  bool transposed;
  bool conjugated;
};

template <typename T>
Form<T> Transposed(const MatrixSpan<T>& a) {
  return {a, true, false};
}
template <typename T>
Form<T> Adjoint(const MatrixSpan<T>& a) {
  return {a, true, true};
}

enum class Update : uint8_t { kSet, kAdd, kSubtract };

// c = a * b, c += a * b or c -= a * b. The work is cut by the shapes alone, so threads do not
// change its bits. `c` does not overlap the operands.
template <typename T>
void Multiply(const std::type_identity_t<Form<T>>& a, const std::type_identity_t<Form<T>>& b,
              Update update, const MatrixSpan<T>& c, const Worker& worker);

}  // namespace runnel::internal::linalg
