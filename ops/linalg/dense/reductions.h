// Taking a matrix to a simpler form by reflections. As in householder.h, matrices are held by their
// columns. Results lie in `a` and in memory that is taken from `worker`.
#pragma once

#include "runnel/ops/linalg/dense/householder.h"

namespace runnel::internal::linalg {

// a = Q * R. Afterwards R is the part of `a` that the reflections leave.
template <typename T>
Reflections<T> FactorQr(const MatrixSpan<T>& a, Worker& worker);

// The same for the columns of `a` in a new `order`, in which the diagonal of R falls in magnitude.
// The squares of the elements must not overflow.
template <typename T>
Reflections<T> FactorPivotedQr(const MatrixSpan<T>& a, int64_t* order, Worker& worker);

// A real matrix with a diagonal, and one more next to it that is one shorter.
template <typename T>
struct TwoDiagonals {
  int64_t size;
  T* main;
  T* next;
};

// a = left * B * adjoint(right) for an upper bidiagonal B, where `a` is not wider than high, and
// not empty. `right` works on all axes but the first.
template <typename T>
struct Bidiagonalized {
  Reflections<T> left;
  TwoDiagonals<Real<T>> diagonals;
  Reflections<T> right;
};
template <typename T>
Bidiagonalized<T> Bidiagonalize(const MatrixSpan<T>& a, Worker& worker);

// a = Q * H * adjoint(Q), where Q works on all axes but the first, and H, which is the part of `a`
// that the reflections leave, is zero below its subdiagonal. `a` is not empty.
template <typename T>
Reflections<T> ReduceToHessenberg(const MatrixSpan<T>& a, Worker& worker);

// The same for a Hermitian matrix, for which H is real, symmetric and tridiagonal. Unlike the
// others, this takes a matrix that is held by its rows, and only reads its lower triangle.
template <typename T>
struct Tridiagonalized {
  Reflections<T> q;
  TwoDiagonals<Real<T>> diagonals;
  Real<T> scale;  // What the diagonals were divided by. If it is not finite, nothing else is set.
};
template <typename T>
Tridiagonalized<T> Tridiagonalize(const MatrixSpan<T>& a, Worker& worker);

}  // namespace runnel::internal::linalg
