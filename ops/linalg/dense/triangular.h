#pragma once

#include "runnel/ops/linalg/dense/product.h"

namespace runnel::internal::linalg {

// The part of a square matrix that is read. With kUnitLower the diagonal counts as ones.
enum class Triangle : uint8_t { kLower, kUnitLower, kUpper };

// Replaces `x` by inverse(a) * x. `triangle` speaks of `a` after any transposing. A zero on the
// diagonal gives infinities or NaNs.
template <typename T>
void SolveTriangular(const std::type_identity_t<Form<T>>& a, Triangle triangle,
                     const MatrixSpan<T>& x, const Worker& worker);

}  // namespace runnel::internal::linalg
