// Matrices that are given by a few of their diagonals: triangular systems, and products.

#include <algorithm>

#include "runnel/ops/elementwise/typed_loops.h"
#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/lu.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal {
namespace {

using namespace linalg;

absl::Status BandedSolveShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, Matrices(c, 0, "matrix"));
  if (a.rows == 0)
    return InvalidArgument("matrix must have a band or more, got shape ", c.input(0));
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape b,
                          RightHandSides(c, 1, a.batch, a.columns, Batches::kBroadcast));
  c.set_output(0, b.With({b.rows, b.columns}));
  return absl::OkStatus();
}

// Element (i, j) of the matrix lies in column i of the bands, and in row main + i - j.
template <typename T>
Fault BandedSolve(const MatrixCall& call, Worker /*worker*/) {
  const MatrixSpan<T> bands = call.input<T>(0), x = call.output<T>();
  const bool adjoint = call.options.adjoint, goes_down = call.options.lower != adjoint;
  const int64_t n = x.rows, main = call.options.lower ? 0 : bands.rows - 1;
  const RowRoutines<T>& routines = RoutinesFor<T>(x.columns);
  Copy(call.input<T>(1), x);
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = goes_down ? step : n - 1 - step;
    const T pivot = adjoint ? Conj(bands[main][i]) : bands[main][i];
    if (IsSingularPivot(pivot, i)) return kNotInvertible;
    const int64_t count = std::min(step, bands.rows - 1), first = goes_down ? i - count : i + 1;
    for (const auto [at, size] : Pieces(x.columns, static_cast<double>(count + 4))) {
      if (count > 0) {
        const Factors<T> row = adjoint ? Factors<T>{bands[main + first - i] + first, n + 1, true}
                                       : Factors<T>{bands[main + i - first] + i, -n};
        routines.subtract_combination(x.Block(first, at, count, size), row, x[i] + at);
      }
      routines.divide(x[i] + at, size, pivot);
    }
  }
  return nullptr;
}

absl::Status TridiagonalProductShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape diagonal, CommonShape(c, 0, 3));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(diagonal, 2, "each diagonal"));
  if (!DimsAgree(diagonal.dim(-2), 1)) {
    return InvalidArgument("each diagonal must be a matrix of one row, got shape ", diagonal);
  }
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape b, RightHandSides(c, 3, diagonal.Subshape(0, -2),
                                                              diagonal.dim(-1), Batches::kEqual));
  c.set_output(0, b.With({b.rows, b.columns}));
  return absl::OkStatus();
}

template <typename T>
Fault TridiagonalProduct(const MatrixCall& call, Worker worker) {
  const T *above = call.input<T>(0).data, *main = call.input<T>(1).data,
          *below = call.input<T>(2).data;
  const MatrixSpan<T> x = call.input<T>(3), y = call.output<T>();
  const int64_t n = x.rows, width = x.columns;
  const auto combine = RoutinesFor<T>(width).subtract_combination;
  const auto multiply_row = [&](int64_t i) {
    const int64_t first = std::max<int64_t>(i - 1, 0), count = std::min(i + 2, n) - first;
    const T negatives[] = {-below[i], -main[i], -above[i]};
    for (const auto [at, size] : Pieces(width, 1)) {
      std::fill_n(y[i] + at, size, -T());  // Adding to -0 keeps the sign of any zero.
      combine(x.Block(first, at, count, size), {negatives + (i == 0)}, y[i] + at);
    }
  };
  constexpr int64_t kWidestPlainRow = kIsComplex<T> ? 8 : 128, kPartElements = 1 << 14;
  const int64_t part_rows = std::max<int64_t>(kPartElements / width, 1);
  const auto nanoseconds = static_cast<double>(std::min(part_rows, n) * width);
  worker.ForEach((n + part_rows - 1) / part_rows, nanoseconds, [&](int64_t part) {
    for (int64_t i = part * part_rows; i < std::min(n, (part + 1) * part_rows); ++i) {
      if (width > kWidestPlainRow || i == 0 || i == n - 1) {
        multiply_row(i);
        continue;
      }
      const T a = below[i], b = main[i], c = above[i];
      const T *const before = x[i - 1], *const own = x[i], *const after = x[i + 1];
      Generate<Cost::kCheap>(y[i], width, [=](size_t j) {
        return Times(a, before[j]) + Times(b, own[j]) + Times(c, after[j]);
      });
    }
  });
  return nullptr;
}

}  // namespace

void RegisterBandedMatrixOps(OpRegistry& registry) {
  registry.Define("BandedTriangularSolve")
      .Doc(
          "Solves matrix * output = rhs for triangular matrices, or their adjoints, that are given "
          "by their diagonals, highest first. The batches broadcast.")
      .Input("matrix: T")
      .Input("rhs: T")
      .Output("output: T")
      .Attr("lower: bool = true")
      .Attr("adjoint: bool = false")
      .Attr(kMatrixTypes)
      .ComputesInFloat()
      .Shape(BandedSolveShape)
      .Kernel([](KernelSetup& s) {
        return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, BandedSolve), {2, 1}, true);
      });
  registry.Define("TridiagonalMatMul")
      .Doc(
          "Multiplies `rhs` by tridiagonal matrices. The last element of `superdiag` and the first "
          "of `subdiag` are ignored.")
      .Input("superdiag: T")
      .Input("maindiag: T")
      .Input("subdiag: T")
      .Input("rhs: T")
      .Output("output: T")
      .Attr("T: {double, float, complex64, complex128}")
      .Shape(TridiagonalProductShape)
      .Kernel([](KernelSetup& s) {
        return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, TridiagonalProduct), {0.5, 3});
      });
}

}  // namespace runnel::internal
