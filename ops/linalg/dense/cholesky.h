#pragma once

#include "runnel/ops/linalg/dense/worker.h"

namespace runnel::internal::linalg {

// Sets `l` to the lower triangular matrix for which a = l * adjoint(l). Only the lower triangle of
// `a` counts, and the two may be the same. Returns false, with `l` undefined, if `a` is not
// positive definite. A NaN spreads instead.
template <typename T>
bool FactorCholesky(const MatrixSpan<T>& a, const MatrixSpan<T>& l, Worker worker);

}  // namespace runnel::internal::linalg
