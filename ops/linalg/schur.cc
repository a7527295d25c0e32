#include "runnel/ops/linalg/schur.h"

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/eigen/iterations.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal::linalg {
namespace {

template <typename T>
bool Triangularize(const MatrixSpan<T>& a, const MatrixSpan<T>& u, Worker worker) {
  const Reflections<T> q = ReduceToHessenberg(a, worker);
  if (u.data != nullptr) {
    SetIdentity(u);
    FormQ(q, u.From(1, 1), worker);
  }
  KeepLower(a.From(0, 1));
  const auto iterate_without = [&](double negligible) {
    for (int64_t j = 0; j + 1 < a.rows; ++j) {
      if (LargerPart(a[j][j + 1]) < negligible) a[j][j + 1] = 0;
    }
    return TriangularizeHessenberg(a, u);
  };
  // The iteration stalls on elements whose squares underflow, which a matrix of low rank leaves.
  // It can also make them from larger ones. Dropping those costs the smallest eigenvalues their
  // digits, though it changes the matrix by less than a rounding error, so that is a last resort.
  return iterate_without(1e-140) || iterate_without(1e-17);
}

// Makes the real block at rows k and k + 1 triangular, by turning axis k to one of its
// eigenvectors. The second element of that is a positive multiple of i, which gives TensorFlow's
// phases.
void SplitBlock(const SchurForm& form, int64_t k) {
  const MatrixSpan<complex128> t = form.t;
  const double below = t[k][k + 1].real(), above = t[k + 1][k].real(),
               last = t[k + 1][k + 1].real();
  const double half_gap = (t[k][k].real() - last) / 2;
  const double imaginary = std::sqrt(std::abs(half_gap * half_gap + below * above));
  const complex128 ratio = complex128(-imaginary, half_gap) / below;
  const double length = std::hypot(std::abs(ratio), 1.0);
  const complex128 first = ratio / length, second(0, 1 / length);
  const auto rotate = RoutinesFor<complex128>(t.rows).rotate;
  rotate(t[k], t[k + 1], k + 2, first, Conj(second));
  if (form.u.data != nullptr) rotate(form.u[k], form.u[k + 1], t.rows, first, Conj(second));
  for (const int64_t j : Watched(k, t.rows, 16)) {
    const complex128 x = t[j][k], y = t[j][k + 1];
    t[j][k] = Times(Conj(first), x) + Times(Conj(second), y);
    t[j][k + 1] = Times(first, y) - Times(second, x);
  }
  t[k][k] = {last + half_gap, imaginary};
  t[k + 1][k + 1] = Conj(t[k][k]);
  t[k][k + 1] = 0;
}

bool TriangularizeReal(const SchurForm& form, Worker worker) {
  const MatrixSpan<double> t = Converted<double>(form.t, worker);
  MatrixSpan<double> u;
  if (form.u.data != nullptr) u = worker.Matrix<double>(t.rows, t.rows);
  if (!Triangularize(t, u, worker)) return false;
  Convert(t, form.t);
  Convert(u, form.u);
  for (int64_t k = 0; k + 1 < t.rows; ++k) {
    if (t[k][k + 1] != 0) SplitBlock(form, k++);
  }
  return true;
}

}  // namespace

SchurForm FindSchurForm(const MatrixSpan<complex128>& a, bool is_real, bool wants_u,
                        Worker& worker) {
  SchurForm form = {.t = a, .scale = ScaleDown(a)};
  if (!std::isfinite(form.scale)) return form;
  if (wants_u) form.u = worker.Matrix<complex128>(a.rows, a.rows);
  // The real iteration is several times as quick, but there are a few matrices on which it stalls.
  form.is_paired = is_real && TriangularizeReal(form, worker);
  form.is_found = form.is_paired || Triangularize(a, form.u, worker);
  return form;
}

}  // namespace runnel::internal::linalg
