// Filling, copying and scanning whole matrices. All of these note their work.
#pragma once

#include <cstdint>
#include <type_traits>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/linalg/dense/worker.h"

namespace runnel::internal::linalg {

// Calls visit(element, row, column) for each.
template <typename T, typename Visit>
void ForEachElement(const MatrixSpan<T>& a, Visit visit) {
  if (a.columns == 0) return;
  for (int64_t i = 0; i < a.rows; ++i) {
    T* const row = a[i];
    for (const auto [at, size] : Pieces(a.columns)) {
      for (int64_t j = at; j < at + size; ++j) visit(row[j], i, j);
    }
  }
}

template <typename T>
void Copy(const MatrixSpan<T>& from, const MatrixSpan<T>& to);
// Into the transpose, or with `conjugates` into the adjoint.
template <typename T>
void Transpose(const MatrixSpan<T>& from, const MatrixSpan<T>& to, bool conjugates = false);
template <typename T>
void Conjugate(const MatrixSpan<T>& a);

template <typename T>
void SetZero(const MatrixSpan<T>& a);
// `a` need not be square.
template <typename T>
void SetIdentity(const MatrixSpan<T>& a);
// In a complex number both parts become NaN.
template <typename T>
void SetNan(const MatrixSpan<T>& a);

// These set the elements on the other side of the diagonal to zero.
template <typename T>
void KeepLower(const MatrixSpan<T>& a);
template <typename T>
void KeepUpper(const MatrixSpan<T>& a);

// The largest magnitude of a real or an imaginary part; NaN if there is one.
template <typename T>
Real<T> LargestPart(const MatrixSpan<T>& a);
// Divides `a` by a power of two, which brings its largest part near 1 and rounds nothing, and
// returns that. If `a` is not finite, neither is the result, and `a` is left as it is.
template <typename T>
Real<T> ScaleDown(const MatrixSpan<T>& a);
template <typename T>
void Scale(const MatrixSpan<T>& a, T factor);

// A copy in another type. A real one drops the imaginary parts.
template <typename From, typename To>
void Convert(const MatrixSpan<From>& from, const MatrixSpan<To>& to) {
  if constexpr (std::is_same_v<From, To>) {
    Copy(from, to);
  } else {
    ForEachElement(to, [&](To& element, int64_t i, int64_t j) {
      if constexpr (kIsReal<To>) {
        element = static_cast<To>(std::real(from[i][j]));
      } else {
        element = {static_cast<Real<To>>(std::real(from[i][j])),
                   static_cast<Real<To>>(std::imag(from[i][j]))};
      }
    });
  }
}

// `a` itself if it has the type, and otherwise a copy in the worker's memory.
template <typename To, typename From>
MatrixSpan<To> Converted(const MatrixSpan<From>& a, Worker& worker) {
  if constexpr (std::is_same_v<From, To>) {
    return a;
  } else {
    const MatrixSpan<To> copy = worker.Matrix<To>(a.rows, a.columns);
    Convert(a, copy);
    return copy;
  }
}

// `count` adjacent numbers, as a matrix of one row.
template <typename T>
MatrixSpan<T> AsRow(T* data, int64_t count) {
  return {data, 1, count, count};
}

}  // namespace runnel::internal::linalg
