// The vector loops behind Winograd, for one element and form.
#pragma once

#include "runnel/simd/convolution/winograd.h"

namespace runnel::internal::simd {

struct WinogradTransforms {
  static WinogradTransforms For(Element element, size_t form);

  // Makes the points from the transformed taps. Each is an aligned array of `size` elements, a
  // whole number of vectors.
  void (*filter)(const void* taps, size_t size, void* points);
  // As Winograd::TransformInput and TransformOutput.
  void (*input)(const Winograd& plan, const void* image, IndexRange tiles, void* points,
                size_t point_stride, bool* uneven);
  void (*output)(const Winograd& plan, const void* points, size_t point_stride, IndexRange tiles,
                 const LayerOutput& output);
};

}  // namespace runnel::internal::simd
