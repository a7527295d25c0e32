// Plain matrix arithmetic in complex128, against which the ops' results are held.
#pragma once

#include <string>
#include <vector>

#include "runnel/graph/attr.h"

namespace runnel::test {

struct Matrix {
  Matrix(int64_t height, int64_t width) : rows(height), columns(width), elements(height * width) {}
  // A vector becomes a diagonal matrix.
  explicit Matrix(const Tensor& tensor);

  static Matrix Identity(int64_t size);
  static Matrix Random(DataType type, int64_t rows, int64_t columns, uint64_t seed = 1);
  // Random, with eigenvalues around 3.
  static Matrix Steady(DataType type, int64_t size);

  complex128& operator()(int64_t i, int64_t j) { return elements[i * columns + j]; }
  complex128 operator()(int64_t i, int64_t j) const { return elements[i * columns + j]; }

  Tensor As(DataType type) const;
  Matrix Adjoint() const;
  Matrix FirstColumns(int64_t count) const;
  // The diagonals from `below` under the main one to `above` over it.
  Matrix Band(int64_t below, int64_t above) const;

  int64_t rows;
  int64_t columns;
  std::vector<complex128> elements;
};

Matrix operator*(const Matrix& a, const Matrix& b);
Matrix operator*(Matrix a, double factor);

// The outputs of an op on single matrices, which must succeed.
std::vector<Matrix> Results(const std::string& op, DataType type, const std::vector<Matrix>& inputs,
                            const AttrMap& attrs = {});

// Expects the products of two lists of factors to agree on a random vector, which takes no more
// time than reading them. The error may be some rounding errors of `type` for each row.
void ExpectSameProduct(DataType type, const std::vector<Matrix>& left,
                       const std::vector<Matrix>& right);
void ExpectOrthonormalColumns(DataType type, const Matrix& q);

inline constexpr DataType kMatrixTypes[] = {DT_FLOAT, DT_DOUBLE, DT_COMPLEX64, DT_COMPLEX128};

}  // namespace runnel::test
