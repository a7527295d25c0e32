// Where the pixels of a projectively transformed image lie in the original. The arithmetic is in
// float and in TensorFlow's order, since a coordinate that rounds otherwise may pick another pixel.
#pragma once

#include <cstddef>
#include <cstdint>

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

}  // namespace runnel::internal::simd
