// The gradient of a convolution for its input, in three ways.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/batched_product.h"
#include "runnel/ops/convolution/convolution_gradients.h"
#include "runnel/ops/convolution/direct_convolver.h"
#include "runnel/simd/gemm/runs.h"

namespace runnel::internal {
namespace {

using simd::Advance;

// The shares are made a band of pixels at a time, small enough to stay in the L3 cache.
constexpr size_t kBandElements = 1 << 20;

// The output position that has `position` of the input under `tap`; `axis.output` if there is none.
size_t ReaderOf(const simd::ConvolutionAxis& axis, size_t position, size_t tap) {
  const size_t padded = position + axis.padding, offset = tap * axis.dilation;
  if (offset > padded || (padded - offset) % axis.stride != 0) return axis.output;
  return std::min(axis.output, (padded - offset) / axis.stride);
}

// Adds to one line of the result all that it is owed by the pixels in `band`, whose `shares` are
// [pixel, group, tap, channel].
void CollectLine(simd::Element element, const simd::ConvolutionShape& shape, const void* shares,
                 simd::IndexRange band, size_t line, void* result) {
  const auto& [batch, planes, height, width, channels, out_channels, groups] = shape;
  const size_t run = shape.group_inputs();
  const size_t pixel_shares = shape.taps() * channels;
  void* const to = Advance(element, result, line * width.input * channels);
  const size_t plane = line / height.input;
  for (size_t tap_line = 0; tap_line < planes.filter * height.filter; ++tap_line) {
    NoteWork(kTapNanoseconds);
    const size_t z = ReaderOf(planes, plane % planes.input, tap_line / height.filter);
    const size_t y = ReaderOf(height, line % height.input, tap_line % height.filter);
    if (z == planes.output || y == height.output) continue;
    const size_t start =
        ((plane / planes.input * planes.output + z) * height.output + y) * width.output;
    if (start + width.output <= band.begin || start >= band.end) continue;
    for (size_t tap_x = 0; tap_x < width.filter; ++tap_x) {
      const simd::IndexRange readers = width.Inside(tap_x);
      const size_t first = std::max(start + readers.begin, band.begin);
      const size_t end = std::min(start + readers.end, band.end);
      const size_t count = end > first ? end - first : 0;
      NoteWork(static_cast<double>(1 + count * channels));
      for (size_t group = 0; count > 0 && group < groups; ++group) {
        const size_t tap = (group * shape.taps() + tap_line * width.filter + tap_x) * run;
        simd::AddRuns(
            element,
            {Advance(element, shares, tap + (first - band.begin) * pixel_shares), pixel_shares},
            {Advance(element, to, width.Position(first - start, tap_x) * channels + group * run),
             width.stride * channels},
            count, run);
      }
    }
  }
}

BatchedProduct SharesProduct(KernelSetup& s, const simd::ConvolutionShape& shape, size_t pixels) {
  const int64_t groups = shape.groups;
  const int64_t k = shape.group_outputs();
  const int64_t n = shape.taps() * shape.group_inputs();
  BatchedProduct product(s.output_type(0), {.batch = {groups},
                                            .m = static_cast<int64_t>(pixels),
                                            .k = k,
                                            .n = n,
                                            .a = {{k}, groups * k, 1},
                                            .b = {{k}, 1, groups * k},
                                            .c = {{n}, groups * n, 1}});
  if (groups == 1 && s.constant(1) != nullptr) product.Pack(s, *s.constant(1), nullptr);
  return product;
}

// One product gives what each pixel of the convolution's output owes to every tap of its window,
// and those shares are then added to the pixels under the taps. No multiplication is spent on the
// zeros that strides would put between the pixels. It serves any shape.
Convolver ByShares(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const simd::Element element = TilesOf(s).operand;
  const size_t bytes = simd::SizeOf(element);
  const size_t width = shape.width.output;
  const size_t sources_each = shape.planes.output * shape.height.output * width;
  const size_t lines_each = shape.planes.input * shape.height.input;
  const size_t pixels = shape.batch * sources_each;
  const size_t pixel_shares = MultiplyDims(shape.taps(), shape.input_channels);
  // Whole lines, unless one is too long.
  const size_t fitting = std::clamp<size_t>(kBandElements / pixel_shares, 1, pixels);
  const size_t band_pixels = fitting < width ? fitting : fitting - fitting % width;
  const BatchedProduct whole_band = SharesProduct(s, shape, band_pixels);
  const BatchedProduct last_band = SharesProduct(s, shape, (pixels - 1) % band_pixels + 1);
  const size_t result_bytes = s.output(0).num_elements() * bytes;

  const auto run = [=](const KernelContext& c, const void* input, void* result, void* shares) {
    WatchedFill(static_cast<char*>(result), result_bytes);
    for (size_t first = 0; first < pixels; first += band_pixels) {
      const simd::IndexRange band{first, std::min(pixels, first + band_pixels)};
      const size_t offset = first * shape.output_channels * bytes;
      (band.end == pixels ? last_band : whole_band)
          .Run(c, static_cast<const char*>(input) + offset, c.input(1), shares);
      const size_t first_line = band.begin / sources_each * lines_each;
      const size_t count = simd::CeilDiv(band.end, sources_each) * lines_each - first_line;
      c.ParallelFor(count, 0.3 * band.size() * pixel_shares / count, [&](size_t i, size_t end) {
        for (; i < end; ++i) CollectLine(element, shape, shares, band, first_line + i, result);
      });
      NoteWork(1.0 * band.size() * pixel_shares);
    }
  };
  return {run, band_pixels * pixel_shares * bytes};
}

// For floats or doubles whose channels do not mix.
Convolver ByChannels(simd::Element element, const simd::ConvolutionShape& shape) {
  const size_t channels = shape.input_channels;
  const size_t lines = shape.planes.output * shape.height.output;
  const size_t bytes = shape.planes.input * shape.height.input * shape.width.input * channels *
                       simd::SizeOf(element);
  const double nanoseconds = 0.1 * lines * shape.width.output * shape.taps() * channels;
  return {[=](const KernelContext& c, const void* gradient, void* result, void*) {
    c.ParallelFor(shape.batch, nanoseconds, [&](size_t begin, size_t end) {
      WatchedFill(static_cast<char*>(result) + begin * bytes, (end - begin) * bytes);
      for (size_t line = begin * lines; line < end * lines; ++line) {
        for (size_t tap = 0; tap < shape.taps(); ++tap) {
          const TapRun run = RunOfTap(shape, line, tap);
          simd::AddProducts(
              element, {Advance(element, gradient, run.output_pixel * channels), channels},
              {Advance(element, c.input(1), tap * channels), 0},
              {Advance(element, result, run.input_pixel * channels), shape.width.stride * channels},
              run.count, channels);
          NoteWork(kTapNanoseconds + 0.1 * run.count * channels);
        }
      }
    });
  }};
}

}  // namespace

Convolver InputGradient(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const simd::TileFamily& tiles = TilesOf(s);
  if (auto direct = DirectInputGradient(tiles.operand, shape)) return *std::move(direct);
  if (simd::IsFloating(tiles.operand) && IsChannelwise(shape))
    return ByChannels(tiles.operand, shape);
  return SuitsPhases(tiles, shape) ? PhaseConvolver(s, tiles, shape) : ByShares(s, shape);
}

}  // namespace runnel::internal
