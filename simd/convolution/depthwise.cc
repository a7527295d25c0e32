#include "runnel/simd/convolution/depthwise.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/depthwise.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/thread_memory.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;

// Seven sums, five weights and an input fit AVX2's registers, and seven divides the widths that
// networks for 224 x 224 images have.
constexpr size_t kBlockPixels = 7;
// Output pixels whose inputs are looked up together.
constexpr size_t kSegmentPixels = 8 * kBlockPixels;

// Adjacent output pixels of one line. Each of `rows` rows of the table holds the addresses of the
// input pixels that a row of the filter slides over, so that padding needs no special case.
struct Segment {
  const float* const* table;
  size_t rows;
  size_t row_length;
  size_t pixels;
  size_t channels;
  const float* filter;
  LayerOutput output;
};

// Computes kPixels pixels from `pixel` on. Each input is loaded once for all the taps that read it.
template <typename D, size_t kTaps, size_t kStride, size_t kPixels>
HWY_NOINLINE void ConvolveBlock(const Segment& segment, size_t pixel) {
  const D d;
  using Vector = hn::Vec<D>;
  constexpr size_t kLanes = hn::MaxLanes(d);
  const size_t channels = segment.channels;
  const LayerOutput output = segment.output.From(pixel, 0);
  for (size_t next = 0; next < channels; next += kLanes) {
    // A ragged last vector is moved left until it is full.
    const size_t c = std::min(next, channels - kLanes);
    Vector sums[kPixels];
    const Vector bias = output.bias == nullptr
                            ? hn::Zero(d)
                            : hn::LoadU(d, static_cast<const float*>(output.bias) + c);
    RUNNEL_UNROLLED for (Vector& sum : sums) sum = bias;

    const float* const* inputs = segment.table + pixel * kStride;
    const float* filter = segment.filter + c;
    for (size_t row = segment.rows; row > 0; --row, inputs += segment.row_length) {
      Vector weights[kTaps];
      RUNNEL_UNROLLED for (Vector& weight : weights) {
        weight = hn::LoadU(d, filter);
        filter += channels;
      }
      RUNNEL_UNROLLED for (size_t x = 0; x < (kPixels - 1) * kStride + kTaps; ++x) {
        const Vector input = hn::LoadU(d, inputs[x] + c);
        RUNNEL_UNROLLED for (size_t tap = 0; tap < kTaps; ++tap) {
          const size_t at = (x - tap) / kStride;
          if (tap <= x && (x - tap) % kStride == 0 && at < kPixels) {
            Accumulate(input, weights[tap], sums[at]);
          }
        }
      }
    }

    if (output.residual != nullptr) {
      RUNNEL_UNROLLED for (size_t i = 0; i < kPixels; ++i) {
        sums[i] = hn::Add(sums[i], hn::LoadU(d, static_cast<const float*>(output.residual) +
                                                    i * output.stride + c));
      }
    }
    if (output.activation.kind == Activation::Kind::kClamp) {
      const Vector low = hn::Set(d, output.activation.min);
      const Vector high = hn::Set(d, output.activation.max);
      RUNNEL_UNROLLED for (Vector& sum : sums) sum = AtMost(AtLeast(sum, low), high);
    }
    RUNNEL_UNROLLED for (size_t i = 0; i < kPixels; ++i) {
      hn::StoreU(sums[i], d, static_cast<float*>(output.data) + i * output.stride + c);
    }
  }
}

template <typename D, size_t kTaps, size_t kStride>
void ConvolveSegment(const Segment& segment) {
  size_t pixel = 0;
  if (segment.pixels >= kBlockPixels) {
    // One block that overlaps its neighbour is quicker than three or more single pixels.
    for (; pixel + 2 < segment.pixels; pixel += kBlockPixels) {
      ConvolveBlock<D, kTaps, kStride, kBlockPixels>(
          segment, std::min(pixel, segment.pixels - kBlockPixels));
    }
  }
  for (; pixel < segment.pixels; ++pixel) ConvolveBlock<D, kTaps, kStride, 1>(segment, pixel);
}

