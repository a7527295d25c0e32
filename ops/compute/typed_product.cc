#include "runnel/ops/compute/typed_product.h"

#include "runnel/base/interrupt_watch.h"

#include <algorithm>
#include <complex>
#include <type_traits>

namespace runnel::internal {
namespace {

// This many rows of B stay in the L1 cache while the rows of A pass over them.
constexpr int64_t kBlockDepth = 128;

template <typename T>
T Read(const StridedMatrix& matrix, int64_t i, int64_t j) {
  const T value =
      static_cast<const T*>(matrix.data)[i * matrix.row_stride + j * matrix.column_stride];
  if constexpr (std::is_same_v<T, complex64>) {
    if (matrix.conjugate) return std::conj(value);
  }
  return value;
}

// The `1u` keeps narrow integers from being promoted to int, whose overflow is undefined.
template <typename T>
T Times(T x, T y) {
  return static_cast<T>(1u * x * y);
}

// The operator takes a slow path to rescue infinities from NaN.
complex64 Times(complex64 x, complex64 y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

template <typename T, int kRows, int kColumns>
void AddTile(const StridedMatrix& a, const StridedMatrix& b, int64_t row, int64_t column,
             int64_t begin, int64_t end, T* c, int64_t c_row_stride) {
  T sums[kRows][kColumns] = {};
  for (int64_t p = begin; p < end; ++p) {
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kColumns; ++j) {
        sums[i][j] += Times(Read<T>(a, row + i, p), Read<T>(b, p, column + j));
      }
    }
  }
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j) c[(row + i) * c_row_stride + column + j] += sums[i][j];
  }
}

template <typename T>
void AddTypedProduct(int64_t m, int64_t k, int64_t n, const StridedMatrix& a,
                     const StridedMatrix& b, void* erased_c, int64_t c_row_stride) {
  // Eight sums and their operands fit sixteen registers.
  constexpr int kRows = 2, kColumns = 4;
  T* const c = static_cast<T*>(erased_c);
  for (int64_t begin = 0; begin < k; begin += kBlockDepth) {
    const int64_t end = std::min(k, begin + kBlockDepth);
    const double column_nanoseconds = kTypedMultiplyAddNanoseconds * m * (end - begin) * kColumns;
    for (int64_t j = 0; j < n; j += kColumns) {
      NoteWork(column_nanoseconds);
      int64_t i = 0;
      for (; j + kColumns <= n && i + kRows <= m; i += kRows) {
        AddTile<T, kRows, kColumns>(a, b, i, j, begin, end, c, c_row_stride);
      }
      for (; i < m; ++i) {
        for (int64_t column = j; column < std::min(n, j + kColumns); ++column) {
          AddTile<T, 1, 1>(a, b, i, column, begin, end, c, c_row_stride);
        }
      }
    }
  }
}

}  // namespace

// Signed integers wrap just as unsigned ones do, so they share their code.
AddProduct AddProductFor(DataType type) {
  if (type == DT_DOUBLE) return AddTypedProduct<double>;
  if (type == DT_COMPLEX64) return AddTypedProduct<complex64>;
  switch (DataTypeSize(type)) {
    case 1:
      return AddTypedProduct<uint8_t>;
    case 2:
      return AddTypedProduct<uint16_t>;
    case 4:
      return AddTypedProduct<uint32_t>;
    default:
      return AddTypedProduct<uint64_t>;
  }
}

}  // namespace runnel::internal
