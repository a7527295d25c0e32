// Each op's defining identity, at sizes on both sides of every change of method.

#include <functional>

#include "runnel/base/errors.h"
#include "runnel/testing/testing.h"
#include "runnel/tests/simd/for_each_target.h"
#include "tests/ops/linalg/reference.h"

namespace runnel::test {
namespace {

using internal::Text;

void ForEachShape(const std::function<void(DataType, int64_t, int64_t)>& check, bool is_square) {
  const std::vector<std::pair<int, int>> squares = {{1, 1},   {2, 2},   {3, 3},   {4, 4},  {7, 7},
                                                    {11, 11}, {16, 16}, {33, 33}, {70, 70}};
  const std::vector<std::pair<int, int>> others = {{1, 1},   {3, 3},   {9, 1},   {2, 7},
                                                   {40, 15}, {16, 16}, {17, 90}, {95, 83}};
  internal::simd::ForEachTarget([&] {
    for (const DataType type : kMatrixTypes) {
      for (const auto& [rows, columns] : is_square ? squares : others) {
        SCOPED_TRACE(Text(type, " ", rows, " x ", columns));
        check(type, rows, columns);
      }
    }
  });
}

void ForEachSize(const std::function<void(DataType, int64_t)>& check) {
  ForEachShape([&](DataType type, int64_t n, int64_t) { check(type, n); }, true);
}

Matrix Hermitian(const Matrix& lower) {
  Matrix a = lower;
  for (int64_t i = 0; i < a.rows; ++i) {
    a(i, i) = a(i, i).real();
    for (int64_t j = 0; j < i; ++j) a(j, i) = std::conj(a(i, j));
  }
  return a;
}

void CheckCholesky(DataType type, int64_t n) {
  Matrix a = Matrix::Steady(type, n);
  for (int64_t i = 0; i + 1 < n; ++i) a(i, i + 1) = NAN;
  const Matrix l = Results("Cholesky", type, {a})[0];
  EXPECT_EQ(l.elements, l.Band(n, 0).elements);
  ExpectSameProduct(type, {l, l.Adjoint()}, {Hermitian(a)});
}

void CheckLu(DataType type, int64_t n) {
  const Matrix a = Matrix::Random(type, n, n);
  const std::vector<Matrix> lu = Results("Lu", type, {a});
  Matrix l = lu[0].Band(n, 0), order(n, n);
  for (int64_t i = 0; i < n; ++i) {
    l(i, i) = order(i, static_cast<int64_t>(lu[1](i, i).real())) = 1;
    for (int64_t j = 0; j < i; ++j) ASSERT_LE(std::abs(l(i, j)), 1.0001);
  }
  ExpectSameProduct(type, {l, lu[0].Band(0, n)}, {order, a});
}

void CheckSolvers(DataType type, int64_t n) {
  const Matrix a = Matrix::Steady(type, n);
  for (const bool adjoint : {false, true}) {
    const auto used = [&](const Matrix& m) { return adjoint ? m.Adjoint() : m; };
    const Matrix b = Matrix::Random(type, n, adjoint ? 2 : 69, 5);
    ExpectSameProduct(type,
                      {used(a), Results("MatrixInverse", type, {a}, {{"adjoint", adjoint}})[0]},
                      {Matrix::Identity(n)});
    ExpectSameProduct(
        type, {used(a), Results("MatrixSolve", type, {a, b}, {{"adjoint", adjoint}})[0]}, {b});
    for (const bool lower : {false, true}) {
      const Matrix x = Results("MatrixTriangularSolve", type, {a, b},
                               {{"adjoint", adjoint}, {"lower", lower}})[0];
      ExpectSameProduct(type, {used(lower ? a.Band(n, 0) : a.Band(0, n)), x}, {b});
    }
  }
}

void CheckSvd(DataType type, const Matrix& a, bool full) {
  const int64_t k = std::min(a.rows, a.columns);
  const std::vector<Matrix> svd = Results("Svd", type, {a}, {{"full_matrices", full}});
  ExpectOrthonormalColumns(type, svd[1]);
  ExpectOrthonormalColumns(type, svd[2]);
  ExpectSameProduct(type, {svd[1].FirstColumns(k), svd[0], svd[2].FirstColumns(k).Adjoint()}, {a});
  for (int64_t i = 1; i < k; ++i) EXPECT_GE(svd[0](i - 1, i - 1).real(), svd[0](i, i).real());
  ExpectSameProduct(type, {Results("Svd", type, {a}, {{"compute_uv", false}})[0]}, {svd[0]});
}

void CheckQr(DataType type, const Matrix& a, bool full) {
  const std::vector<Matrix> qr = Results("Qr", type, {a}, {{"full_matrices", full}});
  ExpectOrthonormalColumns(type, qr[0]);
  EXPECT_EQ(qr[1].elements, qr[1].Band(0, a.columns).elements);
  ExpectSameProduct(type, qr, {a});
}

void CheckEigenvalues(DataType type, const Matrix& a) {
  const std::vector<Matrix> h = Results("SelfAdjointEigV2", type, {a});
  ExpectOrthonormalColumns(type, h[1]);
  ExpectSameProduct(type, {h[1], h[0], h[1].Adjoint()}, {Hermitian(a)});
  for (int64_t i = 1; i < a.rows; ++i) EXPECT_LE(h[0](i - 1, i - 1).real(), h[0](i, i).real());

  ExpectSameProduct(type, {Results("SelfAdjointEigV2", type, {a}, {{"compute_v", false}})[0]},
                    {h[0]});

  // With the shift, an eigenvalue of zero does not ask for an exact result.
  const bool is_single = type == DT_FLOAT || type == DT_COMPLEX64;
  std::vector<Matrix> g =
      Results("Eig", type, {a}, {{"Tout", is_single ? DT_COMPLEX64 : DT_COMPLEX128}});
  Matrix shifted = a;
  double shift = 0;
  for (const complex128 x : a.elements) shift = std::max(shift, std::abs(x));
  for (int64_t i = 0; i < a.rows; ++i) {
    shifted(i, i) += shift;
    g[0](i, i) += shift;
  }
  ExpectSameProduct(type, {shifted, g[1]}, {g[1], g[0]});
}

TEST(Identities, Cholesky) { ForEachSize(CheckCholesky); }
TEST(Identities, Lu) { ForEachSize(CheckLu); }
TEST(Identities, Solvers) { ForEachSize(CheckSolvers); }

TEST(Identities, HoldWhereProductsAreCutUp) {
  for (const auto& [type, n] : {std::pair(DT_FLOAT, 530), std::pair(DT_COMPLEX128, 270)}) {
    CheckCholesky(type, n);
    CheckLu(type, n);
  }
  CheckSolvers(DT_DOUBLE, 270);
}

TEST(Identities, QrAndSvd) {
  ForEachShape(
      [](DataType type, int64_t rows, int64_t columns) {
        const Matrix a = Matrix::Random(type, rows, columns);
        const bool full = type == DT_FLOAT || type == DT_COMPLEX128;
        CheckQr(type, a, full);
        CheckSvd(type, a, full);
      },
      false);
}

TEST(Identities, Eigenvalues) {
  ForEachSize([](DataType type, int64_t n) { CheckEigenvalues(type, Matrix::Random(type, n, n)); });
}

TEST(Identities, TheFormulaForThreeEigenvaluesAgreesWithTheIteration) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE}) {
    const Tensor batch = RandomTensor(type, {5000, 3, 3}, 1);
    ExpectClose(RunOp("SelfAdjointEigV2", {batch}, {{"compute_v", false}}),
                RunOp("SelfAdjointEigV2", {batch}), type == DT_FLOAT ? 3e-6 : 1e-14, 0);
  }
}