// A kernel for rows of `taps` adjacent taps that move by `stride` table entries for each pixel.
// The general kernel takes each tap of the filter as a row of its own.
struct Kernel {
  size_t taps;
  size_t stride;
  void (*convolve)(const Segment&);
};

template <typename D, size_t kTaps, size_t kStride>
constexpr Kernel kKernel = {kTaps, kStride, &ConvolveSegment<D, kTaps, kStride>};

Kernel ChooseKernel([[maybe_unused]] const ConvolutionShape& shape) {
#if HWY_TARGET != HWY_SCALAR
  const size_t channels = shape.output_channels;
  // Channels too few for a whole vector may still fill a half or a quarter of one.
  if (channels < hn::Lanes(Floats())) {
    if (channels >= 8) return kKernel<hn::CappedTag<float, 8>, 1, 1>;
    if (channels >= 4) return kKernel<hn::CappedTag<float, 4>, 1, 1>;
    return kKernel<hn::CappedTag<float, 1>, 1, 1>;
  }
  for (const Kernel& kernel : {kKernel<Floats, 3, 1>, kKernel<Floats, 3, 2>, kKernel<Floats, 5, 1>,
                               kKernel<Floats, 5, 2>}) {
    const ConvolutionAxis& width = shape.width;
    if (width.filter == kernel.taps && width.stride == kernel.stride && width.dilation == 1) {
      return kernel;
    }
  }
#endif
  return kKernel<Floats, 1, 1>;
}

}  // namespace

void Depthwise(const ConvolutionShape& shape, const float* image, const float* filter,
               IndexRange lines, const LayerOutput& output) {
  const ConvolutionAxis& height = shape.height;
  const ConvolutionAxis width = shape.width;
  const size_t channels = shape.output_channels;
  const Kernel kernel = ChooseKernel(shape);
  const size_t rows_per_line = width.filter / kernel.taps;
  const size_t rows = height.filter * rows_per_line;
  const size_t step = width.stride / kernel.stride;
  const size_t segments = CeilDiv(width.output, kSegmentPixels);

  static const ThreadMemory tables;
  const size_t entries = rows * (kSegmentPixels * kernel.stride + kernel.taps);
  auto** const table = static_cast<const float**>(tables.Get(entries * sizeof(float*)));
  const float* const padding = ThreadZeros(channels);

  for (size_t line = lines.begin; line < lines.end; ++line) {
    const size_t first_input_line = line / height.output * height.input;
    for (size_t s = 0; s < segments; ++s) {
      const IndexRange pixels = IndexRange{0, width.output}.Part(s, segments, kBlockPixels);
      const size_t row_length = (pixels.size() - 1) * kernel.stride + kernel.taps;
      const float** entry = table;
      for (size_t tap_y = 0; tap_y < height.filter; ++tap_y) {
        const size_t y = height.Position(line % height.output, tap_y);
        const size_t readable = y < height.input ? width.input : 0;
        const size_t first_pixel = (first_input_line + y) * width.input;
        for (size_t tap_x = 0; tap_x < rows_per_line; ++tap_x) {
          size_t x = width.Position(pixels.begin, tap_x);
          for (size_t i = 0; i < row_length; ++i, x += step) {
            *entry++ = x < readable ? image + (first_pixel + x) * channels : padding;
          }
        }
      }
      const LayerOutput part = output.From(line * width.output + pixels.begin, 0);
      kernel.convolve({table, rows, row_length, pixels.size(), channels, filter, part});
      part.ActivateUnlessClamp(pixels.size(), channels);
    }
  }
}

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(Depthwise);

void ConvolveDepthwise(const ConvolutionShape& shape, const float* image, const float* filter,
                       IndexRange lines, const LayerOutput& output) {
  HWY_DYNAMIC_DISPATCH(Depthwise)(shape, image, filter, lines, output);
}

}  // namespace runnel::internal::simd
#endif
