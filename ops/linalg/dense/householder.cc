#include "runnel/ops/linalg/dense/householder.h"

#include <limits>
#include <utility>

#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/product.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal::linalg {
namespace {

// So many reflections are applied together, as two products.
constexpr int64_t kBlock = 32;

enum class Action : uint8_t { kQ, kAdjointOfQ, kQOnIdentity };

// Reflection j takes y[j] * v[j] from a column c, where y[j] depends on the earlier ones only
// through the dot products of their vectors. So there is a z[j] for which y[j] = adjoint(z[j]) * c.
template <typename T>
void ReflectByBlock(const Reflections<T>& q, bool adjoint, const MatrixSpan<T>& a, Worker worker) {
  const int64_t count = q.vectors.rows, length = a.columns;
  const MatrixSpan<T> v = worker.Matrix<T>(count, length), z = worker.Matrix<T>(count, length);
  const MatrixSpan<T> dots = worker.Matrix<T>(count, count), y = worker.Matrix<T>(a.rows, count);
  Copy(q.vectors, v);
  KeepUpper(v);
  for (int64_t j = 0; j < count; ++j) v[j][j] = 1;
  Copy(v, z);
  Multiply(v, Adjoint(v), Update::kSet, dots, worker);
  const RowRoutines<T>& routines = RoutinesFor<T>(length);
  for (int64_t step = 0; step < count; ++step) {
    const int64_t j = adjoint ? step : count - 1 - step, first = adjoint ? 0 : j + 1;
    routines.subtract_combination(z.Rows(first, step), {dots[j] + first}, z[j]);
    Scale(z.Rows(j, 1), adjoint ? Conj(q.taus[j]) : q.taus[j]);
  }
  Multiply(a, Adjoint(z), Update::kSet, y, worker);
  Multiply(y, v, Update::kSubtract, a, worker);
}

template <typename T>
void Reflect(const Reflections<T>& q, Action action, const MatrixSpan<T>& a, const Worker& worker) {
  const bool adjoint = action == Action::kAdjointOfQ;
  const int64_t count = q.vectors.rows, blocks = (count + kBlock - 1) / kBlock;
  // The columns of the identity before j are still zero where reflection j works.
  const auto part = [&](int64_t j) { return a.From(action == Action::kQOnIdentity ? j : 0, j); };
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = (adjoint ? block : blocks - 1 - block) * kBlock;
    const int64_t size = std::min(kBlock, count - first);
    if (size >= kBlock / 4 && part(first).rows >= 3 * kBlock / 2) {
      ReflectByBlock<T>({q.vectors.From(first, first).Rows(0, size), q.taus + first}, adjoint,
                        part(first), worker);
      continue;
    }
    for (int64_t step = 0; step < size; ++step) {
      const int64_t j = first + (adjoint ? step : size - 1 - step);
      ReflectFromLeft(q.vectors[j] + j, adjoint ? q.taus[j] : Conj(q.taus[j]), part(j));
    }
  }
}

}  // namespace

template <typename T>
T MakeReflection(T* x, int64_t length) {
  using Limits = std::numeric_limits<Real<T>>;
  const RowRoutines<T>& routines = RoutinesFor<T>(length);
  const MatrixSpan<T> tail = AsRow(x + 1, length - 1);
  const auto squared_norm_of_tail = [&] {
    T sum = 0;
    routines.dots(tail, tail.data, &sum);
    NoteWork(static_cast<double>(length));
    return std::real(sum);
  };
  const Real<T> rest = squared_norm_of_tail();
  if (rest == 0 && std::imag(x[0]) == 0 && (length == 1 || LargestPart(tail) == 0)) return 0;
  Real<T> square = rest + std::real(Times(x[0], Conj(x[0]))), scale = 1;
  if (!(square > Limits::min() / Limits::epsilon() && square < Limits::max())) {
    scale = ScaleDown(AsRow(x, length));
    square = squared_norm_of_tail() + std::real(Times(x[0], Conj(x[0])));
  }
  const T first = x[0];
  const Real<T> beta = std::real(first) >= 0 ? -std::sqrt(square) : std::sqrt(square);
  routines.divide(tail.data, tail.columns, first - beta);
  x[0] = beta * scale;
  return Conj((beta - first) / beta);
}

template <typename T>
void ReflectFromLeft(T* v, T tau, const MatrixSpan<T>& a) {
  if (tau == T()) return;
  // A few columns are still in the L1 cache when they are read the second time.
  constexpr int64_t kColumns = 4;
  const RowRoutines<T>& routines = RoutinesFor<T>(a.columns);
  const T kept = std::exchange(v[0], T(1));
  for (int64_t first = 0; first < a.rows; first += kColumns) {
    const MatrixSpan<T> some = a.Rows(first, std::min(kColumns, a.rows - first));
    T dots[kColumns];
    routines.dots(some, v, dots);
    for (int64_t i = 0; i < some.rows; ++i) dots[i] = Times(dots[i], tau);
    routines.subtract_multiples(some, {dots}, v);
    NoteWork(static_cast<double>(a.columns + 16));
  }
  v[0] = kept;
}

template <typename T>
void ReflectFromRight(T* v, T tau, const MatrixSpan<T>& a, Worker worker) {
  if (tau == T()) return;
  const RowRoutines<T>& routines = RoutinesFor<T>(a.columns);
  const T kept = std::exchange(v[0], T(1));
  T* const product = worker.Vector<T>(a.columns);
  SetZero(AsRow(product, a.columns));
  routines.subtract_combination(a, {v}, product);
  routines.scale(product, a.columns, -Conj(tau));
  routines.subtract_multiples(a, {v, 1, true}, product);
  v[0] = kept;
  NoteWork(static_cast<double>(a.rows * a.columns));
}

template <typename T>
void MultiplyByQ(const Reflections<T>& q, const MatrixSpan<T>& a, Worker worker) {
  Reflect(q, Action::kQ, a, worker);
}

template <typename T>
void MultiplyByAdjointOfQ(const Reflections<T>& q, const MatrixSpan<T>& a, Worker worker) {
  Reflect(q, Action::kAdjointOfQ, a, worker);
}

template <typename T>
void FormQ(const Reflections<T>& q, const MatrixSpan<T>& a, Worker worker) {
  SetIdentity(a);
  Reflect(q, Action::kQOnIdentity, a, worker);
}

#define RUNNEL_INSTANTIATE(T)                                                              \
  template T MakeReflection(T*, int64_t);                                                  \
  template void ReflectFromLeft(T*, T, const MatrixSpan<T>&);                              \
  template void ReflectFromRight(T*, T, const MatrixSpan<T>&, Worker);                     \
  template void MultiplyByQ(const Reflections<T>&, const MatrixSpan<T>&, Worker);          \
  template void MultiplyByAdjointOfQ(const Reflections<T>&, const MatrixSpan<T>&, Worker); \
  template void FormQ(const Reflections<T>&, const MatrixSpan<T>&, Worker);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel::internal::linalg
