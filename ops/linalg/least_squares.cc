// Linear least squares.

#include <algorithm>
#include <limits>

#include "runnel/ops/linalg/dense/cholesky.h"
#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/reductions.h"
#include "runnel/ops/linalg/dense/triangular.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"

namespace runnel::internal {
namespace {

using namespace linalg;

absl::Status LeastSquaresShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, Matrices(c, 0, "matrix"));
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape b,
                          RightHandSides(c, 1, a.batch, a.rows, Batches::kEqual));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "l2_regularizer"));
  c.set_output(0, b.With({a.columns, b.columns}));
  return absl::OkStatus();
}

// With the smaller of adjoint(A) * A and A * adjoint(A).
template <typename T>
Fault SolveNormalEquations(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> a = call.input<T>(0), b = call.input<T>(1), x = call.output<T>();
  const bool is_tall = a.rows >= a.columns;
  const int64_t size = std::min(a.rows, a.columns);
  const MatrixSpan<T> gram = worker.Matrix<T>(size, size);
  Multiply({a, is_tall, is_tall}, {a, !is_tall, !is_tall}, Update::kSet, gram, worker);
  for (int64_t i = 0; i < size; ++i)
    gram[i][i] += static_cast<Real<T>>(*call.input<double>(2).data);
  if (!FactorCholesky(gram, gram, worker)) {
    return "is rank deficient or ill-conditioned; set fast to false, or raise l2_regularizer";
  }
  const MatrixSpan<T> y = is_tall ? x : worker.Matrix<T>(size, b.columns);
  if (is_tall) {
    Multiply(Adjoint(a), b, Update::kSet, y, worker);
  } else {
    Copy(b, y);
  }
  SolveTriangular(gram, Triangle::kLower, y, worker);
  SolveTriangular(Adjoint(gram), Triangle::kUpper, y, worker);
  if (!is_tall) Multiply(Adjoint(a), y, Update::kSet, x, worker);
  return nullptr;
}

// Replaces the first rows of `y` by the shortest solution of R * solution = those rows, which is as
// high as `y`. R is upper triangular, wider than high and of full rank, and `r` holds its columns.
template <typename T>
void SolveShortest(const MatrixSpan<T>& r, const MatrixSpan<T>& y, Worker worker) {
  const int64_t rank = r.columns;
  const MatrixSpan<T> adjoint = worker.Matrix<T>(rank, y.rows);
  Transpose(r, adjoint, true);
  KeepUpper(adjoint);
  const Reflections<T> q = FactorQr(adjoint, worker);
  SolveTriangular({adjoint.Columns(0, rank), false, true}, Triangle::kLower, y.Rows(0, rank),
                  worker);
  const MatrixSpan<T> columns = worker.Matrix<T>(y.columns, y.rows);
  SetZero(columns);
  Transpose(y.Rows(0, rank), columns.Columns(0, rank));
  MultiplyByQ(q, columns, worker);
  Transpose(columns, y);
}

// A complete orthogonal decomposition, which gives the shortest solution at any rank.
template <typename T>
Fault SolveOrthogonally(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> a = call.input<T>(0), b = call.input<T>(1), x = call.output<T>();
  const MatrixSpan<T> r = worker.Matrix<T>(a.columns, a.rows);
  Transpose(a, r);
  const Real<T> scale = ScaleDown(r);
  if (!std::isfinite(scale)) {
    SetNan(x);
    return nullptr;
  }
  int64_t* const order = worker.Vector<int64_t>(a.columns);
  const Reflections<T> q = FactorPivotedQr(r, order, worker);
  const int64_t most = q.vectors.rows;
  const Real<T> epsilon = std::numeric_limits<Real<T>>::epsilon() * static_cast<Real<T>>(most);
  int64_t rank = 0;
  while (rank < most && LargerPart(r[rank][rank]) > epsilon * LargerPart(r[0][0])) ++rank;

  const MatrixSpan<T> sides = worker.Matrix<T>(b.columns, b.rows);
  const MatrixSpan<T> y = worker.Matrix<T>(x.rows, x.columns);
  Transpose(b, sides);
  MultiplyByAdjointOfQ(q, sides, worker);
  Transpose(sides.Columns(0, rank), y.Rows(0, rank));
  if (rank == x.rows) {
    SolveTriangular(Transposed(r.Columns(0, rank)), Triangle::kUpper, y, worker);
  } else {
    SolveShortest(r.Columns(0, rank), y, worker);
  }
  ForEachElement(y, [&](T element, int64_t i, int64_t j) { x[order[i]][j] = element / scale; });
  return nullptr;
}

Kernel LeastSquares(KernelSetup& s) {
  const auto solve = std::make_shared<Kernel>(
      s.attr("fast").Bool()
          ? MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, SolveNormalEquations), {6, 1.2})
          : MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, SolveOrthogonally), {20, 5}));
  return [solve](KernelContext& c) -> absl::Status {
    if (const double regularizer = *c.input<double>(2); !(regularizer >= 0)) {
      return InvalidArgument("l2_regularizer must be 0 or more, got ", regularizer);
    }
    return (*solve)(c);
  };
}

}  // namespace

void RegisterLeastSquaresOps(OpRegistry& registry) {
  DefineWithBatchTwin(
      registry, "MatrixSolveLs",
      "Finds the shortest output for which matrix * output is nearest to rhs. If `fast`, it solves "
      "the regularised normal equations; otherwise it takes any rank, and ignores "
      "`l2_regularizer`.",
      [](OpBuilder& op, bool is_twin) {
        op.Input("matrix: T")
            .Input("rhs: T")
            .Input("l2_regularizer: double")
            .Output("output: T")
            .Attr(is_twin ? kRealMatrixTypes : kMatrixTypes)
            .Attr("fast: bool = true")
            .Shape(LeastSquaresShape)
            .Kernel(LeastSquares);
      });
}

}  // namespace runnel::internal
