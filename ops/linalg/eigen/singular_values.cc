#include <cmath>
#include <vector>

#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/linalg/eigen/eigen.h"
#include "runnel/ops/linalg/eigen/iterations.h"
#include "runnel/simd/linalg/secular_sum.h"

namespace Eigen::internal {

// BDCSVD is only given matrices that are bidiagonal already, so its first step has nothing to do.
template <>
class UpperBidiagonalization<MatrixXd> {
 public:
  explicit UpperBidiagonalization(const MatrixXd& matrix) : matrix_(matrix) {}

  const UpperBidiagonalization& bidiagonal() const { return *this; }
  const MatrixXd& toDenseMatrix() const { return matrix_; }

  const UpperBidiagonalization& householderU() const { return *this; }
  const UpperBidiagonalization& householderV() const { return *this; }
  Index cols() const { return matrix_.cols(); }
  void applyThisOnTheLeft(MatrixXd& /*vectors*/) const {}

 private:
  const MatrixXd& matrix_;
};

}  // namespace Eigen::internal

namespace Eigen {

// BDCSVD of Eigen 3.4.0 asks whether a column is negligible with `column < tiny`, which takes
// negative elements for zeros and then gives wrong factors. This overload matches only that
// comparison.
inline auto operator<(const ArrayWrapper<Block<Block<MatrixXd, Dynamic, 1>, Dynamic, 1>>& column,
                      const double& tiny) {
  return column.abs() < tiny;
}

// Half of BDCSVD's time would be spent here. `kept` lists the elements of `z` that are not zero.
template <>
double BDCSVD<MatrixXd>::secularEq(double mu, const ArrayRef& z, const ArrayRef& d,
                                   const IndicesRef& kept, const ArrayRef& shifted, double shift) {
  const Index count = kept.size() == 0 ? 0 : kept[kept.size() - 1] + 1;
  runnel::internal::NoteWork(static_cast<double>(count));
  return 1 +
         runnel::internal::linalg::SecularSum(z.data(), d.data(), shifted.data(), count, mu, shift);
}

}  // namespace Eigen

namespace runnel::internal::linalg {
namespace {

template <typename T>
unsigned OptionsFor(const SquareSvd<T>& result) {
  return result.left.data == nullptr ? 0 : Eigen::ComputeFullU | Eigen::ComputeFullV;
}

template <typename Solver, typename T>
void CopyResult(const Solver& solver, const SquareSvd<T>& result) {
  std::copy_n(solver.singularValues().data(), solver.singularValues().size(), result.values);
  if (result.left.data == nullptr) return;
  Copy(ColumnsOf(solver.matrixU()), result.left);
  Copy(ColumnsOf(solver.matrixV()), result.right);
}

// Tries a decomposition on one irregular vector x, which takes little time beside finding it:
// B * right * x = left * (values * x), and both factors keep x under their own transposes.
bool Holds(const TwoDiagonals<double>& b, const SquareSvd<double>& svd) {
  const int64_t n = b.size;
  const RowRoutines<double>& routines = RoutinesFor<double>(n);
  std::vector<double> x(n), weighted(n), image(n + 1), back(n);
  for (int64_t i = 0; i < n; ++i) {
    x[i] = std::sin(static_cast<double>(i * i + 1));
    weighted[i] = svd.values[i] * x[i];
  }
  // Rounding errors stay far below this, and those of a faulty deflation lie far above it.
  const double tolerance = 1e-13 * static_cast<double>(n);
  bool holds = true;
  for (const MatrixSpan<double>& factor : {svd.left, svd.right}) {
    std::ranges::fill(image, 0);
    routines.subtract_combination(factor, {x.data()}, image.data());
    routines.dots(factor, image.data(), back.data());
    for (int64_t i = 0; i < n; ++i) holds &= std::abs(back[i] + x[i]) <= tolerance;
  }
  for (int64_t i = 0; i < n; ++i) {
    back[i] = -b.main[i] * image[i] - (i + 1 < n ? b.next[i] * image[i + 1] : 0);
  }
  routines.subtract_combination(svd.left, {weighted.data()}, back.data());
  return holds && LargestPart(AsRow(back.data(), n)) <= tolerance * svd.values[0];
}

// The eigenvalues of [0, B; transpose(B), 0], which is tridiagonal in another order, are the
// singular values of B and their negatives.
bool FindValuesAlone(const TwoDiagonals<double>& b, double* values) {
  std::vector<double> main(2 * b.size), next(2 * b.size - 1);
  for (size_t i = 0; i < next.size(); ++i) next[i] = (i % 2 == 0 ? b.main : b.next)[i / 2];
  if (!DiagonalizeTridiagonal<double>({2 * b.size, main.data(), next.data()}, {})) return false;
  for (int64_t i = 0; i < b.size; ++i) values[i] = (main[2 * b.size - 1 - i] - main[i]) / 2;
  return true;
}

}  // namespace

template <typename T>
void SvdOfSmall(const MatrixSpan<T>& a, const SquareSvd<T>& result) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor,
                               kLargestJacobiSize, kLargestJacobiSize>;
  Matrix copy(a.rows, a.rows);
  Copy(a, ColumnsOf(copy));
  CopyResult(Eigen::JacobiSVD<Matrix, Eigen::NoQRPreconditioner>(copy, OptionsFor(result)), result);
}

#define RUNNEL_INSTANTIATE(T) template void SvdOfSmall(const MatrixSpan<T>&, const SquareSvd<T>&);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

void SvdOfBidiagonal(const TwoDiagonals<double>& matrix, const SquareSvd<double>& result) {
  const int64_t n = matrix.size;
  // A matrix of low rank leaves elements that shrink towards underflow, at which BDCSVD reads
  // outside its arrays. They are far too small to change a result.
  constexpr double kNegligible = 1e-40;
  for (int64_t i = 0; i < n; ++i) {
    if (std::abs(matrix.main[i]) < kNegligible) matrix.main[i] = 0;
    if (i + 1 < n && std::abs(matrix.next[i]) < kNegligible) matrix.next[i] = 0;
  }
  const bool has_vectors = result.left.data != nullptr;
  if (!has_vectors && FindValuesAlone(matrix, result.values)) return;

  constexpr int64_t kMatricesInEigen = 12;
  const MemoryHold hold((n + 1) * (n + 1), kMatricesInEigen * sizeof(double));
  Eigen::MatrixXd dense(n, n);
  SetZero(ColumnsOf(dense));
  for (int64_t i = 0; i < n; ++i) {
    dense(i, i) = matrix.main[i];
    if (i + 1 < n) dense(i, i + 1) = matrix.next[i];
  }
  // BDCSVD is sometimes inexact where singular values repeat. Another size for its
  // smallest blocks gives it other problems to solve, and Jacobi's method is slow but sure.
  for (const int smallest : {16, 7, 40}) {
    if (!has_vectors) break;
    Eigen::BDCSVD<Eigen::MatrixXd> solver;
    solver.setSwitchSize(smallest);
    if (solver.compute(dense, OptionsFor(result)).info() != Eigen::Success) continue;
    CopyResult(solver, result);
    if (Holds(matrix, result)) return;
  }
  CopyResult(Eigen::JacobiSVD<Eigen::MatrixXd>(dense, OptionsFor(result)), result);
}

}  // namespace runnel::internal::linalg
