#include "runnel/ops/linalg/schur.h"

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/eigen/iterations.h"

namespace runnel::internal::linalg {

SchurForm FindSchurForm(const MatrixSpan<complex128>& a, bool wants_u, Worker& worker) {
  SchurForm form = {.t = a, .scale = ScaleDown(a), .is_found = false};
  if (!std::isfinite(form.scale)) return form;
  const Reflections<complex128> q = ReduceToHessenberg(a, worker);
  if (wants_u) {
    form.u = worker.Matrix<complex128>(a.rows, a.rows);
    SetIdentity(form.u);
    FormQ(q, form.u.From(1, 1), worker);
  }
  KeepLower(a.From(0, 1));
  // The iteration stalls on elements whose squares underflow, which a matrix of low rank leaves.
  constexpr double kNegligible = 1e-140;
  for (int64_t j = 0; j + 1 < a.rows; ++j) {
    if (LargerPart(a[j][j + 1]) < kNegligible) a[j][j + 1] = 0;
  }
  form.is_found = TriangularizeHessenberg(a, form.u);
  return form;
}

}  // namespace runnel::internal::linalg
