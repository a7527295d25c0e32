// Between pixels of red, green and blue, and pixels of hue, saturation and value; and changes of
// hue, saturation and contrast.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

enum class ColorSpace { kRgb, kHsv };

// Converts from the other space. For float and double; `output` may be `input`.
template <typename T>
void ConvertColors(ColorSpace to, const T* input, size_t pixels, T* output);

// These two take pixels of red, green and blue, and `output` may be `input`.
// A hue of 1 is a whole turn.
void ShiftHue(const float* input, size_t pixels, float delta, float* output);
// The saturation stays within 0 and 1.
void ScaleSaturation(const float* input, size_t pixels, float scale, float* output);

struct Contrast {
  const float* means;  // For the first `period` samples, after which they repeat.
  size_t period;
  float factor;
  float low;
  float high;
};
// Multiplies each sample's distance from its mean, and clamps the result. `output` may be `input`.
void ScaleContrast(const float* input, size_t count, const Contrast& contrast, float* output);

}  // namespace runnel::internal::simd
