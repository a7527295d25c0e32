#include "runnel/ops/linalg/dense/lu.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/small_size.h"
#include "runnel/ops/linalg/dense/triangular.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal::linalg {
namespace {

constexpr int64_t kPanelWidth = 32;

// The first of the largest among `count` numbers that lie `step` apart, or else the first NaN.
template <typename T>
[[gnu::always_inline]] inline int64_t FindPivot(const T* x, int64_t count, int64_t step) {
  int64_t best = 0;
  Real<T> largest = -1;
  for (int64_t i = 0; i < count; ++i) {
    const T candidate = x[i * step];
    if constexpr (!kIsReal<T>) {
      // This bound spares most numbers the slow std::abs.
      if (std::abs(candidate.real()) + std::abs(candidate.imag()) <= largest) continue;
    }
    const Real<T> size = std::abs(candidate);
    if (size <= largest) continue;
    if (std::isnan(size)) return i;
    largest = size;
    best = i;
  }
  return best;
}

template <typename T, typename Size>
[[gnu::always_inline]] inline Pivoting FactorSmall(const MatrixSpan<T> given, const MatrixSpan<T> a,
                                                   int64_t* order, Size size) {
  const int64_t n = size;
  Pivoting result;
  RUNNEL_UNROLLED_IF_SMALL for (int64_t i = 0; i < n; ++i) {
    order[i] = i;
    for (int64_t k = 0; k < n; ++k) a[i][k] = given[i][k];
  }
  RUNNEL_UNROLLED_IF_SMALL for (int64_t j = 0; j < n; ++j) {
    if (const int64_t row = j + FindPivot(a[j] + j, n - j, a.stride); row != j) {
      for (int64_t k = 0; k < n; ++k) std::swap(a[j][k], a[row][k]);
      std::swap(order[j], order[row]);
      result.is_odd = !result.is_odd;
    }
    const T pivot = a[j][j];
    result.is_singular |= IsSingularPivot(pivot, j);
    if (j + 1 == n) break;
    const Divisor<T> divisor(pivot == T() ? T(1) : pivot);
    for (int64_t i = j + 1; i < n; ++i) {
      // A number times its reciprocal need not be 1, and equal rows must cancel exactly.
      const bool is_equal = !kIsReal<T> && a[i][j] == pivot && pivot != T();
      const T factor = a[i][j] = is_equal ? T(1) : a[i][j] / divisor;
      for (int64_t k = j + 1; k < n; ++k) a[i][k] -= Times(factor, a[j][k]);
    }
  }
  return result;
}

// Each column is solved for on its own, in registers if `n` is a constant.
template <typename T, typename Size>
bool SolveSmall(const MatrixSpan<T> a, const T* b, const MatrixSpan<T> x, Size size) {
  const int64_t n = size;
  T memory[kLargestSmallSize * kLargestSmallSize], y[kLargestSmallSize];
  int64_t order[kLargestSmallSize];
  const MatrixSpan<T> lu = {memory, n, n, n};
  if (FactorSmall(a, lu, order, size).is_singular) return false;
  for (int64_t column = 0; column < x.columns; ++column) {
    RUNNEL_UNROLLED_IF_SMALL for (int64_t i = 0; i < n; ++i) {
      T sum = b == nullptr ? T(order[i] == column) : b[order[i] * x.stride + column];
      for (int64_t k = 0; k < i; ++k) sum -= Times(lu[i][k], y[k]);
      y[i] = sum;
    }
    RUNNEL_UNROLLED_IF_SMALL for (int64_t i = n - 1; i >= 0; --i) {
      T sum = y[i];
      for (int64_t k = n - 1; k > i; --k) sum -= Times(lu[i][k], y[k]);
      x[i][column] = y[i] = sum / lu[i][i];
    }
  }
  return true;
}

void SwapBytes(void* a, void* b, size_t bytes) {
  char held[1024];
  for (size_t at = 0; at < bytes; at += sizeof(held)) {
    const size_t size = std::min(sizeof(held), bytes - at);
    std::memcpy(held, static_cast<char*>(a) + at, size);
    std::memcpy(static_cast<char*>(a) + at, static_cast<char*>(b) + at, size);
    std::memcpy(static_cast<char*>(b) + at, held, size);
  }
}

// Halves the columns until they are one panel, so that most of the work is in large products.
template <typename T>
struct Elimination {
  void Factor(int64_t first, int64_t width) {
    if (width <= kPanelWidth) return FactorPanel(first, width);
    const int64_t left = (width / 2 + kPanelWidth - 1) / kPanelWidth * kPanelWidth;
    const int64_t middle = first + left, right = width - left, below = a.rows - middle;
    Factor(first, left);
    const MatrixSpan<T> upper = a.Block(first, middle, left, right);
    SolveTriangular(a.Block(first, first, left, left), Triangle::kUnitLower, upper, worker);
    Multiply(a.Block(middle, first, below, left), upper, Update::kSubtract,
             a.Block(middle, middle, below, right), worker);
    Factor(middle, right);
  }

