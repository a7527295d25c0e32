// The singular value decomposition. Its steps are those of Eigen's BDCSVD, so that the vectors have
// TensorFlow's signs. Within this file, matrices are held by their columns.

#include <algorithm>

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/eigen/iterations.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"

namespace runnel::internal {
namespace {

using namespace linalg;

absl::Status SvdShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, Matrices(c, 0, "input"));
  c.set_output(0, a.With({a.shorter()}));
  for (const int i : {1, 2}) {
    const int64_t length = i == 1 ? a.rows : a.columns;
    const int64_t count = c.attr("full_matrices").Bool() ? length : a.shorter();
    c.set_output(i, c.attr("compute_uv").Bool() ? a.With({length, count}) : PartialShape({0}));
  }
  return absl::OkStatus();
}

// The decomposition of a matrix that is not wider than high. `left` begins as a part of the
// identity. It and `right` are null if they are not wanted.
template <typename T>
struct TallSvd {
  bool has_vectors() const { return right.data != nullptr; }
  MatrixSpan<T> corner_of_left() const { return left.Block(0, 0, right.rows, right.rows); }

  void Find(const MatrixSpan<T>& a, bool is_adjoint, Worker worker) const {
    const int64_t n = a.rows;
    const bool is_small = n <= kLargestJacobiSize;
    if (is_small && n == a.columns) return ByRotations(a, false, worker);
    if (!is_small && a.columns / 4 <= n) return ByBidiagonal(a, worker);
    // Otherwise it is quicker to decompose the square R of a QR factorisation.
    int64_t* const order = worker.Vector<int64_t>(n);
    const Reflections<T> q = is_small ? FactorPivotedQr(a, order, worker) : FactorQr(a, worker);
    const MatrixSpan<T> r = worker.Matrix<T>(n, n);
    Copy(a.Columns(0, n), r);
    KeepLower(r);
    is_small ? ByRotations(r, is_adjoint, worker) : ByBidiagonal(r, worker);
    if (!has_vectors()) return;
    MultiplyByQ(q, left, worker);
    if (!is_small) return;
    Copy(right, r);
    ForEachElement(r, [&](T x, int64_t i, int64_t j) { right[i][order[j]] = x; });
  }

  void ByRotations(const MatrixSpan<T>& a, bool on_adjoint, Worker worker) const {
    if (!on_adjoint) return SvdOfSmall(a, {values, corner_of_left(), right});
    const MatrixSpan<T> adjoint = worker.Matrix<T>(a.rows, a.rows);
    Transpose(a, adjoint, true);
    SvdOfSmall(adjoint, {values, right, corner_of_left()});
  }

  void ByBidiagonal(const MatrixSpan<T>& a, Worker worker) const {
    const int64_t n = a.rows;
    const Bidiagonalized<T> b = Bidiagonalize(a, worker);
    SquareSvd<double> square = {worker.Vector<double>(n)};
    if (has_vectors()) {
      square.left = worker.Matrix<double>(n, n);
      square.right = worker.Matrix<double>(n, n);
    }
    double* const main = Converted<double>(AsRow(b.diagonals.main, n), worker).data;
    double* const next = Converted<double>(AsRow(b.diagonals.next, n - 1), worker).data;
    SvdOfBidiagonal({n, main, next}, square);
    Convert(AsRow(square.values, n), AsRow(values, n));
    if (!has_vectors()) return;
    Convert(square.left, corner_of_left());
    Convert(square.right, right);
    MultiplyByQ(b.left, left.Block(0, 0, std::min(left.rows, a.columns), a.columns), worker);
    MultiplyByQ(b.right, right.From(0, 1), worker);
  }

  Real<T>* values;
  MatrixSpan<T> left;
  MatrixSpan<T> right;
};

template <typename T>
Fault Svd(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> a = call.input<T>(), s = call.output<T>(0);
  // The adjoint of a wide matrix has the same vectors, on the other sides.
  const bool is_wide = a.columns > a.rows;
  const MatrixSpan<T> left = call.output<T>(is_wide ? 2 : 1),
                      right = call.output<T>(is_wide ? 1 : 2);
  const int64_t n = s.columns, height = std::max(a.rows, a.columns);
  const MatrixSpan<T> tall = worker.Matrix<T>(n, height);
  if (is_wide) {
    Copy(a, tall);
    Conjugate(tall);
  } else {
    Transpose(a, tall);
  }
  const Real<T> scale = ScaleDown(tall);
  if (!std::isfinite(scale)) {
    for (int i = 0; i < (call.options.computes_vectors ? 3 : 1); ++i) SetNan(call.output<T>(i));
    return nullptr;
  }
  TallSvd<T> svd = {worker.Vector<Real<T>>(n)};
  if (call.options.computes_vectors) {
    SetIdentity(svd.left = worker.Matrix<T>(left.columns, height));
    svd.right = worker.Matrix<T>(n, n);
  }
  if (n > 0) svd.Find(tall, is_wide, worker);
  for (int64_t i = 0; i < n; ++i) s[0][i] = svd.values[i] * scale;
  Transpose(svd.left, left);
  Transpose(svd.right, right);
  return nullptr;
}

}  // namespace

void RegisterSvdOps(OpRegistry& registry) {
  DefineWithBatchTwin(
      registry, "Svd",
      "Factors each matrix into u * diag(s) * adjoint(v), where `u` and `v` have orthonormal "
      "columns and the singular values `s` are in falling order.",
      [](OpBuilder& op, bool is_twin) {
        op.Input("input: T")
            .Output("s: T")
            .Output("u: T")
            .Output("v: T")
            .Attr("compute_uv: bool = true")
            .Attr("full_matrices: bool = false")
            .Attr(is_twin ? "T: {double, float, complex64, complex128}" : kMatrixTypes)
            .Shape(SvdShape)
            .Kernel([](KernelSetup& s) {
              return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, Svd), {100, 10});
            });
      });
}

}  // namespace runnel::internal
