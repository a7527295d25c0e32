#include "runnel/tensor/element_types.h"

namespace runnel {
namespace {

constexpr uint32_t kFloatInfinity = 0x7f800000;
constexpr uint32_t kExponentShift = (127 - 15) << 23;  // The difference of the two biases.

uint16_t HalfMagnitude(uint32_t magnitude) {
  if (magnitude > kFloatInfinity) return 0x7e00;
  if (magnitude >= std::bit_cast<uint32_t>(65520.0f)) return 0x7c00;
  if (magnitude < std::bit_cast<uint32_t>(0x1p-14f)) {
    // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so this sum does the rounding.
    return std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) & 0x7ff;
  }
  return (magnitude - kExponentShift + 0xfff + ((magnitude >> 13) & 1)) >> 13;
}

}  // namespace

half::half(float value) {
  const auto word = std::bit_cast<uint32_t>(value);
  bits = ((word >> 16) & 0x8000) | HalfMagnitude(word & 0x7fffffff);
}

half::operator float() const {
  const uint32_t magnitude = bits & 0x7fff;
  uint32_t word = (magnitude << 13) + kExponentShift;
  if (magnitude >= 0x7c00) word = (magnitude << 13) | kFloatInfinity;
  if (magnitude < 0x400) word = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  return std::bit_cast<float>(word | ((bits & 0x8000u) << 16));
}

}  // namespace runnel
