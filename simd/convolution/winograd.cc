#include "runnel/simd/convolution/winograd.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/winograd.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/thread_memory.h"
#include "runnel/simd/reduction/reduce.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

constexpr size_t kLanes = hn::MaxLanes(Floats());

// a * x + y
HWY_INLINE Vector Axpy(float a, Vector x, Vector y) {
  return hn::MulAdd(hn::Set(Floats(), a), x, y);
}

// The transforms along one axis, for tiles of kSide pixels.
template <size_t kSide>
struct Transform;

// Interpolates at 0, 1, -1 and infinity.
template <>
struct Transform<2> {
  static constexpr float kFilter[4][3] = {{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}};

  static HWY_INLINE void Input(const Vector (&x)[4], Vector (&y)[4]) {
    y[0] = hn::Sub(x[0], x[2]);
    y[1] = hn::Add(x[1], x[2]);
    y[2] = hn::Sub(x[2], x[1]);
    y[3] = hn::Sub(x[3], x[1]);
  }

  static HWY_INLINE void Output(const Vector (&x)[4], Vector (&y)[2]) {
    y[0] = hn::Add(x[0], hn::Add(x[1], x[2]));
    y[1] = hn::Add(x[3], hn::Sub(x[1], x[2]));
  }
};

// Interpolates at 0, a, -a, b, -b and infinity. With a and b on either side of 1 their powers stay
// near 1, which loses less to rounding than 1 and 2 do; and these powers are exact in a float.
template <>
struct Transform<4> {
  static constexpr float kA = 0.625f, kA2 = kA * kA;
  static constexpr float kB = 1.5f, kB2 = kB * kB;
  static constexpr float kOverA = 1 / (2 * kA2 * (kA2 - kB2));
  static constexpr float kOverB = 1 / (2 * kB2 * (kB2 - kA2));
  static constexpr float kFilter[6][3] = {{1 / (kA2 * kB2), 0, 0},
                                          {kOverA, kA* kOverA, kA2* kOverA},
                                          {kOverA, -kA* kOverA, kA2* kOverA},
                                          {kOverB, kB* kOverB, kB2* kOverB},
                                          {kOverB, -kB* kOverB, kB2* kOverB},
                                          {0, 0, 1}};

  static HWY_INLINE void Input(const Vector (&x)[6], Vector (&y)[6]) {
    const Floats d;
    const Vector even_a = Axpy(-kB2, x[2], x[4]), odd_a = Axpy(-kB2, x[1], x[3]);
    const Vector even_b = Axpy(-kA2, x[2], x[4]), odd_b = Axpy(-kA2, x[1], x[3]);
    y[0] = Axpy(-kA2, Axpy(-kB2, x[0], x[2]), even_a);
    y[1] = Axpy(kA, odd_a, even_a);
    y[2] = hn::NegMulAdd(hn::Set(d, kA), odd_a, even_a);
    y[3] = Axpy(kB, odd_b, even_b);
    y[4] = hn::NegMulAdd(hn::Set(d, kB), odd_b, even_b);
    y[5] = Axpy(-kA2, odd_a, Axpy(-kB2, x[3], x[5]));
  }

  static HWY_INLINE void Output(const Vector (&x)[6], Vector (&y)[4]) {
    const Floats d;
    const Vector even_a = hn::Add(x[1], x[2]), odd_a = hn::Sub(x[1], x[2]);
    const Vector even_b = hn::Add(x[3], x[4]), odd_b = hn::Sub(x[3], x[4]);
    y[0] = hn::Add(x[0], hn::Add(even_a, even_b));
    y[1] = Axpy(kA, odd_a, hn::Mul(hn::Set(d, kB), odd_b));
    y[2] = Axpy(kA2, even_a, hn::Mul(hn::Set(d, kB2), even_b));
    y[3] = Axpy(kA2 * kA, odd_a, Axpy(kB2 * kB, odd_b, x[5]));
  }
};

// to[i] = the sum over j < 3 of weights[j] * from[j * stride + i], for i < count.
void Combine(const float (&weights)[3], const float* from, size_t stride, size_t count,
             float* HWY_RESTRICT to) {
  const Floats d;
  for (size_t i = 0; i < count; i += kLanes) {
    Vector sum = hn::Mul(hn::Set(d, weights[0]), hn::Load(d, from + i));
    sum = Axpy(weights[1], hn::Load(d, from + stride + i), sum);
    hn::Store(Axpy(weights[2], hn::Load(d, from + 2 * stride + i), sum), d, to + i);
  }
}

