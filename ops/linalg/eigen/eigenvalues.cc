#include <optional>

#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/linalg/eigen/eigen.h"
#include "runnel/ops/linalg/eigen/iterations.h"

namespace runnel::internal::linalg {
struct ReflectedMatrix;
}

template <>
struct Eigen::internal::traits<runnel::internal::linalg::ReflectedMatrix> : traits<MatrixXd> {};

namespace runnel::internal::linalg {
namespace {

template <typename T>
using VectorView = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, 1>>;

// Eigen asks for the address once in each sweep, which is the chance to note that sweep's work.
template <typename T>
struct WatchedDiagonal : VectorView<T> {
  using VectorView<T>::VectorView;

  T* data() {
    constexpr double kRotationNanoseconds = 16;
    NoteWork(kRotationNanoseconds * static_cast<double>(this->size()));
    return VectorView<T>::data();
  }
};

}  // namespace

// RealSchur spends its time in reflections of two or three rows or columns. With this matrix they
// take one pass, where Eigen's general code takes three, and they note their work.
struct ReflectedMatrix : Eigen::MatrixXd {
  struct Strip {
    template <typename Tail>
    void applyHouseholderOnTheLeft(const Tail& v, double tau, double* /*workspace*/) const {
      Reflect<Tail::SizeAtCompileTime>(v.data(), tau, columns.rows, columns.stride, 1);
    }
    template <typename Tail>
    void applyHouseholderOnTheRight(const Tail& v, double tau, double* /*workspace*/) const {
      if (Tail::SizeAtCompileTime == 2 && columns.columns > 16) {
        RoutinesFor<double>(columns.columns).reflect_three(columns, v.data(), tau);
        return NoteWork(static_cast<double>(columns.columns));
      }
      Reflect<Tail::SizeAtCompileTime>(v.data(), tau, columns.columns, 1, columns.stride);
    }

    // For `count` vectors that lie `step` apart, and whose elements lie `gap` apart.
    template <int kTail>
    void Reflect(const double* v, double tau, int64_t count, int64_t step, int64_t gap) const {
      const double second = v[0], third = v[kTail - 1];
      for (int64_t i = 0; i < count; ++i) {
        double* const x = columns.data + i * step;
        const double share =
            tau * (x[0] + second * x[gap] + (kTail == 2 ? third * x[2 * gap] : -0.0));
        x[0] -= share;
        x[gap] -= share * second;
        if (kTail == 2) x[2 * gap] -= share * third;
      }
      NoteWork(static_cast<double>(count + 16));
    }

    MatrixSpan<double> columns;
  };

  using Eigen::MatrixXd::MatrixXd;
  using Eigen::MatrixXd::operator=;

  template <int kHeight, int kWidth>
  auto block(int64_t row, int64_t column) {
    return Eigen::MatrixXd::block<kHeight, kWidth>(row, column);
  }
  Strip block(int64_t row, int64_t column, int64_t height, int64_t width) {
    return {ColumnsOf<Eigen::MatrixXd>(*this).Block(column, row, width, height)};
  }
};

template <typename T>
bool DiagonalizeTridiagonal(const TwoDiagonals<T>& matrix, const MatrixSpan<T>& vectors) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  WatchedDiagonal<T> main(matrix.main, matrix.size);
  VectorView<T> next(matrix.next, matrix.size - 1);
  Eigen::Map<Matrix> rotated(vectors.data, vectors.columns, vectors.rows);
  if (vectors.data != nullptr) SetIdentity(vectors);
  // This is SelfAdjointEigenSolver::computeFromTridiagonal, without its copies on the heap.
  return Eigen::internal::computeFromTridiagonal_impl(
             main, next, Eigen::SelfAdjointEigenSolver<Matrix>::m_maxIterations,
             vectors.data != nullptr, rotated) == Eigen::Success;
}

template bool DiagonalizeTridiagonal(const TwoDiagonals<float>&, const MatrixSpan<float>&);
template bool DiagonalizeTridiagonal(const TwoDiagonals<double>&, const MatrixSpan<double>&);

template <typename T>
bool FindThreeEigenvalues(const MatrixSpan<T>& rows, T* values) {
  // The iteration is exact for a diagonal matrix.
  if (rows[1][0] == 0 && rows[2][0] == 0) return false;
  Eigen::Matrix3d a;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j <= i; ++j) a(i, j) = a(j, i) = rows[i][j];
  }
  const Eigen::Vector3d e = Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d>()
                                .computeDirect(a, Eigen::EigenvaluesOnly)
                                .eigenvalues();
  // The formula's error grows as two eigenvalues draw together, and small ones get that of the
  // largest. A float has digits to spare, since it is computed in double.
  constexpr double kLeastShare = sizeof(T) == sizeof(double) ? 1.0 / 16 : 1e-4;
  const double gap = std::min(e[1] - e[0], e[2] - e[1]);
  if (!(e.allFinite() && gap > kLeastShare * (e[2] - e[0]) &&
        e.cwiseAbs().minCoeff() > kLeastShare * e.cwiseAbs().maxCoeff())) {
    return false;
  }
  for (int i = 0; i < 3; ++i) values[i] = static_cast<T>(e[i]);
  return true;
}

template bool FindThreeEigenvalues(const MatrixSpan<float>&, float*);
template bool FindThreeEigenvalues(const MatrixSpan<double>&, double*);

template <typename T>
bool TriangularizeHessenberg(const MatrixSpan<T>& h, const MatrixSpan<T>& q) {
  constexpr int64_t kLargestUncounted = 16;
  std::optional<MemoryHold> copies;
  if (h.rows > kLargestUncounted) copies.emplace(2 * h.rows * h.rows, sizeof(T));
  std::conditional_t<kIsReal<T>, Eigen::RealSchur<ReflectedMatrix>,
                     Eigen::ComplexSchur<Eigen::MatrixXcd>>
      schur(0);
  schur.computeFromHessenberg(AsEigen(h), AsEigen(q), q.data != nullptr);
  if (schur.info() != Eigen::Success) return false;
  Copy(ColumnsOf(schur.matrixT()), h);
  if (q.data != nullptr) Copy(ColumnsOf(schur.matrixU()), q);
  return true;
}

template bool TriangularizeHessenberg(const MatrixSpan<double>&, const MatrixSpan<double>&);
template bool TriangularizeHessenberg(const MatrixSpan<complex128>&, const MatrixSpan<complex128>&);

}  // namespace runnel::internal::linalg