  // Crout's order, which writes each element once, on a copy whose rows are the columns.
  void FactorPanel(int64_t first, int64_t width) {
    const int64_t height = a.rows - first;
    const MatrixSpan<T> block = a.Block(first, first, height, width);
    const MatrixSpan<T> panel = memory.Block(0, 0, width, height);
    const RowRoutines<T>& routines = RoutinesFor<T>(height);
    // The rows of U are found one by one, and are quicker to combine as rows.
    T upper_memory[kPanelWidth * kPanelWidth];
    const MatrixSpan<T> upper = {upper_memory, width, width, kPanelWidth};
    Transpose(block, panel);
    for (int64_t j = 0; j < width; ++j) {
      T* const column = panel[j] + j;
      routines.subtract_combination(panel.Block(0, j, j, height - j), {upper[0] + j, upper.stride},
                                    column);
      if (const int64_t row = j + FindPivot(column, height - j, 1); row != j) {
        for (int64_t k = 0; k < width; ++k) std::swap(panel[k][j], panel[k][row]);
        SwapBytes(a[first + j], a[first + row], a.columns * sizeof(T));
        std::swap(order[first + j], order[first + row]);
        result.is_odd = !result.is_odd;
      }
      const T pivot = column[0];
      result.is_singular |= IsSingularPivot(pivot, first + j);
      if (pivot != T()) routines.divide(column + 1, height - j - 1, pivot);
      for (int64_t k = j + 1; k < width; ++k) upper[j][k] = panel[k][j];
      routines.subtract_combination(upper.Block(0, j + 1, j, width - j - 1),
                                    {panel[0] + j, panel.stride}, upper[j] + j + 1);
    }
    Transpose(panel, block);
    for (int64_t j = 0; j < width; ++j)
      std::copy(upper[j] + j + 1, upper[j] + width, block[j] + j + 1);
  }

  MatrixSpan<T> a;
  int64_t* order;
  MatrixSpan<T> memory;
  const Worker& worker;
  Pivoting result;
};

// Solves for the columns of the identity, whose zeros above the diagonal stay zeros under L, and
// then puts them in order.
template <typename T>
void Invert(const MatrixSpan<T>& lu, const int64_t* order, const MatrixSpan<T>& x, Worker worker) {
  const int64_t n = lu.rows, width = StripWidth<T>(n);
  const MatrixSpan<T> unordered = worker.Matrix<T>(n, n);
  worker.ForEach((n + width - 1) / width, 1.5 * StripNanoseconds<T>(n), [&](int64_t index) {
    const int64_t first = index * width;
    const MatrixSpan<T> strip = unordered.Columns(first, std::min(width, n - first));
    SetZero(strip.Rows(0, first));
    SetIdentity(strip.From(first, 0));
    SolveTriangular(lu.From(first, first), Triangle::kUnitLower, strip.From(first, 0), Worker());
    SolveTriangular(lu, Triangle::kUpper, strip, Worker());
  });
  worker.ForEach(n, static_cast<double>(n) / 2, [&](int64_t i) {
    const T* const from = unordered[i];
    T* const to = x[i];
    for (int64_t j = 0; j < n; ++j) to[order[j]] = from[j];
  });
}

}  // namespace

template <typename T>
Pivoting FactorLu(const MatrixSpan<T>& a, const MatrixSpan<T>& lu, int64_t* order, Worker worker) {
  const int64_t n = a.rows;
  if (n <= kLargestSmallSize) {
    return WithSmallSize<T>(n, [&](auto size) { return FactorSmall(a, lu, order, size); });
  }
  if (a.data != lu.data) Copy(a, lu);
  std::iota(order, order + n, 0);
  Elimination<T> elimination{lu, order, worker.Matrix<T>(std::min(kPanelWidth, n), n), worker};
  elimination.Factor(0, n);
  return elimination.result;
}

template <typename T>
bool SolveByLu(const MatrixSpan<T>& a, bool adjoint, T* b, const MatrixSpan<T>& x, Worker worker) {
  const int64_t n = a.rows;
  const MatrixSpan<T> lu = worker.Matrix<T>(n, n);
  if (adjoint) Transpose(a, lu, true);
  const MatrixSpan<T>& matrix = adjoint ? lu : a;
  if constexpr (kIsReal<T>) {
    if (n <= kLargestSmallSize && x.columns <= 6) {
      return WithSmallSize<T>(n, [&](auto size) { return SolveSmall(matrix, b, x, size); });
    }
  }
  int64_t* const order = worker.Vector<int64_t>(n);
  if (FactorLu(matrix, lu, order, worker).is_singular) return false;
  if (b == nullptr) {
    Invert(lu, order, x, worker);
    return true;
  }
  for (int64_t i = 0; i < n; ++i) Copy(AsRow(b + order[i] * x.stride, x.columns), x.Rows(i, 1));
  SolveTriangular(lu, Triangle::kUnitLower, x, worker);
  SolveTriangular(lu, Triangle::kUpper, x, worker);
  return true;
}

#define RUNNEL_INSTANTIATE(T)                                                               \
  template Pivoting FactorLu(const MatrixSpan<T>&, const MatrixSpan<T>&, int64_t*, Worker); \
  template bool SolveByLu(const MatrixSpan<T>&, bool, T*, const MatrixSpan<T>&, Worker);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel::internal::linalg
