#include "runnel/ops/elementwise/complex_terms.h"

#include <algorithm>
#include <cmath>
#include <complex>

#include "runnel/ops/elementwise/typed_loops.h"
#include "runnel/simd/elementwise/compare.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;
using simd::Function;
using Z = complex64;

// The real part, e^a cos b - 1, is rearranged so that nothing cancels near zero.
Z Expm1(Z x) {
  const double a = x.real();
  const double b = x.imag();
  if (!(std::abs(a) < 1)) return std::exp(x) - 1.f;
  const double half_sine = std::sin(b / 2);
  return Z(std::expm1(a) * std::cos(b) - 2 * half_sine * half_sine, std::exp(a) * std::sin(b));
}

// The same care for the real part, log |1 + x|.
Z Log1p(Z x) {
  const double a = x.real();
  const double b = x.imag();
  if (!(std::abs(x) < 0.5f)) return std::log(1.f + x);
  return Z(std::log1p(a * (2 + a) + b * b) / 2, std::atan2(b, 1 + a));
}

Z Sigmoid(Z x) {
  // Neither form's exponential can overflow.
  if (x.real() >= 0) return Z(1) / (Z(1) + std::exp(-x));
  const Z e = std::exp(x);
  return e / (Z(1) + e);
}

// The vector loop of `function`, which `exact` completes.
template <typename Exact>
FormulaTerm InVectors(Function function, Exact exact) {
  return ArrayTerm(function, DT_COMPLEX64, DT_COMPLEX64,
                   Costly<ComplexTypes>(exact).Find(DT_COMPLEX64));
}

// An operation that treats both parts alike, as floats.
FormulaTerm PartByPart(const simd::Operation& operation) {
  const simd::Instruction code[] = {{operation, 0, 1}};
  const simd::CompiledFormula floats(code, simd::IsBinary(operation.opcode) ? 2 : 1, 0);
  const auto loop = [floats](const void* const* inputs, void* output, size_t count) {
    floats.Run(inputs, output, 2 * count);
  };
  return {.type = DT_COMPLEX64, .loop = loop, .cost = 2};
}

void UnlessZero(const void* const* inputs, void* output, size_t count) {
  constexpr size_t kBlock = 256;
  alignas(8) static constexpr Z kZeros[kBlock] = {};
  const simd::Loop compare = simd::FindComparison(simd::Comparison::kEqual, simd::Lane::kComplex64);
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

FormulaTerm ComplexTerm(const simd::Operation& operation) {
  switch (operation.opcode) {
    case kAdd:
    case kSub:
    case kAtLeast:
    case kAtMost:
    case kAffine:  // Its second parameter must be zero.
    case kNeg:
      return PartByPart(operation);
    case kConjugate:
      return InVectors(Function::kConjugate, [](Z x) { return std::conj(x); });
    case kUnlessZero:
      return {.type = DT_COMPLEX64, .loop = UnlessZero, .cost = 6};
    case kMul:
      return InVectors(Function::kMul, [](Z x, Z y) { return x * y; });
    case kDiv:
      return InVectors(Function::kDiv, [](Z x, Z y) { return x / y; });
    case kSquaredDifference:
      return InVectors(Function::kSquaredDifference,
                       [](Z x, Z y) { return std::conj(x - y) * (x - y); });
    case kCos:
      return InVectors(Function::kCos, [](Z x) { return std::cos(x); });
    case kExp:
      return InVectors(Function::kExp, [](Z x) { return std::exp(x); });
    case kExpm1:
      return InVectors(Function::kExpm1, [](Z x) { return Expm1(x); });
    case kLog:
      return InVectors(Function::kLog, [](Z x) { return std::log(x); });
    case kLog1p:
      return InVectors(Function::kLog1p, [](Z x) { return Log1p(x); });
    case kOneMinus:
      return InVectors(Function::kOneMinus, [](Z x) { return Z(1) - x; });
    case kReciprocal:
      return InVectors(Function::kReciprocal, [](Z x) { return Z(1) / x; });
    case kRsqrt:
      return InVectors(Function::kRsqrt, [](Z x) { return Z(1) / std::sqrt(x); });
    case kSigmoid:
      return InVectors(Function::kSigmoid, [](Z x) { return Sigmoid(x); });
    case kSign:
      return InVectors(Function::kSign, [](Z x) { return x == Z() ? Z() : x / std::abs(x); });
    case kSin:
      return InVectors(Function::kSin, [](Z x) { return std::sin(x); });
    case kSqrt:
      return InVectors(Function::kSqrt, [](Z x) { return std::sqrt(x); });
    case kSquare:
      return InVectors(Function::kSquare, [](Z x) { return x * x; });
    case kTanh:
      return InVectors(Function::kTanh, [](Z x) { return std::tanh(x); });
    default:
      return {.type = DT_COMPLEX64};
  }
}

}  // namespace runnel::internal
