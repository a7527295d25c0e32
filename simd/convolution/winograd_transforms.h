// The vector loops behind Winograd, for one element and form.
#pragma once

#include <limits>

#include "runnel/simd/convolution/winograd.h"

namespace runnel::internal::simd {

// The pixels under a tile: by slice, row and column.
struct WinogradPatch {
  static constexpr size_t kMaxPixels = 36;

  size_t slices;
  size_t channels;
  const void* pixels[Winograd::kMaxSlices * kMaxPixels];
};

struct WinogradTransforms {
  static WinogradTransforms For(Element element, size_t form);

  // Makes the points from the transformed taps. Each is an aligned array of `size` elements, a
  // whole number of vectors.
  void (*filter)(const void* taps, size_t size, void* points);
  // Writes the points of one patch. Returns true if that was enough to show the tile to be even.
  bool (*input)(const WinogradPatch& patch, void* points, size_t point_stride);
  // Writes the sum of the squares under each pixel of a patch, over its slices.
  void (*squares)(const WinogradPatch& patch, double* squares);
  // Writes the first `rows` and `columns` of one tile, whose corner is at the start of `output`.
  // It applies no activation but a clamp.
  void (*output)(const void* points, size_t point_stride, size_t channels, size_t rows,
                 size_t columns, size_t line_stride, const LayerOutput& output);
};

// Both are sums of squares of T. That of a patch with a NaN or an infinity is not finite.
template <typename T>
bool IsWithinSpread(T patch, T window) {
  return patch <= std::numeric_limits<T>::max() &&
         patch <= Winograd::kMaxSpread * Winograd::kMaxSpread * window;
}

}  // namespace runnel::internal::simd
