// The inner loops of matrix decompositions: what BLAS calls levels 1 and 2, along rows.
#pragma once

#include <cstdint>

#include "runnel/simd/linalg/matrix_span.h"

namespace runnel::internal::linalg {

// A step of the reduction of a Hermitian matrix A to a tridiagonal one. In one pass over A:
//   A -= v * adjoint(w) + w * adjoint(v), and then product += A * u.
//
// Row j of `columns` holds column j of A, from the start of the block that has its diagonal
// element. A is finite. It and the vectors are padded with zeros to a multiple of kBlock in each
// direction. The elements of u, v and w before `first` are zero, and those of `product` come out
// undefined.
template <typename T>
struct HermitianStep {
  static constexpr int64_t kBlock = 64 / sizeof(T);

  MatrixSpan<T> columns;
  int64_t first;
  const T* v;
  const T* w;
  const T* u;
  T* product;
};

// The vectors x and y are as long as a row of `a`, and no output overlaps an input.
template <typename T>
struct RowRoutines {
  // y -= the sum of factors[i] * a[i].
  void (*subtract_combination)(const MatrixSpan<T>& a, const Factors<T>& factors, T* y);
  // a[i] -= factors[i] * x.
  void (*subtract_multiples)(const MatrixSpan<T>& a, const Factors<T>& factors, const T* x);
  // dots[i] = the sum of a[i][j] * conj(x[j]).
  void (*dots)(const MatrixSpan<T>& a, const T* x, T* dots);
  void (*scale)(T* x, int64_t count, T factor);
  void (*divide)(T* x, int64_t count, T divisor);
  // x, y = c * x + conj(s) * y, conj(c) * y - s * x.
  void (*rotate)(T* x, T* y, int64_t count, T c, T s);
  // a -= tau * v * transpose(v) * a, for three rows and v = (1, tail[0], tail[1]).
  void (*reflect_three)(const MatrixSpan<T>& a, const T* tail, T tau);
  void (*hermitian_step)(const HermitianStep<T>& step);
  bool pads;  // Whether that needs the padding.
};

// The best routines on this CPU for rows of about `length` elements. Any serve any length.
template <typename T>
const RowRoutines<T>& RoutinesFor(int64_t length);

}  // namespace runnel::internal::linalg
