#include "runnel/ops/linalg/dense/reductions.h"

#include <algorithm>

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal::linalg {
namespace {

// Clears column j below the diagonal, and reflects the later columns alike.
template <typename T>
T EliminateColumn(const MatrixSpan<T>& a, int64_t j) {
  const T tau = MakeReflection(a[j] + j, a.columns - j);
  ReflectFromLeft(a[j] + j, tau, a.From(j + 1, j));
  return tau;
}

template <typename T>
TwoDiagonals<T> TakeDiagonals(int64_t size, Worker& worker) {
  T* const memory = worker.Vector<T>(2 * size);
  return {size, memory, memory + size};
}

}  // namespace

template <typename T>
Reflections<T> FactorQr(const MatrixSpan<T>& a, Worker& worker) {
  constexpr int64_t kPanelWidth = 32;
  const int64_t count = std::min(a.rows, a.columns);
  T* const taus = worker.Vector<T>(count);
  for (int64_t first = 0; first < count; first += kPanelWidth) {
    const int64_t width = std::min(kPanelWidth, count - first);
    const MatrixSpan<T> panel = a.From(first, first).Rows(0, width);
    for (int64_t j = 0; j < width; ++j) taus[first + j] = EliminateColumn(panel, j);
    if (first + width == a.rows) break;
    MultiplyByAdjointOfQ<T>({panel, taus + first}, a.From(first + width, first), worker);
  }
  return {a.Rows(0, count), taus};
}

template <typename T>
Reflections<T> FactorPivotedQr(const MatrixSpan<T>& a, int64_t* order, Worker& worker) {
  const int64_t count = std::min(a.rows, a.columns);
  T* const taus = worker.Vector<T>(count);
  const auto dots = RoutinesFor<T>(a.columns).dots;
  for (const int64_t i : Watched(a.rows)) order[i] = i;
  for (int64_t j = 0; j < count; ++j) {
    int64_t longest = j;
    Real<T> largest = 0;
    for (const int64_t i : Watched(j, a.rows, static_cast<double>(a.columns + 8))) {
      T square = 0;
      dots(AsRow(a[i] + j, a.columns - j), a[i] + j, &square);
      if (std::real(square) > largest) {
        largest = std::real(square);
        longest = i;
      }
    }
    if (longest != j) std::swap_ranges(a[j], a[j] + a.columns, a[longest]);
    std::swap(order[j], order[longest]);
    taus[j] = EliminateColumn(a, j);
  }
  return {a.Rows(0, count), taus};
}

template <typename T>
Bidiagonalized<T> Bidiagonalize(const MatrixSpan<T>& a, Worker& worker) {
  const int64_t n = a.rows;
  T* const left_taus = worker.Vector<T>(n);
  T* const right_taus = worker.Vector<T>(n - 1);
  const MatrixSpan<T> right = worker.Matrix<T>(n - 1, n - 1);
  const TwoDiagonals<Real<T>> diagonals = TakeDiagonals<Real<T>>(n, worker);
  for (int64_t j = 0; j < n; ++j) {
    left_taus[j] = EliminateColumn(a, j);
    diagonals.main[j] = std::real(a[j][j]);
    if (j + 1 == n) break;
    T* const v = right[j] + j;
    for (int64_t i = j + 1; i < n; ++i) v[i - j - 1] = Conj(a[i][j]);
    right_taus[j] = MakeReflection(v, n - j - 1);
    diagonals.next[j] = std::real(v[0]);
    ReflectFromRight(v, right_taus[j], a.From(j + 1, j + 1), worker);
  }
  return {{a, left_taus}, diagonals, {right, right_taus}};
}

template <typename T>
Reflections<T> ReduceToHessenberg(const MatrixSpan<T>& a, Worker& worker) {
  const int64_t n = a.rows;
  T* const taus = worker.Vector<T>(n - 1);
  for (int64_t j = 0; j + 1 < n; ++j) {
    taus[j] = EliminateColumn(a.From(0, 1), j);
    ReflectFromRight(a[j] + j + 1, taus[j], a.From(j + 1, 0), worker);
  }
  return {a.Block(0, 1, n - 1, n - 1), taus};
}

// Each reflection changes A by -v * adjoint(w) - w * adjoint(v), where w needs A * v. The change is
// put off until the next reflection's product, so that a step reads the matrix once.
template <typename T>
Tridiagonalized<T> Tridiagonalize(const MatrixSpan<T>& a, Worker& worker) {
  constexpr int64_t kBlock = HermitianStep<T>::kBlock;
  const int64_t n = a.rows;
  const RowRoutines<T>& routines = RoutinesFor<T>(n);
  const int64_t padded = routines.pads ? (n + kBlock - 1) / kBlock * kBlock : n;
  const MatrixSpan<T> memory = worker.Matrix<T>(padded + 4, padded);
  const MatrixSpan<T> columns = memory.Block(0, 0, n, n);
  SetZero(memory);
  for (int64_t first = 0; first < n; first += kBlock) {
    const int64_t width = std::min(kBlock, n - first);
    const MatrixSpan<T> strip = columns.From(first, first).Rows(0, width);
    Transpose(a.From(first, first).Columns(0, width), strip);
    for (int64_t j = 0; j < width; ++j) {
      strip[j][j] = std::real(strip[j][j]);
      for (int64_t i = 0; i < j; ++i) strip[j][i] = Conj(strip[i][j]);
    }
  }
  const Real<T> scale = ScaleDown(columns);
  if (!std::isfinite(scale)) return {.scale = scale};

  T* const taus = worker.Vector<T>(n);
  const TwoDiagonals<Real<T>> diagonals = TakeDiagonals<Real<T>>(n, worker);
  T *v = memory[padded], *w = memory[padded + 1], *u = memory[padded + 2], *p = memory[padded + 3];
  for (int64_t j = 0; j < n; ++j) {
    T* const column = columns[j];
    const T by_v = Conj(w[j]), by_w = Conj(v[j]);
    routines.subtract_multiples(AsRow(column + j, n - j), {&by_v}, v + j);
    routines.subtract_multiples(AsRow(column + j, n - j), {&by_w}, w + j);
    diagonals.main[j] = std::real(column[j]);
    const int64_t next = j + 1, length = n - next;
    if (length == 0) break;
    const T tau = taus[j] = MakeReflection(column + next, length);
    diagonals.next[j] = std::real(column[next]);
    v[j] = w[j] = 0;
    std::fill_n(u, next, T());
    std::copy_n(column + next, length, u + next);
    u[next] = 1;
    std::fill_n(p, padded, T());
    routines.hermitian_step({columns, next, v, w, u, p});
    std::fill_n(p, next, T());
    routines.scale(p + next, length, Conj(tau));
    T dot = 0;
    routines.dots(AsRow(u + next, length), p + next, &dot);
    const T share = Times(dot, Conj(tau)) / Real<T>(2);
    routines.subtract_multiples(AsRow(p + next, length), {&share}, u + next);
    std::swap(v, u);
    std::swap(w, p);
    NoteWork(static_cast<double>(length * length));
  }
  return {{columns.Block(0, 1, n - 1, n - 1), taus}, diagonals, scale};
}

#define RUNNEL_INSTANTIATE(T)                                                       \
  template Reflections<T> FactorQr(const MatrixSpan<T>&, Worker&);                  \
  template Reflections<T> FactorPivotedQr(const MatrixSpan<T>&, int64_t*, Worker&); \
  template Bidiagonalized<T> Bidiagonalize(const MatrixSpan<T>&, Worker&);          \
  template Reflections<T> ReduceToHessenberg(const MatrixSpan<T>&, Worker&);        \
  template Tridiagonalized<T> Tridiagonalize(const MatrixSpan<T>&, Worker&);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel::internal::linalg
