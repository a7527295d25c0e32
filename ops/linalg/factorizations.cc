// The Cholesky, LU and QR factorisations.

#include "runnel/ops/linalg/dense/cholesky.h"
#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/lu.h"
#include "runnel/ops/linalg/dense/reductions.h"
#include "runnel/ops/linalg/dense/triangular.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"

namespace runnel::internal {
namespace {

using namespace linalg;

template <typename T>
Fault Cholesky(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> l = call.output<T>();
  if (!FactorCholesky(call.input<T>(), l, worker)) {
    SetNan(l);
    KeepLower(l);
  }
  return nullptr;
}

absl::Status CholeskyGradShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(SquareMatrices(c, 0, "l").status());
  RUNNEL_RETURN_IF_ERROR(SquareMatrices(c, 1, "grad").status());
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, CommonShape(c, 0, 2));
  const int64_t n = MergeDims(shape.dim(-2), shape.dim(-1));
  c.set_output(0, Concatenate(shape.Subshape(0, -2), {n, n}));
  return absl::OkStatus();
}

// inverse(transpose(L)) * P * inverse(L), where the symmetric P has half the lower triangle of
// transpose(L) * grad.
template <typename T>
Fault CholeskyGrad(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> result = call.output<T>();
  const MatrixSpan<T> l = worker.Matrix<T>(result.rows, result.rows);
  const MatrixSpan<T> p = worker.Matrix<T>(result.rows, result.rows);
  Copy(call.input<T>(0), l);
  KeepLower(l);
  Copy(call.input<T>(1), result);
  KeepLower(result);
  Multiply(Transposed(l), result, Update::kSet, p, worker);
  ForEachElement(p, [&](T& x, int64_t i, int64_t j) {
    if (j <= i) p[j][i] = x /= 2;
  });
  SolveTriangular(Transposed(l), Triangle::kUpper, p, worker);
  Transpose(p, result);
  SolveTriangular(Transposed(l), Triangle::kUpper, result, worker);
  return nullptr;
}

absl::Status LuShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, SquareMatrices(c, 0, "input"));
  c.set_output(0, a.With({a.rows, a.rows}));
  c.set_output(1, a.With({a.rows}));
  return absl::OkStatus();
}

template <typename T, typename Index>
Fault Lu(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> lu = call.output<T>(0);
  int64_t* const order = worker.Vector<int64_t>(lu.rows);
  if (FactorLu(call.input<T>(), lu, order, worker).is_singular) return kNotInvertible;
  for (int64_t i = 0; i < lu.rows; ++i)
    call.output<Index>(1).data[i] = static_cast<Index>(order[i]);
  return nullptr;
}

Kernel LuKernel(KernelSetup& s) {
  const MatrixFunction function = ForType(InexactTypes(), s.input_type(0), [&]<typename T>() {
    return s.output_type(1) == DT_INT32 ? &Lu<T, int32_t> : &Lu<T, int64_t>;
  });
  return MatrixKernel(s, function, {2, 0.33});
}

absl::Status QrShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, Matrices(c, 0, "input"));
  const int64_t inner = c.attr("full_matrices").Bool() ? a.rows : a.shorter();
  c.set_output(0, a.With({a.rows, inner}));
  c.set_output(1, a.With({inner, a.columns}));
  return absl::OkStatus();
}

template <typename T>
Fault Qr(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> a = call.input<T>(), q = call.output<T>(0), r = call.output<T>(1);
  const MatrixSpan<T> columns = worker.Matrix<T>(a.columns, a.rows);
  Transpose(a, columns);
  const Reflections<T> reflections = FactorQr(columns, worker);
  Transpose(columns.Columns(0, r.rows), r);
  KeepUpper(r);
  const MatrixSpan<T> basis = worker.Matrix<T>(q.columns, q.rows);
  FormQ(reflections, basis, worker);
  Transpose(basis, q);
  return nullptr;
}

}  // namespace

void RegisterFactorizationOps(OpRegistry& registry) {
  DefineWithBatchTwin(
      registry, "Cholesky",
      "Finds the lower triangular L for which each matrix is L * adjoint(L). It reads only the "
      "lower triangle, and gives NaN for a matrix that is not positive definite.",
      [](OpBuilder& op, bool is_twin) {
        op.Input("input: T")
            .Output("output: T")
            .Attr(is_twin ? kRealMatrixTypes : kMatrixTypes)
            .Shape(SquareMatrixShape)
            .Kernel([](KernelSetup& s) {
              return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, Cholesky), {1.5, 0.17});
            });
      });
  DefineWithBatchTwin(
      registry, "CholeskyGrad",
      "Computes the gradient of a symmetric matrix from its Cholesky factor and the gradient of "
      "that.",
      [](OpBuilder& op, bool is_twin) {
        op.Input("l: T")
            .Input("grad: T")
            .Output("output: T")
            .Attr(is_twin ? kRealMatrixTypes : "T: {half, float, double}")
            .Shape(CholeskyGradShape)
            .Kernel([](KernelSetup& s) {
              return MatrixKernel(
                  s, s.input_type(0) == DT_FLOAT ? &CholeskyGrad<float> : &CholeskyGrad<double>,
                  {6, 1});
            });
      });
  registry.Define("Lu")
      .Doc(
          "Factors each invertible matrix, with its rows in the order `p`, into a unit lower and "
          "an upper triangular matrix, which share `lu`.")
      .Input("input: T")
      .Output("lu: T")
      .Output("p: output_idx_type")
      .Attr(kMatrixTypes)
      .Attr("output_idx_type: {int32, int64} = DT_INT32")
      .ComputesInFloat()
      .Shape(LuShape)
      .Kernel(LuKernel);
  registry.Define("Qr")
      .Doc(
          "Factors each matrix into `q`, whose columns are orthonormal, and the upper triangular "
          "`r`.")
      .Input("input: T")
      .Output("q: T")
      .Output("r: T")
      .Attr("full_matrices: bool = false")
      .Attr(kMatrixTypes)
      .ComputesInFloat()
      .Shape(QrShape)
      .Kernel(
          [](KernelSetup& s) { return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, Qr), {12, 2}); });
}

}  // namespace runnel::internal