template <size_t kSide>
void TransformTaps(const float* taps, size_t size, float* points) {
  constexpr size_t kChunk = 1024;  // Three rows of it stay in the L1 cache.
  HWY_ALIGN float row[3 * kChunk];
  for (size_t first = 0; first < size; first += kChunk) {
    const size_t count = std::min(kChunk, size - first);
    float* to = points + first;
    for (const auto& down : Transform<kSide>::kFilter) {
      for (size_t x = 0; x < 3; ++x) {
        Combine(down, taps + x * size + first, 3 * size, count, row + x * kChunk);
      }
      for (const auto& across : Transform<kSide>::kFilter) {
        Combine(across, row, kChunk, count, to);
        to += size;
      }
    }
  }
}

template <size_t kSide>
using Patch = const float * [kSide + 2][kSide + 2];

HWY_INLINE float Total(Vector x) { return hn::GetLane(hn::SumOfLanes(Floats(), x)); }

// Both are sums of squares. That of a patch with a NaN or an infinity is not finite.
bool IsWithinSpread(float patch, float window) {
  return patch <= std::numeric_limits<float>::max() &&
         patch <= Winograd::kMaxSpread * Winograd::kMaxSpread * window;
}

// Every window holds one of the patch's central pixels. Returns whether each of those is by itself
// within the spread, which costs one more operation for each load and settles nearly all tiles.
template <size_t kSide>
HWY_NOINLINE bool TransformPatch(const Patch<kSide>& pixels, size_t channels, float* points,
                                 size_t point_stride) {
  constexpr size_t kPatch = kSide + 2;
  const Floats d;
  Vector half_done[kPatch][kPatch];
  // The squares are summed by quarters of the patch, which keeps the chains of additions short.
  Vector centre[2][2], around[2][2];
  RUNNEL_UNROLLED for (size_t i = 0; i < 4; ++i) {
    centre[i / 2][i % 2] = around[i / 2][i % 2] = hn::Zero(d);
  }
  for (size_t next = 0; next < channels; next += kLanes) {
    // A ragged last vector is moved left until it is full.
    const size_t c = std::min(next, channels - kLanes);
    Vector in[kPatch], out[kPatch];
    RUNNEL_UNROLLED for (size_t y = 0; y < kPatch; ++y) {
      RUNNEL_UNROLLED for (size_t x = 0; x < kPatch; ++x) {
        in[x] = hn::LoadU(d, pixels[y][x] + c);
        const bool central = y - kSide / 2 < 2 && x - kSide / 2 < 2;
        Vector& squares = (central ? centre : around)[y > kSide / 2][x > kSide / 2];
        squares = hn::MulAdd(in[x], in[x], squares);
      }
      Transform<kSide>::Input(in, half_done[y]);
    }
    for (size_t x = 0; x < kPatch; ++x) {
      RUNNEL_UNROLLED for (size_t y = 0; y < kPatch; ++y) in[y] = half_done[y][x];
      Transform<kSide>::Input(in, out);
      float* to = points + x * point_stride + c;
      RUNNEL_UNROLLED for (size_t y = 0; y < kPatch; ++y) {
        hn::StoreU(out[y], d, to + y * kPatch * point_stride);
      }
    }
  }
  float patch =
      Total(hn::Add(hn::Add(around[0][0], around[0][1]), hn::Add(around[1][0], around[1][1])));
  float least = std::numeric_limits<float>::infinity();
  RUNNEL_UNROLLED for (size_t i = 0; i < 4; ++i) {
    const float pixel = Total(centre[i / 2][i % 2]);
    patch += pixel;
    least = std::min(least, pixel);
  }
  return IsWithinSpread(patch, least);
}

