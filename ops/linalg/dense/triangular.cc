#include "runnel/ops/linalg/dense/triangular.h"

#include <algorithm>

#include "runnel/ops/linalg/dense/small_size.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal::linalg {
namespace {

constexpr int64_t kBaseRows = 16;

template <typename T>
void SolveSmall(const Form<T>& a, Triangle triangle, const MatrixSpan<T> x) {
  const int64_t n = x.rows;
  const bool upper = triangle == Triangle::kUpper;
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = upper ? n - 1 - step : step, first = upper ? i + 1 : 0;
    const Factors<T> row = a.Row(i);
    const Divisor<T> divisor(triangle == Triangle::kUnitLower ? T(1) : row[i]);
    for (int64_t column = 0; column < x.columns; ++column) {
      T sum = x[i][column];
      for (int64_t j = first; j < first + step; ++j) sum -= Times(row[j], x[j][column]);
      x[i][column] = triangle == Triangle::kUnitLower ? sum : sum / divisor;
    }
  }
}

template <typename T>
void Substitute(const Form<T>& a, Triangle triangle, const MatrixSpan<T>& x) {
  const RowRoutines<T>& routines = RoutinesFor<T>(x.columns);
  const bool upper = triangle == Triangle::kUpper;
  for (int64_t step = 0; step < x.rows; ++step) {
    const int64_t i = upper ? x.rows - 1 - step : step, first = upper ? i + 1 : 0;
    routines.subtract_combination(x.Rows(first, step), a.Row(i, first), x[i]);
    if (triangle != Triangle::kUnitLower) routines.divide(x[i], x.columns, a.Row(i)[i]);
  }
}

// Solves for one half of the rows, takes that out of the other half, and solves for it.
template <typename T>
void SolveByHalves(const Form<T>& a, Triangle triangle, const MatrixSpan<T>& x,
                   const Worker& worker) {
  if (x.rows <= kBaseRows) return Substitute(a, triangle, x);
  const int64_t top = (x.rows / 2 + kBaseRows - 1) / kBaseRows * kBaseRows;
  int64_t starts[] = {0, top}, sizes[] = {top, x.rows - top};
  if (triangle == Triangle::kUpper) {
    std::swap(starts[0], starts[1]);
    std::swap(sizes[0], sizes[1]);
  }
  const MatrixSpan<T> early = x.Rows(starts[0], sizes[0]), late = x.Rows(starts[1], sizes[1]);
  SolveByHalves(a.Block(starts[0], starts[0], sizes[0], sizes[0]), triangle, early, worker);
  Multiply(a.Block(starts[1], starts[0], sizes[1], sizes[0]), early, Update::kSubtract, late,
           worker);
  SolveByHalves(a.Block(starts[1], starts[1], sizes[1], sizes[1]), triangle, late, worker);
}

}  // namespace

template <typename T>
void SolveTriangular(const std::type_identity_t<Form<T>>& a, Triangle triangle,
                     const MatrixSpan<T>& x, const Worker& worker) {
  if (x.rows <= kLargestSmallSize && x.columns <= 4) return SolveSmall(a, triangle, x);
  const int64_t width = StripWidth<T>(x.rows);
  if (x.columns <= width) return SolveByHalves(a, triangle, x, worker);
  worker.ForEach((x.columns + width - 1) / width, StripNanoseconds<T>(x.rows), [&](int64_t strip) {
    const int64_t first = strip * width;
    SolveByHalves(a, triangle, x.Columns(first, std::min(width, x.columns - first)), Worker());
  });
}

#define RUNNEL_INSTANTIATE(T) \
  template void SolveTriangular<T>(const Form<T>&, Triangle, const MatrixSpan<T>&, const Worker&);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel::internal::linalg
