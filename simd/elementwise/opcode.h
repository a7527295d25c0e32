#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "runnel/simd/cpu/lane.h"

namespace runnel::internal::simd {

// The element-wise functions that the interpreter computes. Integers wrap around.
enum class Opcode : uint8_t {
  // Of two operands.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMaximum,
  kMinimum,
  kSquaredDifference,
  kAtLeast,     // The first operand, unless the second is larger. A NaN there is passed over.
  kAtMost,      // The first operand, unless the second is smaller.
  kUnlessZero,  // The first operand, or 0 where the second is zero.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,  // These two limit the count to the range from 0 to the width less one.
  kShiftRight,

  // Of one operand.
  kAbs,
  kAffine,  // Times the first parameter, plus the second.
  kCeil,
  kClamp,      // Between the two parameters.
  kConjugate,  // Of a real number, the number itself.
  kCos,
  kElu,
  kEluSlope,  // Below zero, the operand plus the first parameter; elsewhere the second.
  kErf,
  kErfc,
  kExp,
  kExpm1,
  kFloor,
  kFromBfloat16,  // The operand of these two is an input of that type.
  kFromHalf,
  kGelu,
  kGeluTanh,
  kInvert,
  kLeakyRelu,  // The first parameter is the slope below zero.
  kLog,
  kLog1p,
  kNeg,
  kOneMinus,
  kReciprocal,
  kRound,            // Halves go to the even neighbour.
  kRoundToBfloat16,  // These two give the nearest number of that type, as a float.
  kRoundToHalf,
  kRsqrt,
  kSelu,
  kSigmoid,
  kSign,
  kSin,
  kSoftplus,
  kSoftsign,
  kSqrt,
  kSquare,
  kStep,  // 1 above the first parameter, and elsewhere the second.
  kSwish,
  kTanh,
  kToBfloat16,  // These two come last, and make the output of that type.
  kToHalf,
  kTruncate,
};

// SELU's slope above zero, and how far below zero it reaches.
inline constexpr double kSeluSlope = 1.0507009873554805;
inline constexpr double kSeluLimit = 1.7580993408473768;

inline constexpr int kNumBinaryOpcodes = static_cast<int>(Opcode::kAbs);
inline constexpr int kNumOpcodes = static_cast<int>(Opcode::kTruncate) + 1;

constexpr bool IsBinary(Opcode opcode) { return static_cast<int>(opcode) < kNumBinaryOpcodes; }

constexpr bool Widens(Opcode opcode) {
  return opcode == Opcode::kFromBfloat16 || opcode == Opcode::kFromHalf;
}
constexpr bool Narrows(Opcode opcode) {
  return opcode == Opcode::kToBfloat16 || opcode == Opcode::kToHalf;
}

// Whether the interpreter has the opcode for these lanes.
constexpr bool IsDefined(Opcode opcode, Lane lane) {
  using enum Opcode;
  const bool is_float = lane == Lane::kFloat || lane == Lane::kDouble;
  const bool is_integer = lane == Lane::kInt32 || lane == Lane::kInt64;
  switch (opcode) {
    case kAdd:
    case kSub:
    case kMul:
    case kMaximum:
    case kMinimum:
    case kSquaredDifference:
    case kAtLeast:
    case kAtMost:
    case kAbs:
    case kClamp:
    case kNeg:
    case kSign:
    case kSquare:
      return is_float || is_integer;
    case kAnd:
    case kOr:
    case kXor:
    case kShiftLeft:
    case kShiftRight:
    case kInvert:
      return is_integer;
    case kFromBfloat16:
    case kFromHalf:
    case kRoundToBfloat16:
    case kRoundToHalf:
    case kToBfloat16:
    case kToHalf:
      return lane == Lane::kFloat;
    default:
      return is_float;
  }
}

// An opcode and the constants that it takes. Each is rounded to the type of the lanes, where an
// infinity stands for an integer's limit.
struct Operation {
  template <typename T>
  T ParameterAs(int i) const {
    using Limits = std::numeric_limits<T>;
    if (!Limits::is_integer || !std::isinf(parameters[i])) return static_cast<T>(parameters[i]);
    return parameters[i] > 0 ? Limits::max() : Limits::min();
  }

  Opcode opcode;
  double parameters[2] = {};
};

}  // namespace runnel::internal::simd
