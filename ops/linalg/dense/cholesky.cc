#include "runnel/ops/linalg/dense/cholesky.h"

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/product.h"
#include "runnel/ops/linalg/dense/small_size.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal::linalg {
namespace {

template <typename T, typename Size>
bool FactorSmall(const MatrixSpan<T> a, const MatrixSpan<T> l, Size size) {
  const int64_t n = size;
  RUNNEL_UNROLLED_IF_SMALL for (int64_t j = 0; j < n; ++j) {
    Real<T> square = std::real(a[j][j]);
    for (int64_t k = 0; k < j; ++k) square -= std::real(Times(l[j][k], Conj(l[j][k])));
    if (square <= 0) return false;
    const Real<T> root = std::sqrt(square);
    l[j][j] = root;
    for (int64_t i = j + 1; i < n; ++i) {
      T sum = a[i][j];
      for (int64_t k = 0; k < j; ++k) sum -= Times(l[i][k], Conj(l[j][k]));
      l[i][j] = sum / root;
      l[j][i] = 0;
    }
  }
  return true;
}

// Each row of `panel` is a column of the matrix, from the row of the panel's first diagonal
// element.
template <typename T>
bool FactorPanel(const MatrixSpan<T>& panel) {
  const RowRoutines<T>& routines = RoutinesFor<T>(panel.columns);
  for (int64_t j = 0; j < panel.rows; ++j) {
    // The elements above the diagonal are computed too, from the start of a cache line.
    constexpr int64_t kLine = 64 / sizeof(T);
    const int64_t first = j / kLine * kLine, count = panel.columns - first;
    T* const column = panel[j];
    routines.subtract_combination(panel.Block(0, first, j, count),
                                  {panel[0] + j, panel.stride, true}, column + first);
    const Real<T> square = std::real(column[j]);
    if (square <= 0) return false;
    const Real<T> root = std::sqrt(square);
    routines.scale(column + first, count, 1 / root);
    std::fill(column, column + j, T());
    column[j] = root;
  }
  return true;
}

}  // namespace

// Goes from left to right by panels of columns, and first takes all earlier columns out of each.
template <typename T>
bool FactorCholesky(const MatrixSpan<T>& a, const MatrixSpan<T>& l, Worker worker) {
  const int64_t n = a.rows;
  if (n <= kLargestSmallSize) {
    return WithSmallSize<T>(n, [&](auto size) { return FactorSmall(a, l, size); });
  }
  const int64_t panel_width = sizeof(T) == 4 && n > 512 ? 64 : 32;
  const MatrixSpan<T> memory = worker.Matrix<T>(std::min(panel_width, n), n);
  for (int64_t j = 0; j < n; j += panel_width) {
    const int64_t width = std::min(panel_width, n - j), height = n - j;
    const MatrixSpan<T> block = l.Block(j, j, height, width);
    const MatrixSpan<T> panel = memory.Block(0, 0, width, height);
    if (j == 0) {
      Transpose(a.Columns(0, width), panel);
    } else {
      if (a.data != l.data) Copy(a.Block(j, j, height, width), block);
      Multiply(l.Block(j, 0, height, j), Adjoint(l.Block(j, 0, width, j)), Update::kSubtract, block,
               worker);
      Transpose(block, panel);
    }
    if (!FactorPanel(panel)) return false;
    Transpose(panel, block);
    SetZero(l.Block(j, j + width, width, height - width));
  }
  return true;
}

#define RUNNEL_INSTANTIATE(T) \
  template bool FactorCholesky(const MatrixSpan<T>&, const MatrixSpan<T>&, Worker);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel::internal::linalg
