// The pixels of a projectively transformed image. The arithmetic is in float and in TensorFlow's
// order, since what rounds otherwise may pick another pixel, or be cut to another integer.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/cpu/lane.h"

namespace runnel::internal::simd {

// What lies outside an image.
enum class WarpFill { kConstant, kReflect, kWrap, kNearest };

struct Warp {
  // The first eight entries, row by row, of a 3 x 3 matrix that ends in 1 and acts on (x, y, 1).
  const float* matrix;
  float height;  // Of the original, and at most 2^24.
  float width;
  WarpFill fill;
  bool rounds;  // To the nearest pixel. Otherwise down.
};

// A run of pixels along one axis of the original. One that has no finite position is at kNowhere,
// and others that are far outside the image are brought to just outside.
struct WarpedAxis {
  static constexpr size_t kSize = 256;
  static constexpr int32_t kNowhere = -3;

  int32_t pixel[kSize];
  float weight[kSize];  // For blending, if the Warp does not round.
  float next_weight[kSize];
};

// Places up to WarpedAxis::kSize pixels of row `y`, from column `x` on.
void WarpPixels(const Warp& warp, int32_t y, int32_t x, size_t count, WarpedAxis& rows,
                WarpedAxis& columns);

// An image, and the pixel that stands for all that are outside it.
struct FilledImage {
  const char* At(int32_t y, int32_t x) const {
    const bool is_inside = static_cast<uint32_t>(y) < height && static_cast<uint32_t>(x) < width;
    return is_inside ? pixels + (int64_t{y} * width + x) * pixel_bytes : fill;
  }

  const char* pixels;
  const char* fill;
  uint32_t height;
  uint32_t width;
  int64_t channels;
  int64_t pixel_bytes;
};

// Gives the `count` pixels of the image at those places.
using SampleLoop = void (*)(FilledImage image, const WarpedAxis& rows, const WarpedAxis& columns,
                            int64_t count, void* output);
// Bilinear interpolation to floats, from float, double, uint8_t, int32_t or int64_t.
SampleLoop InterpolationLoop(Lane type, int64_t channels);

}  // namespace runnel::internal::simd
