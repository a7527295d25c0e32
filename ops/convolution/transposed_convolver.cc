// One product gives what each pixel of the convolution's output owes to every tap of its window,
// and those shares are then added to the pixels under the taps. No multiplication is spent on the
// zeros that strides would put between the pixels.

#include <algorithm>
#include <cstring>

#include "runnel/graph/shape_rules.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/shared/batched_product.h"

namespace runnel::internal {
namespace {

// The shares are made a band of lines at a time, small enough to stay in the L3 cache.
constexpr size_t kBandElements = 1 << 20;

template <typename T>
void AddRun(const T* __restrict from, size_t count, T* __restrict to) {
  constexpr size_t kVector = 8;  // A loop of a fixed length is vectorised.
  size_t i = 0;
  for (; i + kVector <= count; i += kVector) {
    for (size_t j = 0; j < kVector; ++j) to[i + j] += from[i + j];
  }
  for (; i < count; ++i) to[i] += from[i];
}

// Adds to one line of the result all that it is owed by the lines in `band`, whose `shares` are
// [line, x, group, tap, channel].
template <typename T>
void CollectLine(const simd::ConvolutionShape& shape, const void* shares, simd::IndexRange band,
                 size_t line, void* result) {
  const auto& [batch, planes, height, width, channels, out_channels, groups] = shape;
  const size_t run = shape.group_inputs();
  const size_t pixel_shares = shape.taps() * channels;
  T* const to = static_cast<T*>(result) + line * width.input * channels;
  const size_t padded_y = line % height.input + height.padding;
  for (size_t tap_y = 0; tap_y < height.filter && tap_y * height.dilation <= padded_y; ++tap_y) {
    const size_t top = padded_y - tap_y * height.dilation;
    if (top % height.stride != 0 || top / height.stride >= height.output) continue;
    const size_t source = line / height.input * height.output + top / height.stride;
    if (source < band.begin || source >= band.end) continue;
    const T* from =
        static_cast<const T*>(shares) + (source - band.begin) * width.output * pixel_shares;
    for (size_t tap_x = 0; tap_x < width.filter; ++tap_x) {
      const simd::IndexRange inside = width.Inside(tap_x);
      for (size_t group = 0; group < groups; ++group) {
        const T* tap = from + (group * shape.taps() + tap_y * width.filter + tap_x) * run;
        for (size_t x = inside.begin; x < inside.end; ++x) {
          AddRun(tap + x * pixel_shares, run,
                 to + width.Position(x, tap_x) * channels + group * run);
        }
      }
    }
  }
}

BatchedProduct SharesProduct(KernelSetup& s, const simd::ConvolutionShape& shape, size_t lines) {
  const int64_t groups = shape.groups;
  const int64_t k = shape.group_outputs();
  const int64_t n = shape.taps() * shape.group_inputs();
  BatchedProduct product(s.output_type(0), {.batch = {groups},
                                            .m = static_cast<int64_t>(lines * shape.width.output),
                                            .k = k,
                                            .n = n,
                                            .a = {{k}, groups * k, 1},
                                            .b = {{k}, 1, groups * k},
                                            .c = {{n}, groups * n, 1}});
  if (groups == 1 && s.constant(1) != nullptr) product.Pack(s, *s.constant(1), nullptr);
  return product;
}

}  // namespace

Convolver TransposedConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const DataType type = s.output_type(0);
  const size_t bytes = DataTypeSize(type);
  const auto collect = type == DT_FLOAT    ? CollectLine<float>
                       : type == DT_DOUBLE ? CollectLine<double>
                                           : CollectLine<uint32_t>;
  const size_t lines = shape.batch * shape.height.output;
  const size_t line_shares =
      MultiplyDims(MultiplyDims(shape.width.output, shape.taps()), shape.input_channels);
  const size_t band_lines = std::clamp<size_t>(kBandElements / line_shares, 1, lines);
  const BatchedProduct whole_band = SharesProduct(s, shape, band_lines);
  const BatchedProduct last_band = SharesProduct(s, shape, (lines - 1) % band_lines + 1);
  const size_t result_bytes = s.output(0).num_elements() * bytes;

  const auto run = [=](const KernelContext& c, const void* input, void* result, void* shares) {
    std::memset(result, 0, result_bytes);
    for (size_t first = 0; first < lines; first += band_lines) {
      const simd::IndexRange band{first, std::min(lines, first + band_lines)};
      const size_t offset = first * shape.width.output * shape.output_channels * bytes;
      (band.end == lines ? last_band : whole_band)
          .Run(c, static_cast<const char*>(input) + offset, c.input(1), shares);
      const size_t first_line = band.begin / shape.height.output * shape.height.input;
      const size_t count =
          simd::CeilDiv(band.end, shape.height.output) * shape.height.input - first_line;
      c.ParallelFor(count, 0.3 * band.size() * line_shares / count, [&](size_t i, size_t end) {
        for (; i < end; ++i) collect(shape, shares, band, first_line + i, result);
      });
    }
  };
  return {run, band_lines * line_shares * bytes};
}

}  // namespace runnel::internal
