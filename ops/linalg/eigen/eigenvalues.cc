#include <optional>

#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/linalg/eigen/eigen.h"
#include "runnel/ops/linalg/eigen/iterations.h"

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

bool TriangularizeHessenberg(const MatrixSpan<complex128>& h, const MatrixSpan<complex128>& q) {
  constexpr int64_t kLargestUncounted = 16;
  std::optional<MemoryHold> copies;
  if (h.rows > kLargestUncounted) copies.emplace(2 * h.rows * h.rows, sizeof(complex128));
  Eigen::ComplexSchur<Eigen::MatrixXcd> schur(0);
  schur.computeFromHessenberg(AsEigen(h), AsEigen(q), q.data != nullptr);
  Copy(ColumnsOf(schur.matrixT()), h);
  if (q.data != nullptr) Copy(ColumnsOf(schur.matrixU()), q);
  return schur.info() == Eigen::Success;
}

}  // namespace runnel::internal::linalg