template <size_t kSide>
HWY_NOINLINE bool AllWindowsAreWithinSpread(const Patch<kSide>& pixels, size_t channels,
                                            const Winograd::Tile& tile) {
  constexpr size_t kPatch = kSide + 2;
  const Floats d;
  float squares[kPatch][kPatch], patch = 0;
  for (size_t y = 0; y < kPatch; ++y) {
    Vector sums[kPatch];
    RUNNEL_UNROLLED for (size_t x = 0; x < kPatch; ++x) sums[x] = hn::Zero(d);
    for (size_t next = 0; next < channels; next += kLanes) {
      RUNNEL_UNROLLED for (size_t x = 0; x < kPatch; ++x) {
        const Vector in = hn::LoadU(d, pixels[y][x] + std::min(next, channels - kLanes));
        sums[x] = hn::MulAdd(in, in, sums[x]);
      }
    }
    RUNNEL_UNROLLED for (size_t x = 0; x < kPatch; ++x) patch += squares[y][x] = Total(sums[x]);
  }
  for (size_t y = 0; y < tile.rows; ++y) {
    for (size_t x = 0; x < tile.columns; ++x) {
      float window = 0;
      RUNNEL_UNROLLED for (size_t i = 0; i < 9; ++i) window += squares[y + i / 3][x + i % 3];
      if (!IsWithinSpread(patch, window)) return false;
    }
  }
  return true;
}

template <size_t kSide>
void TransformPatches(const Winograd& plan, const float* image, IndexRange tiles, float* points,
                      size_t point_stride, bool* uneven) {
  const ConvolutionAxis& height = plan.shape().height;
  const ConvolutionAxis& width = plan.shape().width;
  const size_t channels = plan.shape().input_channels;
  const float* const padding = ThreadZeros(channels);
  for (size_t index = tiles.begin; index < tiles.end; ++index, points += channels) {
    const Winograd::Tile tile = plan.tile(index);
    Patch<kSide> pixels;
    for (size_t i = 0; i < kSide + 2; ++i) {
      const size_t y = height.Position(tile.y, i);
      const size_t readable = y < height.input ? width.input : 0;
      const size_t first_pixel = (tile.image * height.input + y) * width.input;
      for (size_t j = 0, x = width.Position(tile.x, 0); j < kSide + 2; ++j, ++x) {
        pixels[i][j] = x < readable ? image + (first_pixel + x) * channels : padding;
      }
    }
    *uneven++ = !TransformPatch<kSide>(pixels, channels, points, point_stride) &&
                !AllWindowsAreWithinSpread<kSide>(pixels, channels, tile);
  }
}

// Writes the first `rows` and `columns` of one tile, whose corner is at the start of `output`.
template <size_t kSide>
HWY_NOINLINE void RestoreTile(const float* points, size_t point_stride, size_t channels,
                              size_t rows, size_t columns, size_t line_stride,
                              const LayerOutput output) {
  constexpr size_t kPatch = kSide + 2;
  const Floats d;
  const Vector low = hn::Set(d, output.activation.min);
  const Vector high = hn::Set(d, output.activation.max);
  Vector half_done[kPatch][kSide];
  for (size_t next = 0; next < channels; next += kLanes) {
    const size_t c = std::min(next, channels - kLanes);
    Vector in[kPatch], out[kSide];
    for (size_t x = 0; x < kPatch; ++x) {
      const float* from = points + x * point_stride + c;
      RUNNEL_UNROLLED for (size_t y = 0; y < kPatch; ++y) {
        in[y] = hn::LoadU(d, from + y * kPatch * point_stride);
      }
      Transform<kSide>::Output(in, half_done[x]);
    }
    const Vector bias = output.bias == nullptr ? hn::Zero(d) : hn::LoadU(d, output.bias + c);
    for (size_t y = 0; y < rows; ++y) {
      RUNNEL_UNROLLED for (size_t x = 0; x < kPatch; ++x) in[x] = half_done[x][y];
      Transform<kSide>::Output(in, out);
      RUNNEL_UNROLLED for (size_t x = 0; x < kSide; ++x) {
        if (x == columns) break;
        const size_t at = y * line_stride + x * output.stride + c;
        Vector sum = hn::Add(out[x], bias);
        if (output.residual != nullptr) sum = hn::Add(sum, hn::LoadU(d, output.residual + at));
        hn::StoreU(AtMost(AtLeast(sum, low), high), d, output.data + at);
      }
    }
  }
}

}  // namespace

void WinogradFilter(size_t side, const float* taps, size_t size, float* points) {
  (side == 2 ? TransformTaps<2> : TransformTaps<4>)(taps, size, points);
}

void WinogradInput(const Winograd& plan, const float* image, IndexRange tiles, float* points,
                   size_t point_stride, bool* uneven) {
  const auto transform = plan.side() == 2 ? TransformPatches<2> : TransformPatches<4>;
  transform(plan, image, tiles, points, point_stride, uneven);
}

