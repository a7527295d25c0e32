#include "runnel/ops/elementwise/complex_terms.h"

#include <algorithm>
#include <cmath>
#include <complex>

#include "runnel/ops/compute/lane_of.h"
#include "runnel/ops/elementwise/typed_loops.h"
#include "runnel/simd/elementwise/compare.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;
using simd::Function;

// The real part, e^a cos b - 1, is rearranged so that nothing cancels near zero.
template <typename Z>
Z Expm1(Z x) {
  const double a = x.real();
  const double b = x.imag();
  if (!(std::abs(a) < 1)) return std::exp(x) - Z(1);
  const double half_sine = std::sin(b / 2);
  return Z(std::expm1(a) * std::cos(b) - 2 * half_sine * half_sine, std::exp(a) * std::sin(b));
}

// The same care for the real part, log |1 + x|.
template <typename Z>
Z Log1p(Z x) {
  const double a = x.real();
  const double b = x.imag();
  if (!(std::abs(x) < 0.5)) return std::log(Z(1) + x);
  return Z(std::log1p(a * (2 + a) + b * b) / 2, std::atan2(b, 1 + a));
}

template <typename Z>
Z Sigmoid(Z x) {
  // Neither form's exponential can overflow.
  if (x.real() >= 0) return Z(1) / (Z(1) + std::exp(-x));
  const Z e = std::exp(x);
  return e / (Z(1) + e);
}

// The vector loop of `function`, which `exact` completes.
template <typename Exact>
FormulaTerm InVectors(DataType type, Function function, Exact exact) {
  return ArrayTerm(function, type, type, Costly<ComplexTypes>(exact).Find(type));
}

// An operation that treats both parts alike, as real numbers.
FormulaTerm PartByPart(const simd::Operation& operation, DataType type) {
  const simd::Instruction code[] = {{operation, 0, 1}};
  const simd::CompiledFormula parts(code, simd::IsBinary(operation.opcode) ? 2 : 1, 0,
                                    RealLaneOf(PartType(type)));
  const auto loop = [parts](const void* const* inputs, void* output, size_t count) {
    parts.Run(inputs, output, 2 * count);
  };
  return {.type = type, .loop = loop, .cost = 2};
}

template <typename Z>
void UnlessZero(const void* const* inputs, void* output, size_t count) {
  constexpr size_t kBlock = 256;
  static constexpr Z kZeros[kBlock] = {};
  const simd::Loop compare =
      simd::FindComparison(simd::Comparison::kEqual, *LaneOf(DataTypeToEnum<Z>::value));
  const simd::Loop select = simd::FindSelection(sizeof(Z));
  for (size_t at = 0; at < count; at += kBlock) {
    bool is_zero[kBlock];
    const void* const compared[] = {static_cast<const Z*>(inputs[1]) + at, kZeros};
    const void* const choices[] = {is_zero, kZeros, static_cast<const Z*>(inputs[0]) + at};
    compare(compared, is_zero, std::min(kBlock, count - at));
    select(choices, static_cast<Z*>(output) + at, std::min(kBlock, count - at));
  }
}

}  // namespace

FormulaTerm ComplexTerm(const simd::Operation& operation, DataType type) {
  switch (operation.opcode) {
    case kAdd:
    case kSub:
    case kAtLeast:
    case kAtMost:
    case kAffine:  // Its second parameter must be zero.
    case kNeg:
      return PartByPart(operation, type);
    case kConjugate:
      return InVectors(type, Function::kConjugate, []<typename Z>(Z x) { return std::conj(x); });
    case kUnlessZero:
      return {.type = type,
              .loop = type == DT_COMPLEX64 ? UnlessZero<complex64> : UnlessZero<complex128>,
              .cost = 6};
    case kMul:
      return InVectors(type, Function::kMul, []<typename Z>(Z x, Z y) { return x * y; });
    case kDiv:
      return InVectors(type, Function::kDiv, []<typename Z>(Z x, Z y) { return x / y; });
    case kSquaredDifference:
      return InVectors(type, Function::kSquaredDifference,
                       []<typename Z>(Z x, Z y) { return std::conj(x - y) * (x - y); });
    case kCos:
      return InVectors(type, Function::kCos, []<typename Z>(Z x) { return std::cos(x); });
    case kExp:
      return InVectors(type, Function::kExp, []<typename Z>(Z x) { return std::exp(x); });
    case kExpm1:
      return InVectors(type, Function::kExpm1, []<typename Z>(Z x) { return Expm1(x); });
    case kLog:
      return InVectors(type, Function::kLog, []<typename Z>(Z x) { return std::log(x); });
    case kLog1p:
      return InVectors(type, Function::kLog1p, []<typename Z>(Z x) { return Log1p(x); });
    case kOneMinus:
      return InVectors(type, Function::kOneMinus, []<typename Z>(Z x) { return Z(1) - x; });
    case kReciprocal:
      return InVectors(type, Function::kReciprocal, []<typename Z>(Z x) { return Z(1) / x; });
    case kRsqrt:
      return InVectors(type, Function::kRsqrt, []<typename Z>(Z x) { return Z(1) / std::sqrt(x); });
    case kSigmoid:
      return InVectors(type, Function::kSigmoid, []<typename Z>(Z x) { return Sigmoid(x); });
    case kSign:
      return InVectors(type, Function::kSign,
                       []<typename Z>(Z x) { return x == Z() ? Z() : x / std::abs(x); });
    case kSin:
      return InVectors(type, Function::kSin, []<typename Z>(Z x) { return std::sin(x); });
    case kSqrt:
      return InVectors(type, Function::kSqrt, []<typename Z>(Z x) { return std::sqrt(x); });
    case kSquare:
      return InVectors(type, Function::kSquare, []<typename Z>(Z x) { return x * x; });
    case kTanh:
      return InVectors(type, Function::kTanh, []<typename Z>(Z x) { return std::tanh(x); });
    default:
      return {.type = type};
  }
}

}  // namespace runnel::internal
