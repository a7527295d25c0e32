// Eigen, set up for this library. Only the files of this folder include it, and only from here.
//
// Eigen is compiled for the oldest CPU, and knows nothing of deadlines. So its rotations and
// products are replaced by Runnel's, which use the best vectors and note their work.
#pragma once

#define EIGEN_MPL2_ONLY
#define EIGEN_NO_DEBUG
#define EIGEN_NO_IO
#define EIGEN_DONT_PARALLELIZE
// A program may have its own Eigen, built with other flags, whose symbols must not replace these.
#define Eigen runnel_eigen

#include <eigen3/Eigen/Core>
#include <eigen3/Eigen/Eigenvalues>
#include <eigen3/Eigen/SVD>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/linalg/dense/copies.h"
#include "runnel/ops/linalg/dense/product.h"
#include "runnel/simd/linalg/row_routines.h"

// With another version, a replacement could fail to compile, or silently go unused. Eigen 3.4.90 is
// the development version of its successor.
#if EIGEN_WORLD_VERSION != 3 || EIGEN_MAJOR_VERSION != 4 || EIGEN_MINOR_VERSION >= 90
#error "Runnel needs Eigen 3.4, since ops/linalg/eigen replaces internal parts of that version."
#endif

namespace runnel::internal::linalg {

// A view of a matrix that is held by its columns.
template <typename T>
auto AsEigen(const MatrixSpan<T>& a) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  return Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(a.data, a.columns, a.rows, a.stride);
}

// The other way round.
template <typename Matrix, typename T = typename Matrix::Scalar>
MatrixSpan<T> ColumnsOf(const Matrix& a) {
  return {const_cast<T*>(a.data()), a.cols(), a.rows(), a.outerStride()};
}

// The rotation that takes (p, q) to (r, 0), with Eigen's signs. A QR sweep waits for each in turn,
// so the square root and the division run side by side, and only rare sizes are scaled first.
template <typename T>
[[gnu::always_inline]] inline void FindRotation(T p, T q, T& c, T& s, T* r) {
  using Limits = std::numeric_limits<T>;
  const T square = p * p + q * q;
  T length = 0;
  if (square > Limits::min() / Limits::epsilon() && square < Limits::max() * Limits::epsilon() &&
      q != 0) [[likely]] {
    const T inverse = 1 / square;
    length = std::sqrt(square);
    c = p * inverse * length;
    s = -q * inverse * length;
  } else {
    const T scale = std::max(std::abs(p), std::abs(q));
    p = scale == 0 ? 1 : p / scale;
    q = scale == 0 ? 0 : q / scale;
    length = std::sqrt(p * p + q * q);
    c = p / length;
    s = -q / length;
    length *= scale;
  }
  if (r != nullptr) *r = length;
}

template <typename T>
struct EigenRotation {
  static void run(T* x, int64_t x_step, T* y, int64_t y_step, int64_t count, T c, T s) {
    NoteWork(static_cast<double>(count + 16));
    if constexpr (!kIsReal<T>) {
      // JacobiSVD divides by the root of a sum of squares, which has few digits if it is subnormal.
      // The rotation then has the right direction, but would stretch its rows.
      const Real<T> square = std::real(Times(c, Conj(c)) + Times(s, Conj(s)));
      if (std::abs(square - 1) > 8 * std::numeric_limits<Real<T>>::epsilon()) [[unlikely]] {
        c /= std::sqrt(square);
        s /= std::sqrt(square);
      }
    }
    if (count > 16 && x_step == 1 && y_step == 1)
      return RoutinesFor<T>(count).rotate(x, y, count, c, s);
    for (int64_t i = 0; i < count; ++i) {
      const T a = x[i * x_step], b = y[i * y_step];
      x[i * x_step] = Times(c, a) + Times(Conj(s), b);
      y[i * y_step] = Times(Conj(c), b) - Times(s, a);
    }
  }
};

}  // namespace runnel::internal::linalg

namespace Eigen {

template <>
inline void JacobiRotation<float>::makeGivens(const float& p, const float& q, float* r) {
  runnel::internal::linalg::FindRotation(p, q, m_c, m_s, r);
}
template <>
inline void JacobiRotation<double>::makeGivens(const double& p, const double& q, double* r) {
  runnel::internal::linalg::FindRotation(p, q, m_c, m_s, r);
}
// Eigen takes the phase of `r` from p / |p|, whose magnitude is not 1 if `p` is subnormal.
template <>
inline void JacobiRotation<dcomplex>::makeGivens(const dcomplex& p, const dcomplex& q,
                                                 dcomplex* r) {
  const bool is_tiny = runnel::internal::linalg::LargerPart(p) < std::numeric_limits<double>::min();
  makeGivens(is_tiny ? dcomplex() : p, q, r, internal::true_type());
}

}  // namespace Eigen

namespace Eigen::internal {

template <typename T, int kAlignment>
struct apply_rotation_in_the_plane_selector<T, T, Dynamic, kAlignment, true>
    : runnel::internal::linalg::EigenRotation<T> {};
template <typename T, int kAlignment>
struct apply_rotation_in_the_plane_selector<T, T, Dynamic, kAlignment, false>
    : runnel::internal::linalg::EigenRotation<T> {};

// c += alpha * a * b. This is the place where Eigen calls a BLAS, if it has one.
template <typename Index, int kOrderOfA, bool kConjugatesA, int kOrderOfB, bool kConjugatesB>
struct general_matrix_matrix_product<Index, double, kOrderOfA, kConjugatesA, double, kOrderOfB,
                                     kConjugatesB, ColMajor, 1> {
  using Traits = gebp_traits<double, double>;

  static void run(Index rows, Index columns, Index depth, const double* a, Index a_stride,
                  const double* b, Index b_stride, double* c, Index /*c_step*/, Index c_stride,
                  double alpha, level3_blocking<double, double>& /*blocking*/,
                  GemmParallelInfo<Index>* /*info*/ = nullptr) {
    namespace linalg = runnel::internal::linalg;
    // The transpose of an operand, since `c` is held by its columns.
    const auto transposed = [](const double* data, Index height, Index width, Index stride,
                               int order) {
      if (order == ColMajor) std::swap(height, width);
      return linalg::Form<double>({const_cast<double*>(data), height, width, stride},
                                  order != ColMajor);
    };
    linalg::Form<double> left = transposed(b, depth, columns, b_stride, kOrderOfB);
    MatrixXd scaled;
    if (alpha != 1) {
      scaled = alpha * linalg::AsEigen(left.stored);
      left.stored = linalg::ColumnsOf(scaled);
    }
    linalg::Multiply<double>(left, transposed(a, rows, depth, a_stride, kOrderOfA),
                             linalg::Update::kAdd, {c, columns, rows, c_stride}, linalg::Worker());
  }
};

}  // namespace Eigen::internal
