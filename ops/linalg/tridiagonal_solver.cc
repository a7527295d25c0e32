// Tridiagonal systems, by Gaussian elimination.

#include <algorithm>
#include <limits>

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/small_size.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal {
namespace {

using namespace linalg;

absl::Status TridiagonalSolveShape(ShapeContext& c) {
  if (c.attr("perturb_singular").Bool() && !c.attr("partial_pivoting").Bool()) {
    return InvalidArgument("perturb_singular needs partial_pivoting");
  }
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, Matrices(c, 0, "diagonals"));
  if (!DimsAgree(a.rows, 3)) {
    return InvalidArgument("diagonals must have 3 rows, got shape ", c.input(0));
  }
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape b,
                          RightHandSides(c, 1, a.batch, a.columns, Batches::kEqual));
  c.set_output(0, b.With({b.rows, b.columns}));
  return absl::OkStatus();
}

// A row of the matrix, from the column that is being eliminated on.
template <typename T>
struct BandRow {
  T pivot;
  T next;
  T last;
};

// Up to this many right-hand sides take plain loops.
constexpr int64_t kFewSides = 4;

// y -= the first `count` factors times as many rows of `x`, from row `first` on.
template <typename T>
[[gnu::always_inline]] inline void SubtractRows(const MatrixSpan<T>& x, int64_t first,
                                                int64_t count, const T* factors, T* y) {
  if (x.columns > kFewSides) {
    return RoutinesFor<T>(x.columns).subtract_combination(x.Rows(first, count), {factors}, y);
  }
  for (int64_t j = 0; j < x.columns; ++j) {
    T sum = y[j];
    for (int64_t i = count - 1; i >= 0; --i) sum -= Times(factors[i], x[first + i][j]);
    y[j] = sum;
  }
}

// Takes the matrix to the upper triangular `u`, and does the same to `x`.
template <typename T>
void Eliminate(const MatrixSpan<T>& diagonals, const MatrixOptions& options, BandRow<T>* u,
               const MatrixSpan<T> x) {
  const int64_t n = x.rows;
  const auto above = [&](int64_t i) { return i + 1 < n ? diagonals[0][i] : T(); };
  BandRow<T> row = {diagonals[1][0], above(0), 0};
  Real<T> row_size = std::abs(row.pivot) + std::abs(row.next);
  for (const int64_t i : Watched(n - 1, static_cast<double>(x.columns + 8))) {
    BandRow<T> other = {diagonals[2][i + 1], diagonals[1][i + 1], above(i + 1)};
    bool swaps = false;
    if (options.perturb_singular) {
      // As in LAPACK's xLAGTF, each candidate counts relative to the size of its row.
      const Real<T> size = std::abs(other.pivot) + std::abs(other.next) + std::abs(other.last);
      swaps = other.pivot != T() &&
              (row.pivot == T() || std::abs(other.pivot) / size > std::abs(row.pivot) / row_size);
      if (!swaps) row_size = size;
    } else if (options.partial_pivoting) {
      swaps = !(std::abs(row.pivot) >= std::abs(other.pivot));
    }
    if (swaps) {
      std::swap(row, other);
      std::swap_ranges(x[i], x[i + 1], x[i + 1]);
    }
    u[i] = row;
    const T factor = row.pivot == T() ? T() : other.pivot / row.pivot;
    row = {other.next - Times(factor, row.next),
           swaps ? other.last - Times(factor, row.last) : other.last, 0};
    SubtractRows(x, i, 1, &factor, x[i + 1]);
  }
  u[n - 1] = row;
}

// Moves a pivot away from zero until `largest` can be divided by it, in steps that begin at `step`.
template <typename T>
T Perturbed(T pivot, Real<T> largest, Real<T> step) {
  constexpr Real<T> kTiny = std::numeric_limits<Real<T>>::min();
  step = std::copysign(std::max(kTiny, step), std::real(pivot));
  for (Real<T> size; (size = std::abs(pivot)) < 1 && (size < kTiny || largest * kTiny > size);) {
    pivot += step;
    step *= 2;
  }
  return pivot;
}

template <typename T>
Fault TridiagonalSolve(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> x = call.output<T>();
  const int64_t n = x.rows;
  T* const memory = worker.Vector<T>(3 * n);
  auto* const u = reinterpret_cast<BandRow<T>*>(memory);
  Copy(call.input<T>(1), x);
  Eliminate(call.input<T>(0), call.options, u, x);
  const bool perturbs = call.options.perturb_singular;
  const Real<T> step =
      perturbs ? std::numeric_limits<Real<T>>::epsilon() * LargestPart(AsRow(memory, 3 * n)) : 0;
  for (const int64_t done : Watched(n, static_cast<double>(x.columns + 8))) {
    const int64_t i = n - 1 - done;
    // Without swaps, the last element of each row is zero.
    const int64_t count = std::min<int64_t>(done, call.options.partial_pivoting ? 2 : 1);
    const T factors[] = {u[i].next, u[i].last};
    SubtractRows(x, i + 1, count, factors, x[i]);
    const T pivot = perturbs ? Perturbed(u[i].pivot, LargestPart(x.Rows(i, 1)), step) : u[i].pivot;
    if (pivot == T()) {
      SetNan(x);
      break;
    }
    if (x.columns > kFewSides) {
      RoutinesFor<T>(x.columns).divide(x[i], x.columns, pivot);
    } else {
      const Divisor<T> divisor(pivot);
      for (int64_t j = 0; j < x.columns; ++j) x[i][j] = x[i][j] / divisor;
    }
  }
  return nullptr;
}

}  // namespace

void RegisterTridiagonalSolverOps(OpRegistry& registry) {
  registry.Define("TridiagonalSolve")
      .Doc(
          "Solves tridiagonal systems. The rows of `diagonals` lie above, on and below the main "
          "one. A singular matrix gives NaN, unless `perturb_singular` is set.")
      .Input("diagonals: T")
      .Input("rhs: T")
      .Output("output: T")
      .Attr("partial_pivoting: bool = true")
      .Attr("perturb_singular: bool = false")
      .Attr("T: {double, float, complex64, complex128}")
      .Shape(TridiagonalSolveShape)
      .Kernel([](KernelSetup& s) {
        return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, TridiagonalSolve), {3, 1});
      });
}

}  // namespace runnel::internal