void WinogradOutput(const Winograd& plan, const float* points, size_t point_stride,
                    IndexRange tiles, const LayerOutput& output) {
  const size_t width = plan.shape().width.output;
  const size_t channels = plan.shape().output_channels;
  const auto restore = plan.side() == 2 ? RestoreTile<2> : RestoreTile<4>;
  for (size_t index = tiles.begin; index < tiles.end; ++index, points += channels) {
    const Winograd::Tile tile = plan.tile(index);
    const LayerOutput part = output.From(tile.first_pixel, 0);
    restore(points, point_stride, channels, tile.rows, tile.columns, width * output.stride, part);
    for (size_t y = 0; y < tile.rows; ++y) {
      part.From(y * width, 0).ActivateUnlessClamp(tile.columns, channels);
    }
  }
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(WinogradFilter);
HWY_EXPORT(WinogradInput);
HWY_EXPORT(WinogradOutput);

bool Winograd::Suits(const ConvolutionShape& shape) {
  const auto plain = [](const ConvolutionAxis& axis) {
    return axis.filter == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const ConvolutionAxis& planes = shape.planes;
  return plain(shape.height) && plain(shape.width) && shape.groups == 1 && planes.input == 1 &&
         planes.output == 1 && planes.filter == 1 && planes.padding == 0 &&

         std::min(shape.input_channels, shape.output_channels) >= BestTiles().lanes;
}

// An even patch has a norm below 2e19, and the transforms and sums gain less than 1e7.
bool Winograd::SuitsFilter(const ConvolutionShape& shape, const float* filter, const float* scale) {
  const auto norm = [](const float* values, size_t count) {
    double squares = 0;
    FloatFoldLoops(Fold::kSumOfSquares).runs(values, &squares, 1, count);
    return std::sqrt(squares);
  };
  return norm(filter, shape.taps() * shape.input_channels * shape.output_channels) *
             (scale == nullptr ? 1 : norm(scale, shape.output_channels)) <
         1e12;
}

// Packing only moves and scales elements, so the packed taps can be transformed as flat arrays.
PackedMatrices Winograd::TransformFilter(const float* filter, const float* scale) const {
  const size_t rows = shape_.input_channels;
  const size_t columns = shape_.output_channels;
  const DepthBlocks depth(1, rows);
  PackedMatrices taps(shape_.taps(), depth, columns);
  for (size_t tap = 0; tap < shape_.taps(); ++tap) {
    taps.Pack(tap, {filter + tap * rows * columns, columns}, scale);
  }
  PackedMatrices transformed(points(), depth, columns);
  HWY_DYNAMIC_DISPATCH(WinogradFilter)
  (side_, taps.panel(0, depth[0], 0), taps.matrix_size(), transformed.panel(0, depth[0], 0));
  return transformed;
}

void Winograd::TransformInput(const float* image, IndexRange tiles, float* points,
                              size_t point_stride, bool* uneven) const {
  HWY_DYNAMIC_DISPATCH(WinogradInput)(*this, image, tiles, points, point_stride, uneven);
}

void Winograd::TransformOutput(const float* points, size_t point_stride, IndexRange tiles,
                               const LayerOutput& output) const {
  HWY_DYNAMIC_DISPATCH(WinogradOutput)(*this, points, point_stride, tiles, output);
}

void Winograd::RedoUneven(const float* image, const float* filter, const float* scale,
                          IndexRange tiles, const bool* uneven, float* staging,
                          const LayerOutput& output) const {
  // Tiles go together, since each call packs the filter.
  size_t pixels[240];
  size_t count = 0;
  const auto flush = [&] {
    ConvolvePixels(shape_, image, filter, scale, {pixels, std::exchange(count, 0)}, staging,
                   output);
  };
  for (size_t i = 0; i < tiles.size(); ++i) {
    if (!uneven[i]) continue;
    if (count + side_ * side_ > std::size(pixels)) flush();
    const Tile at = tile(tiles.begin + i);
    for (size_t y = 0; y < at.rows; ++y) {
      for (size_t x = 0; x < at.columns; ++x) {
        pixels[count++] = at.first_pixel + y * shape_.width.output + x;
      }
    }
  }
  if (count > 0) flush();
}

}  // namespace runnel::internal::simd
#endif