TEST(Identities, SquareRootAndLogarithm) {
  for (const DataType type : kMatrixTypes) {
    for (const int n : {1, 2, 5, 40}) {
      const Matrix a = Matrix::Steady(type, n), root = Results("MatrixSquareRoot", type, {a})[0];
      ExpectSameProduct(type, {root, root}, {a});
      if (!DataTypeIsComplex(type)) continue;
      ExpectSameProduct(
          type, Results("MatrixExponential", type, Results("MatrixLogarithm", type, {a})), {a});
    }
  }
}

TEST(Identities, LeastSquaresLeavesAResidualOutsideTheRange) {
  for (const DataType type : kMatrixTypes) {
    for (const auto& [rows, columns] : {std::pair(5, 2), {2, 5}, {90, 35}, {35, 90}, {5000, 3}}) {
      const Matrix a = Matrix::Random(type, rows, columns), b = Matrix::Random(type, rows, 3, 2);
      const Matrix x = Results("MatrixSolveLs", type, {a, b})[0];
      ExpectSameProduct(type, {a.Adjoint(), a, x}, {a.Adjoint(), b});
      ExpectSameProduct(type, Results("MatrixSolveLs", type, {a, b}, {{"fast", false}}), {x});
    }
  }
}

// Low ranks, repeated values and exact zeros, on which iterations tend to stall or divide by zero.
std::vector<Matrix> DegenerateMatrices(int64_t n) {
  const std::function<double(int64_t, int64_t)> patterns[] = {
      [](int64_t, int64_t) { return 0; },
      [](int64_t, int64_t) { return 1; },
      [](int64_t i, int64_t j) { return i == j; },
      [](int64_t i, int64_t j) { return i + 1 == j; },
      [](int64_t i, int64_t j) { return i <= j; },
      [](int64_t i, int64_t j) { return (i + j) % 2; },
      [](int64_t i, int64_t j) { return i % 3 == j % 5; },
      [](int64_t i, int64_t j) { return i / 4 == j / 4; },
      [](int64_t i, int64_t j) { return i + j; },
      [](int64_t i, int64_t j) { return (i == j) + 1; },
      [n](int64_t i, int64_t j) { return (i + 1) % n == j; },
      [](int64_t i, int64_t j) { return 1.0 / static_cast<double>(i + j + 1); },
      [](int64_t i, int64_t j) { return std::pow(0.1, i + j); },
      [](int64_t i, int64_t j) { return (i * i * 7 + j * j * j * 3 + i * j) % 23 == 0; }};
  std::vector<Matrix> matrices;
  for (const auto& pattern : patterns) {
    Matrix& a = matrices.emplace_back(n, n);
    for (int64_t i = 0; i < n * n; ++i) a.elements[i] = pattern(i / n, i % n);
  }
  return matrices;
}

