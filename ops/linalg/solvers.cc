// Inverses, and square systems of linear equations.

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/lu.h"
#include "runnel/ops/linalg/dense/triangular.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"

namespace runnel::internal {
namespace {

using namespace linalg;

template <Batches kBatches>
absl::Status SolveShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, SquareMatrices(c, 0, "matrix"));
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape b, RightHandSides(c, 1, a.batch, a.rows, kBatches));
  c.set_output(0, b.With({b.rows, b.columns}));
  return absl::OkStatus();
}

template <typename T>
Fault Inverse(const MatrixCall& call, Worker worker) {
  const bool solved =
      SolveByLu<T>(call.input<T>(), call.options.adjoint, nullptr, call.output<T>(), worker);
  return solved ? nullptr : kNotInvertible;
}

template <typename T>
Fault Solve(const MatrixCall& call, Worker worker) {
  const bool solved = SolveByLu(call.input<T>(0), call.options.adjoint, call.input<T>(1).data,
                                call.output<T>(), worker);
  return solved ? nullptr : kNotInvertible;
}

template <typename T>
Fault TriangularSolve(const MatrixCall& call, Worker worker) {
  const bool adjoint = call.options.adjoint;
  Copy(call.input<T>(1), call.output<T>());
  SolveTriangular({call.input<T>(0), adjoint, adjoint},
                  call.options.lower != adjoint ? Triangle::kLower : Triangle::kUpper,
                  call.output<T>(), worker);
  return nullptr;
}

}  // namespace

void RegisterLinearSolverOps(OpRegistry& registry) {
  DefineWithBatchTwin(registry, "MatrixInverse",
                      "Inverts each matrix, or its adjoint. A singular one is an error.",
                      [](OpBuilder& op, bool is_twin) {
                        op.Input("input: T")
                            .Output("output: T")
                            .Attr("adjoint: bool = false")
                            .Attr(is_twin ? kRealMatrixTypes : kMatrixTypes)
                            .Shape(SquareMatrixShape)
                            .Kernel([](KernelSetup& s) {
                              return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, Inverse), {4, 1.33});
                            });
                      });
  DefineWithBatchTwin(
      registry, "MatrixSolve",
      "Solves matrix * output = rhs for each matrix, or its adjoint. A singular one is an error.",
      [](OpBuilder& op, bool is_twin) {
        op.Input("matrix: T")
            .Input("rhs: T")
            .Output("output: T")
            .Attr("adjoint: bool = false")
            .Attr(is_twin ? kRealMatrixTypes : kMatrixTypes)
            .Shape(SolveShape<Batches::kEqual>)
            .Kernel([](KernelSetup& s) {
              return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, Solve), {2.5, 0.6});
            });
      });
  DefineWithBatchTwin(
      registry, "MatrixTriangularSolve",
      "Solves matrix * output = rhs for one triangle of each matrix, or its adjoint. The batches "
      "broadcast.",
      [](OpBuilder& op, bool is_twin) {
        op.Input("matrix: T")
            .Input("rhs: T")
            .Output("output: T")
            .Attr("lower: bool = true")
            .Attr("adjoint: bool = false")
            .Attr(is_twin ? kRealMatrixTypes : "T: {floattype, complex64, complex128}")
            .Shape(SolveShape<Batches::kBroadcast>)
            .Kernel([](KernelSetup& s) {
              return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, TriangularSolve), {1, 0.25}, true);
            });
      });
}

}  // namespace runnel::internal
