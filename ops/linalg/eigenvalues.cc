// Eigenvalues and eigenvectors, of Hermitian matrices and of general ones.

#include <algorithm>
#include <limits>

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/product.h"
#include "runnel/ops/linalg/eigen/iterations.h"
#include "runnel/ops/linalg/matrix_kernel.h"
#include "runnel/ops/linalg/matrix_shapes.h"
#include "runnel/ops/linalg/register.h"
#include "runnel/ops/linalg/schur.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal {
namespace {

using namespace linalg;

constexpr Fault kNotFinite = "has an infinity or a NaN, so it has no eigenvalues";
constexpr Fault kNotConverged = "has eigenvalues for which the iteration did not converge";

absl::Status EigenvalueShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, SquareMatrices(c, 0, "input"));
  c.set_output(0, a.With({a.rows}));
  c.set_output(1, c.attr("compute_v").Bool() ? a.With({a.rows, a.rows}) : PartialShape({0}));
  return absl::OkStatus();
}

// `vectors` is left alone if its `data` is null.
template <typename T>
Fault DiagonalizeHermitian(const MatrixSpan<T>& a, T* values, const MatrixSpan<T>& vectors,
                           Worker worker) {
  const int64_t n = a.rows;
  if (n == 1) {
    values[0] = std::real(a[0][0]);
    if (vectors.data != nullptr) vectors[0][0] = 1;
    return nullptr;
  }
  if constexpr (kIsReal<T>) {
    if (n == 3 && vectors.data == nullptr && FindThreeEigenvalues(a, values)) return nullptr;
  }
  const Tridiagonalized<T> reduced = Tridiagonalize(a, worker);
  if (!std::isfinite(reduced.scale)) return kNotFinite;
  MatrixSpan<Real<T>> rotations;
  if (vectors.data != nullptr) rotations = {worker.Vector<Real<T>>(n * n), n, n, n};
  if (!DiagonalizeTridiagonal(reduced.diagonals, rotations)) return kNotConverged;
  for (int64_t i = 0; i < n; ++i) values[i] = reduced.diagonals.main[i] * reduced.scale;
  if (vectors.data == nullptr) return nullptr;
  const MatrixSpan<T> columns = Converted<T>(rotations, worker);
  MultiplyByQ(reduced.q, columns.From(0, 1), worker);
  Transpose(columns, vectors);
  return nullptr;
}

template <typename T>
Fault SelfAdjointEig(const MatrixCall& call, Worker worker) {
  return DiagonalizeHermitian(call.input<T>(), call.output<T>(0).data,
                              call.options.computes_vectors ? call.output<T>(1) : MatrixSpan<T>(),
                              worker);
}

absl::Status StackedShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, SquareMatrices(c, 0, "input"));
  c.set_output(0, a.With({AddDims(a.rows, 1), a.rows}));
  return absl::OkStatus();
}

template <typename T>
Fault StackedSelfAdjointEig(const MatrixCall& call, Worker worker) {
  const MatrixSpan<T> both = call.output<T>();
  return DiagonalizeHermitian(call.input<T>(), both.data, both.From(1, 0), worker);
}

absl::Status EigShape(ShapeContext& c) {
  const DataType type = c.input_type(0);
  const DataType fitting = ComplexType(PartType(type));
  if (c.output_type(0) != fitting) {
    return InvalidArgument("Tout must be ", fitting, " for an input of ", type, ", got ",
                           c.output_type(0));
  }
  return EigenvalueShape(c);
}

// The eigenvectors, each of length 1 and in a row of its own. Those of T come by back substitution.
MatrixSpan<complex128> EigenvectorsOf(const SchurForm& form, Worker& worker) {
  // A repeated eigenvalue counts as slightly different. With these bounds nothing overflows.
  constexpr double kLeastGap = 1e-150, kLargestElement = 1e100;
  const MatrixSpan<complex128> t = form.t;
  const int64_t n = t.rows;
  const RowRoutines<complex128>& routines = RoutinesFor<complex128>(n);
  const MatrixSpan<complex128> x = worker.Matrix<complex128>(n, n);
  SetIdentity(x);
  for (int64_t k = 0; k < n; ++k) {
    for (int64_t i = k; i >= 0; --i) {
      if (i < k) {
        const complex128 gap = t[i][i] - t[k][k];
        x[k][i] /= LargerPart(gap) < kLeastGap ? std::numeric_limits<double>::epsilon() : gap;
        if (LargerPart(x[k][i]) > kLargestElement) ScaleDown(x.Rows(k, 1));
      }
      routines.subtract_multiples(AsRow(x[k], i), {x[k] + i}, t[i]);
    }
    NoteWork(static_cast<double>(k * k));
  }
  const MatrixSpan<complex128> vectors = worker.Matrix<complex128>(n, n);
  Multiply(x, form.u, Update::kSet, vectors, worker);
  for (const int64_t k : Watched(n, static_cast<double>(n))) {
    // A real matrix has real vectors and conjugate pairs, but for rounding.
    if (form.is_paired && t[k][k].imag() <= 0) {
      const bool is_second = t[k][k].imag() < 0;
      for (int64_t i = 0; i < n; ++i) {
        vectors[k][i] = is_second ? Conj(vectors[k - 1][i]) : vectors[k][i].real();
      }
      if (is_second) continue;
    }
    complex128 square;
    routines.dots(vectors.Rows(k, 1), vectors[k], &square);
    routines.scale(vectors[k], n, 1 / std::sqrt(square.real()));
  }
  return vectors;
}

