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
  bool is_found = false;  // It is not for a matrix that is not finite, or if the iteration fails.
  // Whether each eigenvalue on the diagonal of T is exactly real, or has a positive imaginary part
  // and comes just before its exact conjugate. That is so for nearly every real matrix.
  bool is_paired = false;
};

// `a` is not empty, and becomes T. U is taken from `worker` if it is wanted.
SchurForm FindSchurForm(const MatrixSpan<complex128>& a, bool is_real, bool wants_u,
                        Worker& worker);

}  // namespace runnel::internal::linalg
