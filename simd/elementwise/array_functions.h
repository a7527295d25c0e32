#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/cpu/lane.h"

// Vector loops for the functions that the interpreter lacks: those that are too long to earn a
// place in it, and those of complex numbers.

namespace runnel::internal::simd {

enum class Function : uint8_t {
  kAbs,
  kAcos,
  kAcosh,
  kAngle,
  kAsin,
  kAsinh,
  kAtan,
  kAtan2,
  kAtanh,
  kComplex,  // From two real parts.
  kConjugate,
  kCos,
  kCosh,
  kDigamma,
  kDiv,  // A quotient of integers is rounded towards zero.
  kExp,
  kExpm1,
  kFloorDiv,
  kFloorMod,
  kImag,
  kLgamma,
  kLog,
  kLog1p,
  kMul,
  kOneMinus,
  kPow,
  kReal,
  kReciprocal,
  kRsqrt,
  kSigmoid,
  kSign,
  kSin,
  kSinh,
  kSqrt,
  kSquare,
  kSquaredDifference,
  kTan,
  kTanh,
  kTruncateMod,
};

struct ArrayFunction {
  // As a Loop. The vector code holds for ordinary arguments only, so the others, such as NaN, a
  // pole or a huge angle, go to `edges`, which must compute the same function.
  void (*run)(const void* const* inputs, void* output, size_t count, Loop edges) = nullptr;
  int cost = 0;  // In the units of RelativeCost.
};

// Its `run` is null if the function has no vector loop for these lanes.
ArrayFunction FindArrayFunction(Function function, Lane lane);

// The same, among the functions of one source file each.
ArrayFunction FindCircularFunction(Function function, Lane lane);
ArrayFunction FindPowerOrGamma(Function function, Lane lane);
ArrayFunction FindDivision(Function function, Lane lane);
ArrayFunction FindComplexFunction(Function function, Lane lane);

}  // namespace runnel::internal::simd
