#include "tests/ops/linalg/reference.h"

#include <algorithm>
#include <cmath>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

Tensor Cast(const Tensor& tensor, DataType type) {
  return tensor.dtype() == type ? tensor : RunOp("Cast", {tensor}, {{"DstT", type}}).value();
}

// NaN if there is one.
double Largest(const Matrix& a) {
  double largest = 0;
  for (const complex128 x : a.elements) {
    if (!(std::abs(x) <= largest) && !std::isnan(largest)) largest = std::abs(x);
  }
  return largest;
}

}  // namespace

Matrix::Matrix(const Tensor& tensor) : Matrix(0, 0) {
  const Tensor wide = Cast(tensor, DT_COMPLEX128);
  const auto flat = wide.flat<complex128>();
  if (tensor.dims() == 2) {
    rows = tensor.dim_size(0);
    columns = tensor.dim_size(1);
    elements.assign(flat.begin(), flat.end());
    return;
  }
  *this = Matrix(tensor.NumElements(), tensor.NumElements());
  for (int64_t i = 0; i < rows; ++i) (*this)(i, i) = flat(i);
}

Matrix Matrix::Identity(int64_t size) {
  Matrix a(size, size);
  for (int64_t i = 0; i < size; ++i) a(i, i) = 1;
  return a;
}

Matrix Matrix::Random(DataType type, int64_t rows, int64_t columns, uint64_t seed) {
  return Matrix(RandomTensor(type, {rows, columns}, seed));
}

Matrix Matrix::Steady(DataType type, int64_t size) {
  Matrix a = Random(type, size, size) * (1 / std::sqrt(size));
  for (int64_t i = 0; i < size; ++i) a(i, i) += 3;
  return a;
}

Tensor Matrix::As(DataType type) const {
  return Cast(AsTensor<complex128>(elements, {rows, columns}), type);
}

Matrix Matrix::Adjoint() const {
  Matrix a(columns, rows);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) a(j, i) = std::conj((*this)(i, j));
  }
  return a;
}

Matrix Matrix::FirstColumns(int64_t count) const {
  Matrix a(rows, count);
  for (int64_t i = 0; i < rows; ++i) std::copy_n(&elements[i * columns], count, &a(i, 0));
  return a;
}

Matrix Matrix::Band(int64_t below, int64_t above) const {
  Matrix a = *this;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      if (i - j > below || j - i > above) a(i, j) = 0;
    }
  }
  return a;
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix c(a.rows, b.columns);
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t k = 0; k < a.columns; ++k) {
      for (int64_t j = 0; j < b.columns; ++j) c(i, j) += a(i, k) * b(k, j);
    }
  }
  return c;
}

Matrix operator*(Matrix a, double factor) {
  for (complex128& x : a.elements) x *= factor;
  return a;
}

std::vector<Matrix> Results(const std::string& op, DataType type, const std::vector<Matrix>& inputs,
                            const AttrMap& attrs) {
  std::vector<Tensor> tensors;
  for (const Matrix& input : inputs) tensors.push_back(input.As(type));
  if (op == "MatrixSolveLs") tensors.emplace_back(0.0);
  const std::vector<Tensor> outputs = RunOpOutputs(op, tensors, attrs).value();
  return {outputs.begin(), outputs.end()};
}

void ExpectSameProduct(DataType type, const std::vector<Matrix>& left,
                       const std::vector<Matrix>& right) {
  // Its mean is not zero, or it would all but vanish under a matrix of ones.
  Matrix x(RandomTensor(DT_COMPLEX128, {left.back().columns, 1}, 99, -0.5, 1)), y = x;
  double length = 1;
  for (auto [factors, vector] : {std::pair(&left, &x), std::pair(&right, &y)}) {
    for (auto factor = factors->rbegin(); factor != factors->rend(); ++factor) {
      ASSERT_EQ(factor->columns, vector->rows);
      *vector = *factor * *vector;
      length = std::max<double>(length, factor->columns);
    }
  }
  ASSERT_EQ(x.rows, y.rows);
  const double size = std::max(Largest(x), Largest(y));
  for (int64_t i = 0; i < x.rows; ++i) x(i, 0) -= y(i, 0);
  const double epsilon = type == DT_FLOAT || type == DT_COMPLEX64 ? 0x1p-23 : 0x1p-52;
  EXPECT_TRUE(std::isfinite(size));
  EXPECT_LE(Largest(x), 16 * (length + 4) * epsilon * size);
}

void ExpectOrthonormalColumns(DataType type, const Matrix& q) {
  ExpectSameProduct(type, {q.Adjoint(), q}, {Matrix::Identity(q.columns)});
}

}  // namespace runnel::test
