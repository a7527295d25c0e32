// The arithmetic that simd/quantized/requantization.h promises, one number at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "runnel/simd/quantized/requantization.h"

namespace runnel::internal::simd {

// A third are extremes, which a product that saturates would get wrong.
inline std::vector<uint8_t> RandomCodes(size_t count, std::mt19937& random) {
  constexpr uint8_t kExtremes[] = {0, 127, 128, 255};
  std::vector<uint8_t> codes(count);
  for (uint8_t& code : codes) code = random() % 3 == 0 ? kExtremes[random() % 4] : random();
  return codes;
}

inline std::vector<float> RandomFloats(size_t count, float low, float high, std::mt19937& random) {
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(low, high)(random);
  return values;
}

inline int Lowest(bool is_signed) { return is_signed ? -128 : 0; }

inline ByteCoding RandomCoding(std::mt19937& random) {
  const bool is_signed = random() % 2;
  return {is_signed, Lowest(is_signed) + static_cast<int>(random() % 256)};
}

inline int Decoded(uint8_t code, const ByteCoding& coding) {
  return (coding.is_signed ? static_cast<int8_t>(code) : code) - coding.zero;
}

inline float RoundedWithin(float y, float low, float high) {
  return std::nearbyint(std::clamp(y, low, high));
}

inline uint8_t ByteOf(float code) { return static_cast<uint8_t>(static_cast<int>(code)); }

inline uint8_t Added(float own, uint8_t other, const ByteAddition& addition) {
  const float rest = std::fma(static_cast<float>(Decoded(other, addition.other_coding)),
                              addition.other_scale, addition.offset);
  return ByteOf(
      RoundedWithin(std::fma(own, addition.own_scale, rest), addition.low, addition.high));
}

}  // namespace runnel::internal::simd
