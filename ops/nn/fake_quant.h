#pragma once

#include <cmath>

#include "runnel/graph/attr.h"

namespace runnel::internal {

// The numbers (code - zero) * step to which a FakeQuant op rounds, for the codes from `first` to
// `last`. They are evenly spaced from `min` to `max`, and then shifted until one of them is 0.
struct FakeQuantCodes {
  FakeQuantCodes(float first_code, float last_code, float min, float max)
      : first(first_code),
        last(last_code),
        step((max - min) / (last - first)),
        zero(std::round(std::fmin(std::fmax(first - min / step, first), last))) {}
  FakeQuantCodes(const AttrMap& attrs, float min, float max)
      : FakeQuantCodes(First(attrs), Last(attrs), min, max) {}

  static float First(const AttrMap& attrs) { return attrs["narrow_range"].Bool() ? 1 : 0; }
  static float Last(const AttrMap& attrs) {
    return static_cast<float>((1 << attrs["num_bits"].Int()) - 1);
  }

  float first;
  float last;
  float step;
  float zero;
};

}  // namespace runnel::internal
