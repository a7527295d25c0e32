#include "runnel/simd/winograd.h"

#include <algorithm>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/winograd.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/accumulate-inl.h"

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

// The first output pixel of a tile.
struct Corner {
  Corner(const Winograd& plan, size_t tile)
      : image(tile / plan.tiles_across() / plan.tiles_down()),
        y(tile / plan.tiles_across() % plan.tiles_down() * plan.side()),
        x(tile % plan.tiles_across() * plan.side()) {}

  size_t image, y, x;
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
HWY_NOINLINE void TransformPatch(const float* const (&pixels)[kSide + 2][kSide + 2],
                                 size_t channels, float* points, size_t point_stride) {
  constexpr size_t kPatch = kSide + 2;
  const Floats d;
  Vector half_done[kPatch][kPatch];
  for (size_t next = 0; next < channels; next += kLanes) {
    // A ragged last vector is moved left until it is full.
    const size_t c = std::min(next, channels - kLanes);
    Vector in[kPatch], out[kPatch];
    for (size_t y = 0; y < kPatch; ++y) {
      RUNNEL_UNROLLED for (size_t x = 0; x < kPatch; ++x) in[x] = hn::LoadU(d, pixels[y][x] + c);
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
}

template <size_t kSide>
void TransformPatches(const Winograd& plan, const float* image, IndexRange tiles, float* points,
                      size_t point_stride) {
  const ConvolutionAxis& height = plan.shape().height;
  const ConvolutionAxis& width = plan.shape().width;
  const size_t channels = plan.shape().input_channels;
  thread_local std::vector<float> zeros;
  zeros.resize(std::max(zeros.size(), channels));
  const float* const padding = zeros.data();
  for (size_t tile = tiles.begin; tile < tiles.end; ++tile, points += channels) {
    const Corner corner(plan, tile);
    const float* pixels[kSide + 2][kSide + 2];
    for (size_t i = 0; i < kSide + 2; ++i) {
      const size_t y = height.Position(corner.y, i);
      const size_t readable = y < height.input ? width.input : 0;
      const size_t first_pixel = (corner.image * height.input + y) * width.input;
      for (size_t j = 0, x = width.Position(corner.x, 0); j < kSide + 2; ++j, ++x) {
        pixels[i][j] = x < readable ? image + (first_pixel + x) * channels : padding;
      }
    }
    TransformPatch<kSide>(pixels, channels, points, point_stride);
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
                   size_t point_stride) {
  const auto transform = plan.side() == 2 ? TransformPatches<2> : TransformPatches<4>;
  transform(plan, image, tiles, points, point_stride);
}

void WinogradOutput(const Winograd& plan, const float* points, size_t point_stride,
                    IndexRange tiles, const LayerOutput& output) {
  const size_t height = plan.shape().height.output;
  const size_t width = plan.shape().width.output;
  const size_t channels = plan.shape().output_channels;
  const auto restore = plan.side() == 2 ? RestoreTile<2> : RestoreTile<4>;
  for (size_t tile = tiles.begin; tile < tiles.end; ++tile, points += channels) {
    const Corner corner(plan, tile);
    const size_t rows = std::min(plan.side(), height - corner.y);
    const size_t columns = std::min(plan.side(), width - corner.x);
    const LayerOutput part = output.From((corner.image * height + corner.y) * width + corner.x, 0);
    restore(points, point_stride, channels, rows, columns, width * output.stride, part);
    for (size_t y = 0; y < rows; ++y)
      part.From(y * width, 0).ActivateUnlessClamp(columns, channels);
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
                              size_t point_stride) const {
  HWY_DYNAMIC_DISPATCH(WinogradInput)(*this, image, tiles, points, point_stride);
}

void Winograd::TransformOutput(const float* points, size_t point_stride, IndexRange tiles,
                               const LayerOutput& output) const {
  HWY_DYNAMIC_DISPATCH(WinogradOutput)(*this, points, point_stride, tiles, output);
}

}  // namespace runnel::internal::simd
#endif
