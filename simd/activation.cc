#include "runnel/simd/activation.h"

#include <algorithm>
#include <cmath>

namespace runnel::internal::simd {
namespace {

float Apply(const Activation& activation, float x) {
  using enum Activation::Kind;
  switch (activation.kind) {
    case kNone:
      return x;
    case kClamp:
      return std::min(std::max(x, activation.min), activation.max);
    case kLeakyRelu:
      return x > 0 ? x : activation.alpha * x;
    case kTanh:
      return std::tanh(x);
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    case kSwish:
      return x / (1 + std::exp(-x));
    case kElu:
      return x < 0 ? std::expm1(x) : x;
    case kSelu:
      return x < 0 ? 1.7580993f * std::expm1(x) : 1.050701f * x;
    case kSoftplus:
      return std::max(x, 0.f) + std::log1p(std::exp(-std::abs(x)));
    case kGelu:
      return 0.5f * x * std::erfc(-0.70710678f * x);
    case kGeluTanh:
      return x / (1 + std::exp(-1.5957691f * (x + 0.044715f * x * x * x)));
  }
  return x;
}

}  // namespace

void Activate(const Activation& activation, float* values, size_t count) {
  for (size_t i = 0; i < count; ++i) values[i] = Apply(activation, values[i]);
}

}  // namespace runnel::internal::simd
