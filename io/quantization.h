#pragma once

#include <cstdint>

namespace runnel {

// What the integers of a quantised tensor stand for: real = (integer - zero_point) * scale.
struct Quantization {
  float scale = 1;
  int64_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

}  // namespace runnel
