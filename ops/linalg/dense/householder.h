// Householder reflections, H = I - tau * v * adjoint(v), where v begins with 1.
//
// They work on columns, so here a matrix is held by its columns: each row of a MatrixSpan is one
// column. Signs are chosen as LAPACK and Eigen choose them, and so as TensorFlow does.
#pragma once

#include "runnel/ops/linalg/dense/worker.h"

namespace runnel::internal::linalg {

// Finds the H that takes `x` to a real multiple of the first axis. Leaves that multiple in x[0] and
// the rest of v after it, and returns tau.
template <typename T>
T MakeReflection(T* x, int64_t length);

// a = H * a, for the v whose elements after the first are those of `v`. It is changed meanwhile.
template <typename T>
void ReflectFromLeft(T* v, T tau, const MatrixSpan<T>& a);
// a = a * adjoint(H), in the same way.
template <typename T>
void ReflectFromRight(T* v, T tau, const MatrixSpan<T>& a, Worker worker);

// The unitary Q = adjoint(H0) * adjoint(H1) * ..., where Hj leaves the first j axes alone. Its v
// begins on the diagonal of row j of `vectors`, and the elements up to there are not read.
template <typename T>
struct Reflections {
  MatrixSpan<T> vectors;
  const T* taus;
};

// a = Q * a, and a = adjoint(Q) * a.
template <typename T>
void MultiplyByQ(const Reflections<T>& q, const MatrixSpan<T>& a, Worker worker);
template <typename T>
void MultiplyByAdjointOfQ(const Reflections<T>& q, const MatrixSpan<T>& a, Worker worker);
// Sets `a` to the first columns of Q, which are at least as many as the reflections.
template <typename T>
void FormQ(const Reflections<T>& q, const MatrixSpan<T>& a, Worker worker);

}  // namespace runnel::internal::linalg
