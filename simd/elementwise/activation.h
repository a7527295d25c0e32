#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace runnel::internal::simd {

// A function of one number that a layer applies to its results. Every kind maps NaN to NaN.
struct Activation {
  enum class Kind : uint8_t {
    kNone,
    kClamp,      // min(max(x, min), max)
    kLeakyRelu,  // x > 0 ? x : alpha * x
    kTanh,
    kSigmoid,
    kSwish,  // x * sigmoid(x)
    kElu,
    kSelu,
    kSoftplus,
    kGelu,      // x * (1 + erf(x / sqrt(2))) / 2
    kGeluTanh,  // GELU's approximation by tanh
  };

  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  static constexpr Activation Clamp(float min, float max) { return {Kind::kClamp, min, max}; }
  static constexpr Activation Relu() { return Clamp(0, kInfinity); }
  static constexpr Activation Relu6() { return Clamp(0, 6); }
  static constexpr Activation LeakyRelu(float alpha) {
    return {.kind = Kind::kLeakyRelu, .alpha = alpha};
  }

  friend bool operator==(const Activation&, const Activation&) = default;

  Kind kind = Kind::kNone;
  // Infinite unless the kind is kClamp, so a kernel may clamp to them whatever the kind.
  float min = -kInfinity;
  float max = kInfinity;
  float alpha = 0;
};

// Replaces each of `values[0, count)` by its activation, with the same bits as the lone op gives.
// Further `rows` begin `stride` elements apart. T is float or double.
template <typename T>
void Activate(const Activation& activation, T* values, size_t count, size_t rows = 1,
              size_t stride = 0);

}  // namespace runnel::internal::simd
