#pragma once

#include "runnel/ops/linalg/dense/worker.h"

namespace runnel::internal::linalg {

// The Schur form: a matrix is scale * U * T * adjoint(U), for a unitary U and an upper triangular
// T. All three are held by their columns. Read by rows, they are scale * adjoint(u) * t * u, with a
// lower triangular t.
struct SchurForm {
  MatrixSpan<complex128> t;
  MatrixSpan<complex128> u;
  double scale;
  bool is_found;  // It is not for a matrix that is not finite, or if the iteration fails.
};

// `a` is not empty, and becomes T. U is taken from `worker` if it is wanted. If `a` `is_real`, each
// eigenvalue on the diagonal of T is exactly real, or has a positive imaginary part and comes just
// before its exact conjugate.
SchurForm FindSchurForm(const MatrixSpan<complex128>& a, bool is_real, bool wants_u,
                        Worker& worker);

}  // namespace runnel::internal::linalg
