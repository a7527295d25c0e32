#pragma once

#include "runnel/ops/linalg/dense/product.h"

namespace runnel::internal::linalg {

// The part of a square matrix that is read. With kUnitLower the diagonal counts as ones.
enum class Triangle : uint8_t { kLower, kUnitLower, kUpper };

// Columns are solved for in strips, which threads share. One as wide as a panel of the GEMM stays
// in the cache throughout, but a large triangle should be read less often.
template <typename T>
constexpr int64_t StripWidth(int64_t rows) {
  return (rows <= 512 ? 256 : 1024) / int64_t{sizeof(T)};
}
// A rough time for one.
template <typename T>
constexpr double StripNanoseconds(int64_t rows) {
  return static_cast<double>((rows + 64) * rows * StripWidth<T>(rows)) * sizeof(T) / 400;
}

// Replaces `x` by inverse(a) * x. `triangle` speaks of `a` after any transposing. A zero on the
// diagonal gives infinities or NaNs.
template <typename T>
void SolveTriangular(const std::type_identity_t<Form<T>>& a, Triangle triangle,
                     const MatrixSpan<T>& x, const Worker& worker);

}  // namespace runnel::internal::linalg
