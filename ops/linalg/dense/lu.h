// Gaussian elimination with partial pivoting.
#pragma once

#include "runnel/ops/linalg/dense/worker.h"

namespace runnel::internal::linalg {

// As in TensorFlow, a NaN makes a matrix singular only as its first pivot, and otherwise spreads.
template <typename T>
bool IsSingularPivot(T pivot, int64_t index) {
  return pivot == T() || (index == 0 && std::isnan(LargerPart(pivot)));
}

struct Pivoting {
  bool is_odd = false;  // Whether rows were swapped an odd number of times.
  bool is_singular = false;
};

// Sets `lu` to U and, below the diagonal, a unit triangular L, such that row i of L * U is row
// order[i] of the square `a`. This is completed for a singular matrix too. The two may be the same.
template <typename T>
Pivoting FactorLu(const MatrixSpan<T>& a, const MatrixSpan<T>& lu, int64_t* order, Worker worker);

// Solves a * x = b, or the same for the `adjoint` of `a`. `b` is laid out as `x` is, and null
// stands for the identity. Returns false if `a` is singular.
template <typename T>
bool SolveByLu(const MatrixSpan<T>& a, bool adjoint, T* b, const MatrixSpan<T>& x, Worker worker);

}  // namespace runnel::internal::linalg
