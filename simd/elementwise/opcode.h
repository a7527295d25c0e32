#pragma once

#include <cstdint>

namespace runnel::internal::simd {

// The element-wise functions of floats that have vector code.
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

  // Of one operand.
  kAbs,
  kAffine,  // Times the first parameter, plus the second.
  kCeil,
  kClamp,  // Between the two parameters.
  kCos,
  kElu,
  kEluSlope,  // Below zero, the operand plus the first parameter; elsewhere the second.
  kErf,
  kErfc,
  kExp,
  kExpm1,
  kFloor,
  kGelu,
  kGeluTanh,
  kLeakyRelu,  // The first parameter is the slope below zero.
  kLog,
  kLog1p,
  kNeg,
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
};

inline constexpr int kNumBinaryOpcodes = static_cast<int>(Opcode::kAbs);
inline constexpr int kNumOpcodes = static_cast<int>(Opcode::kTanh) + 1;

constexpr bool IsBinary(Opcode opcode) { return static_cast<int>(opcode) < kNumBinaryOpcodes; }

// An opcode and the constants that it takes.
struct Operation {
  Opcode opcode;
  float parameters[2] = {};
};

}  // namespace runnel::internal::simd
