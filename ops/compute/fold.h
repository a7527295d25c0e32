// The folds of simd/reduction/reduce.h, as ops see them.
#pragma once

#include <complex>
#include <type_traits>

#include "runnel/ops/compute/lane_of.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal {

using simd::Fold;

// The sums and the product of complex numbers, which have no vector loops.
template <Fold kFold, typename T>
struct ComplexFolding {
  using Total = std::conditional_t<simd::IsSum(kFold), complex128, T>;

  static constexpr Total kIdentity = simd::IsSum(kFold) ? 0 : 1;

  static Total Term(Total x) {
    return kFold == Fold::kSumOfSquares ? x.real() * x.real() + x.imag() * x.imag() : x;
  }
  static Total Combine(Total a, Total b) { return simd::IsSum(kFold) ? a + b : a * b; }
};

}  // namespace runnel::internal
