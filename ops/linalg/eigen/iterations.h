// The iterations for eigenvalues and singular values, which are Eigen's. Matrices are finite,
// scaled to about 1, and held by their columns. A result whose `data` is null is not computed.
#pragma once

#include "runnel/ops/linalg/dense/reductions.h"

namespace runnel::internal::linalg {

// Replaces the main diagonal of a symmetric matrix by its eigenvalues, in rising order, and spoils
// the other. `vectors` has no gaps between its rows. Returns whether the iteration converged.
template <typename T>
bool DiagonalizeTridiagonal(const TwoDiagonals<T>& matrix, const MatrixSpan<T>& vectors);

// The eigenvalues of a symmetric 3 x 3 matrix by a formula, from the lower triangle of its `rows`,
// which need no scaling. Returns false where the formula would be less exact than the iteration.
template <typename T>
bool FindThreeEigenvalues(const MatrixSpan<T>& rows, T* values);

// A square matrix is left * diag(values) * adjoint(right), with the values in falling order.
template <typename T>
struct SquareSvd {
  Real<T>* values;
  MatrixSpan<T> left;
  MatrixSpan<T> right;
};

// Jacobi's method. It allocates nothing.
inline constexpr int kLargestJacobiSize = 15;
template <typename T>
void SvdOfSmall(const MatrixSpan<T>& a, const SquareSvd<T>& result);

// Divide and conquer, for an upper bidiagonal matrix.
void SvdOfBidiagonal(const TwoDiagonals<double>& matrix, const SquareSvd<double>& result);

// Takes the Hessenberg matrix `h` to an upper triangular one by rotations, and applies these to the
// columns of `q` too. Returns false, and changes neither, if the iteration does not converge.
//
// T is double or complex128. A real matrix keeps a block of 2 x 2 for each pair of complex
// eigenvalues.
template <typename T>
bool TriangularizeHessenberg(const MatrixSpan<T>& h, const MatrixSpan<T>& q);

}  // namespace runnel::internal::linalg
