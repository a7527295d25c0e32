// Between pixels of red, green and blue, and pixels of hue, saturation and value.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

enum class ColorSpace { kRgb, kHsv };

// Converts from the other space. For float and double; `output` may be `input`.
template <typename T>
void ConvertColors(ColorSpace to, const T* input, size_t pixels, T* output);

}  // namespace runnel::internal::simd
