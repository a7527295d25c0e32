#include "runnel/ops/linalg/dense/copies.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "runnel/simd/gemm/packing.h"
#include "runnel/simd/linalg/row_routines.h"

namespace runnel::internal::linalg {
namespace {

constexpr double kByteNanoseconds = 0.25;

// The real and imaginary parts, side by side.
template <typename T>
MatrixSpan<Real<T>> PartsOf(const MatrixSpan<T>& a) {
  constexpr int64_t kParts = kIsReal<T> ? 1 : 2;
  return {reinterpret_cast<Real<T>*>(a.data), a.rows, a.columns * kParts, a.stride * kParts};
}

// The same elements in one row, if there are no gaps between the rows.
template <typename T>
MatrixSpan<T> Flattened(const MatrixSpan<T>& a) {
  return a.stride == a.columns ? AsRow(a.data, a.rows * a.columns) : a;
}

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// These loops serve all types. Strides and widths count bytes.
void CopyByteRows(const void* from, size_t from_stride, void* to, size_t to_stride, int64_t rows,
                  size_t width) {
  if (from_stride == width && to_stride == width) width *= std::exchange(rows, 1);
  for (int64_t i = 0; i < rows && width != 0; ++i) {
    for (const auto [at, size] : Pieces(static_cast<int64_t>(width), kByteNanoseconds)) {
      std::memcpy(static_cast<char*>(to) + i * to_stride + at,
                  static_cast<const char*>(from) + i * from_stride + at, size);
    }
  }
}

void ZeroByteRows(void* to, size_t stride, int64_t rows, size_t width) {
  if (stride == width) width *= std::exchange(rows, 1);
  for (int64_t i = 0; i < rows && width != 0; ++i) {
    for (const auto [at, size] : Pieces(static_cast<int64_t>(width), kByteNanoseconds)) {
      std::memset(static_cast<char*>(to) + i * stride + at, 0, size);
    }
  }
}

// Here strides count elements of `bytes`.
void TransposeInBlocks(size_t bytes, const void* from, int64_t from_stride, int64_t rows,
                       int64_t columns, void* to, int64_t to_stride) {
  constexpr int64_t kSide = 256;
  for (int64_t i = 0; i < rows; i += kSide) {
    for (int64_t j = 0; j < columns; j += kSide) {
      const int64_t height = std::min(kSide, rows - i), width = std::min(kSide, columns - j);
      simd::TransposeElements(bytes, static_cast<const char*>(from) + (i * from_stride + j) * bytes,
                              from_stride, height, width,
                              static_cast<char*>(to) + (j * to_stride + i) * bytes, to_stride);
      NoteWork(static_cast<double>(height * width));
    }
  }
}

}  // namespace

template <typename T>
void Copy(const MatrixSpan<T>& from, const MatrixSpan<T>& to) {
  CopyByteRows(from.data, from.stride * sizeof(T), to.data, to.stride * sizeof(T), from.rows,
               from.columns * sizeof(T));
}

template <typename T>
void Transpose(const MatrixSpan<T>& from, const MatrixSpan<T>& to, bool conjugates) {
  constexpr int64_t kFewElements = 32;
  if (from.rows == 0 || from.columns == 0) return;
  if (from.rows * from.columns > kFewElements) {
    TransposeInBlocks(sizeof(T), from.data, from.stride, from.rows, from.columns, to.data,
                      to.stride);
  } else {
    for (int64_t i = 0; i < from.rows; ++i) {
      for (int64_t j = 0; j < from.columns; ++j) to[j][i] = from[i][j];
    }
  }
  if (conjugates) Conjugate(to);
}

template <typename T>
void Conjugate(const MatrixSpan<T>& a) {
  if constexpr (!kIsReal<T>) ForEachElement(a, [](T& x, int64_t, int64_t) { x = Conj(x); });
}

template <typename T>
void SetZero(const MatrixSpan<T>& a) {
  ZeroByteRows(a.data, a.stride * sizeof(T), a.rows, a.columns * sizeof(T));
}

template <typename T>
void SetIdentity(const MatrixSpan<T>& a) {
  SetZero(a);
  for (int64_t i = 0; i < std::min(a.rows, a.columns); ++i) a[i][i] = 1;
}

template <typename T>
void SetNan(const MatrixSpan<T>& a) {
  if constexpr (kIsReal<T>) {
    ForEachElement(a, [](T& x, int64_t, int64_t) { x = std::numeric_limits<T>::quiet_NaN(); });
  } else {
    SetNan(PartsOf(a));
  }
}

template <typename T>
void KeepLower(const MatrixSpan<T>& a) {
  for (int64_t i = 0; i < std::min(a.rows, a.columns - 1); ++i) {
    SetZero(AsRow(a[i] + i + 1, a.columns - i - 1));
  }
}

template <typename T>
void KeepUpper(const MatrixSpan<T>& a) {
  if (a.columns == 0) return;
  for (int64_t i = 1; i < a.rows; ++i) SetZero(AsRow(a[i], std::min(i, a.columns)));
}

template <typename T>
Real<T> LargestPart(const MatrixSpan<T>& a) {
  if constexpr (kIsReal<T>) {
    // As integers, magnitudes keep their order, and NaN lies above infinity.
    BitsOf<T> largest = 0;
    ForEachElement(Flattened(a), [&](T x, int64_t, int64_t) {
      largest = std::max(largest, std::bit_cast<BitsOf<T>>(x) << 1);
    });
    return std::bit_cast<T>(largest >> 1);
  } else {
    return LargestPart(PartsOf(a));
  }
}

template <typename T>
Real<T> ScaleDown(const MatrixSpan<T>& a) {
  if constexpr (kIsReal<T>) {
    using Limits = std::numeric_limits<T>;
    const T largest = LargestPart(a);
    if (!std::isfinite(largest)) return largest;
    // The bits of infinity are those of the exponent.
    const T power = std::bit_cast<T>(std::bit_cast<BitsOf<T>>(largest) &
                                     std::bit_cast<BitsOf<T>>(Limits::infinity()));
    const T scale = largest == 0 ? 1 : std::clamp(power, Limits::min(), 1 / Limits::min());
    Scale(a, 1 / scale);
    return scale;
  } else {
    return ScaleDown(PartsOf(a));
  }
}

template <typename T>
void Scale(const MatrixSpan<T>& a, T factor) {
  const MatrixSpan<T> flat = Flattened(a);
  const auto scale = RoutinesFor<T>(a.columns).scale;
  for (int64_t i = 0; i < flat.rows; ++i) {
    for (const auto [at, size] : Pieces(flat.columns, 1)) scale(flat[i] + at, size, factor);
  }
}

#define RUNNEL_INSTANTIATE(T)                                                \
  template void Copy(const MatrixSpan<T>&, const MatrixSpan<T>&);            \
  template void Transpose(const MatrixSpan<T>&, const MatrixSpan<T>&, bool); \
  template void Conjugate(const MatrixSpan<T>&);                             \
  template void SetZero(const MatrixSpan<T>&);                               \
  template void SetIdentity(const MatrixSpan<T>&);                           \
  template void SetNan(const MatrixSpan<T>&);                                \
  template void KeepLower(const MatrixSpan<T>&);                             \
  template void KeepUpper(const MatrixSpan<T>&);                             \
  template Real<T> LargestPart(const MatrixSpan<T>&);                        \
  template Real<T> ScaleDown(const MatrixSpan<T>&);                          \
  template void Scale(const MatrixSpan<T>&, T);
RUNNEL_FOR_EACH_MATRIX_TYPE(RUNNEL_INSTANTIATE)
#undef RUNNEL_INSTANTIATE

}  // namespace runnel::internal::linalg