TEST(Identities, HoldForDegenerateMatrices) {
  for (const DataType type : {DT_FLOAT, DT_DOUBLE}) {
    for (const int n : {2, 3, 5, 19, 48, 77}) {
      int index = 0;
      for (const Matrix& a : DegenerateMatrices(n)) {
        SCOPED_TRACE(Text(type, " of size ", n, ", pattern ", index++));
        CheckQr(type, a, false);
        CheckSvd(type, a, false);
        CheckEigenvalues(type, a);
      }
    }
  }
}

TEST(Identities, HoldWhereSomeSquaresAreSubnormal) {
  for (const DataType type : kMatrixTypes) {
    const bool is_single = type == DT_FLOAT || type == DT_COMPLEX64;
    for (const int n : {3, 15, 20}) {
      SCOPED_TRACE(Text(type, " of size ", n));
      Matrix a = Matrix::Random(type, n, n);
      for (int64_t i = 0; i < n; ++i) a(i, 0) *= is_single ? 1e-22 : 1e-161;
      CheckQr(type, a, false);
      CheckSvd(type, a, false);
      CheckEigenvalues(type, a);
    }
  }
}

TEST(Identities, HoldWhereAnIterationMeetsUnderflow) {
  const complex128 small(1e-107, 1e-107), tiny(1e-160, 1e-160);
  Matrix stalling(3, 3);
  stalling.elements = {tiny, small, 0, 1, 0, 0, 0, small, 0};
  CheckEigenvalues(DT_COMPLEX128, stalling);

  // One of its rotations begins with a subnormal number.
  const complex128 z(2, -1), below[] = {z, 1, z, z, 1}, main[] = {0, tiny, z, {1, 1}, small, tiny};
  Matrix a(6, 6);
  for (int i = 0; i < 6; ++i) a(i, i) = main[i];
  for (int i = 0; i < 5; ++i) a(i + 1, i) = below[i];
  a(2, 3) = 1;
  a(3, 4) = z;
  CheckEigenvalues(DT_COMPLEX128, a);
}

TEST(Identities, HoldWhereSquaresOverflowOrUnderflow) {
  for (const auto& [type, scale] : {std::pair(DT_FLOAT, 1e30),
                                    {DT_COMPLEX64, 1e-30},
                                    {DT_DOUBLE, 1e-200},
                                    {DT_COMPLEX128, 1e200}}) {
    for (const int n : {3, 20}) {
      const Matrix a = Matrix::Random(type, n, n) * scale;
      CheckQr(type, a, false);
      CheckSvd(type, a, false);
      CheckEigenvalues(type, a);
    }
  }
}

}  // namespace
}  // namespace runnel::test