// Sets `values`, and replaces `columns` by their vectors if those are wanted.
Fault Diagonalize(const MatrixSpan<complex128>& columns, bool is_real, bool wants_vectors,
                  complex128* values, Worker worker) {
  const int64_t n = columns.rows;
  if (n == 1) {
    values[0] = std::exchange(columns[0][0], 1);
    return nullptr;
  }
  const SchurForm form = FindSchurForm(columns, is_real, wants_vectors, worker);
  if (!form.is_found) return std::isfinite(form.scale) ? kNotConverged : kNotFinite;
  double* const sizes = worker.Vector<double>(n);
  int64_t* const order = worker.Vector<int64_t>(n);
  for (int64_t i = 0; i < n; ++i) {
    sizes[i] = std::abs(form.t[i][i]);
    order[i] = i;
  }
  // TensorFlow sorts only the eigenvalues of a complex matrix, and by selection.
  for (const int64_t i : Watched(n, static_cast<double>(n))) {
    const int64_t least = is_real ? i : std::min_element(sizes + i, sizes + n) - sizes;
    std::swap(sizes[i], sizes[least]);
    std::swap(order[i], order[least]);
    values[i] = form.t[order[i]][order[i]] * form.scale;
  }
  if (!wants_vectors) return nullptr;
  const MatrixSpan<complex128> vectors = EigenvectorsOf(form, worker);
  for (int64_t i = 0; i < n; ++i) Copy(vectors.Rows(order[i], 1), columns.Rows(i, 1));
  return nullptr;
}

template <typename T>
Fault Eig(const MatrixCall& call, Worker worker) {
  using Result = std::complex<Real<T>>;
  const int64_t n = call.input<T>().rows;
  const MatrixSpan<complex128> rows = worker.Matrix<complex128>(n, n);
  const MatrixSpan<complex128> columns = worker.Matrix<complex128>(n, n);
  complex128* const values = worker.Vector<complex128>(n);
  Convert(call.input<T>(), rows);
  Transpose(rows, columns);
  if (const Fault fault =
          Diagonalize(columns, kIsReal<T>, call.options.computes_vectors, values, worker))
    return fault;
  Convert(AsRow(values, n), call.output<Result>(0));
  if (!call.options.computes_vectors) return nullptr;
  Transpose(columns, rows);
  Convert(rows, call.output<Result>(1));
  return nullptr;
}

constexpr MatrixCost kHermitianCost = {35, 4};

}  // namespace

void RegisterEigenvalueOps(OpRegistry& registry) {
  DefineWithBatchTwin(registry, "SelfAdjointEigV2",
                      "Computes the eigenvalues of each Hermitian matrix in rising order, and its "
                      "eigenvectors as the columns of `v`. It reads only the lower triangle.",
                      [](OpBuilder& op, bool is_twin) {
                        op.Input("input: T")
                            .Output("e: T")
                            .Output("v: T")
                            .Attr("compute_v: bool = true")
                            .Attr(is_twin ? kRealMatrixTypes : kMatrixTypes)
                            .Shape(EigenvalueShape)
                            .Kernel([](KernelSetup& s) {
                              return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, SelfAdjointEig),
                                                  kHermitianCost);
                            });
                      });
  DefineWithBatchTwin(registry, "SelfAdjointEig",
                      "An old form of `SelfAdjointEigV2`, whose output has the eigenvalues in a "
                      "row above the eigenvectors.",
                      [](OpBuilder& op, bool is_twin) {
                        op.Input("input: T")
                            .Output("output: T")
                            .Attr(is_twin ? kRealMatrixTypes : "T: {double, float, half}")
                            .Shape(StackedShape)
                            .Kernel([](KernelSetup& s) {
                              return MatrixKernel(s,
                                                  s.input_type(0) == DT_FLOAT
                                                      ? &StackedSelfAdjointEig<float>
                                                      : &StackedSelfAdjointEig<double>,
                                                  kHermitianCost);
                            });
                      });
  registry.Define("Eig")
      .Doc(
          "Computes the eigenvalues of each matrix, and its right eigenvectors as the columns of "
          "`v`.")
      .Input("input: T")
      .Output("e: Tout")
      .Output("v: Tout")
      .Attr("compute_v: bool = true")
      .Attr("T: {float, double, complex64, complex128}")
      .Attr("Tout: {complex64, complex128}")
      .Shape(EigShape)
      .Kernel([](KernelSetup& s) {
        return MatrixKernel(s, RUNNEL_FOR_MATRIX_TYPE(s, Eig), {250, 100});
      });
}

}  // namespace runnel::internal
