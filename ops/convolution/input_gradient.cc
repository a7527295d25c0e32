// The gradient of a convolution for its input, in three ways.

#include <algorithm>
#include <cstring>
#include <optional>

#include "runnel/base/interruption.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/batched_product.h"
#include "runnel/ops/convolution/convolution_gradients.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal {
namespace {

// The shares are made a band of lines at a time, small enough to stay in the L3 cache.
constexpr size_t kBandElements = 1 << 20;

// Adds `count` runs of `length` elements. What does not fill a vector goes across the runs, so that
// with few channels the inner loop is still long.
template <typename T>
void AddRuns(const T* __restrict from, size_t from_step, size_t count, size_t length,
             T* __restrict to, size_t to_step) {
  constexpr size_t kVector = 4;  // A loop of a fixed length is vectorised.
  const size_t whole = length / kVector * kVector;
  for (size_t x = 0; whole > 0 && x < count; ++x) {
    for (size_t i = 0; i < whole; i += kVector) {
      for (size_t j = 0; j < kVector; ++j) to[x * to_step + i + j] += from[x * from_step + i + j];
    }
  }
  for (size_t i = whole; i < length; ++i) {
#pragma GCC unroll 4
    for (size_t x = 0; x < count; ++x) to[x * to_step + i] += from[x * from_step + i];
  }
}

// The output position that has `position` of the input under `tap`; `axis.output` if there is none.
size_t ReaderOf(const simd::ConvolutionAxis& axis, size_t position, size_t tap) {
  const size_t padded = position + axis.padding, offset = tap * axis.dilation;
  if (offset > padded || (padded - offset) % axis.stride != 0) return axis.output;
  return std::min(axis.output, (padded - offset) / axis.stride);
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
  const size_t plane = line / height.input;
  for (size_t tap_line = 0; tap_line < planes.filter * height.filter; ++tap_line) {
    NoteWork(kTapNanoseconds);
    const size_t z = ReaderOf(planes, plane % planes.input, tap_line / height.filter);
    const size_t y = ReaderOf(height, line % height.input, tap_line % height.filter);
    if (z == planes.output || y == height.output) continue;
    const size_t source = (plane / planes.input * planes.output + z) * height.output + y;
    if (source < band.begin || source >= band.end) continue;
    const T* from =
        static_cast<const T*>(shares) + (source - band.begin) * width.output * pixel_shares;
    for (size_t tap_x = 0; tap_x < width.filter; ++tap_x) {
      const simd::IndexRange inside = width.Inside(tap_x);
      NoteWork(static_cast<double>(inside.size() * channels));
      for (size_t group = 0; inside.size() > 0 && group < groups; ++group) {
        const T* tap = from + (group * shape.taps() + tap_line * width.filter + tap_x) * run;
        AddRuns(tap + inside.begin * pixel_shares, pixel_shares, inside.size(), run,
                to + width.Position(inside.begin, tap_x) * channels + group * run,
                width.stride * channels);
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

// One product gives what each pixel of the convolution's output owes to every tap of its window,
// and those shares are then added to the pixels under the taps. No multiplication is spent on the
// zeros that strides would put between the pixels. It serves any shape.
Convolver ByShares(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const DataType type = s.output_type(0);
  const size_t bytes = DataTypeSize(type);
  const auto collect = type == DT_FLOAT    ? CollectLine<float>
                       : type == DT_DOUBLE ? CollectLine<double>
                                           : CollectLine<uint32_t>;
  const size_t sources_each = shape.planes.output * shape.height.output;
  const size_t lines_each = shape.planes.input * shape.height.input;
  const size_t lines = shape.batch * sources_each;
  const size_t line_shares =
      MultiplyDims(MultiplyDims(shape.width.output, shape.taps()), shape.input_channels);
  const size_t band_lines = std::clamp<size_t>(kBandElements / line_shares, 1, lines);
  const BatchedProduct whole_band = SharesProduct(s, shape, band_lines);
  const BatchedProduct last_band = SharesProduct(s, shape, (lines - 1) % band_lines + 1);
  const size_t result_bytes = s.output(0).num_elements() * bytes;

  const auto run = [=](const KernelContext& c, const void* input, void* result, void* shares) {
    WatchedFill(static_cast<char*>(result), result_bytes);
    for (size_t first = 0; first < lines; first += band_lines) {
      const simd::IndexRange band{first, std::min(lines, first + band_lines)};
      const size_t offset = first * shape.width.output * shape.output_channels * bytes;
      (band.end == lines ? last_band : whole_band)
          .Run(c, static_cast<const char*>(input) + offset, c.input(1), shares);
      const size_t first_line = band.begin / sources_each * lines_each;
      const size_t count = simd::CeilDiv(band.end, sources_each) * lines_each - first_line;
      c.ParallelFor(count, 0.3 * band.size() * line_shares / count, [&](size_t i, size_t end) {
        for (; i < end; ++i) collect(shape, shares, band, first_line + i, result);
      });
      NoteWork(1.0 * band.size() * line_shares);
    }
  };
  return {run, band_lines * line_shares * bytes};
}

// With no strides, the gradient is itself a convolution, by the filter turned round.
std::optional<simd::ConvolutionShape> Reversed(simd::ConvolutionShape shape) {
  for (simd::ConvolutionAxis* axis : {&shape.planes, &shape.height, &shape.width}) {
    const size_t reach = (axis->filter - 1) * axis->dilation;
    if (axis->stride != 1 || axis->padding > reach) return std::nullopt;
    axis->padding = reach - axis->padding;
    std::swap(axis->input, axis->output);
  }
  std::swap(shape.input_channels, shape.output_channels);
  return shape;
}

// For one group of floats.
Convolver ByReversedProduct(KernelSetup& s, const simd::ConvolutionShape& reversed) {
  const simd::DepthBlocks depth = simd::WindowRows::Depth(reversed);
  const simd::Panels panels(reversed.output_channels);
  const size_t filter_floats = simd::CeilDiv(depth.depth() * panels.columns(), 16) * 16;
  const size_t packed_floats = simd::PackedMatrices(depth, panels, nullptr).matrix_size();
  const auto turn_and_pack = [=](const float* filter, float* turned, simd::PackedMatrices& packed) {
    const size_t rows = reversed.input_channels, columns = reversed.output_channels;
    for (size_t tap = 0, last = reversed.taps() - 1; tap <= last; ++tap) {
      simd::TransposeFloats(filter + (last - tap) * rows * columns, rows, columns, rows,
                            turned + tap * rows * columns, columns);
    }
    packed.Pack(0, {turned, columns});
  };
  std::shared_ptr<const simd::PackedMatrices> constant;
  if (const Tensor* filter = s.constant(1)) {
    constant = SharedWeights(s, Text("turned, run ", depth.run()), {filter}, packed_floats, [&] {
      simd::PackedMatrices packed(1, depth, panels.columns());
      turn_and_pack(filter->flat<float>().data(), CountedVector<float>(filter_floats).data(),
                    packed);
      return packed;
    });
    s.DropInput(1);
  }
  const auto run = [=](const KernelContext& c, const void* gradient, void* result, void* scratch) {
    auto* turned = static_cast<float*>(scratch);
    simd::PackedMatrices packed(depth, panels, constant ? nullptr : turned + filter_floats);
    if (!constant) turn_and_pack(c.input<float>(1), turned, packed);
    const simd::WindowRows windows(reversed, static_cast<const float*>(gradient), 0);
    const simd::ProductSplit split(c.num_threads(), 1, reversed.output_pixels(), depth.depth(),
                                   panels, true, InterruptScope::IsWatching());
    c.ParallelFor(split.count(), split.nanoseconds_each(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        simd::Multiply(windows, constant ? *constant : packed, 0, split[i],
                       {static_cast<float*>(result), panels.columns()});
      }
    });
  };
  return {run, constant ? 0 : (filter_floats + packed_floats) * sizeof(float)};
}

// For floats whose channels do not mix.
Convolver ByChannels(const simd::ConvolutionShape& shape) {
  const size_t channels = shape.input_channels;
  const size_t lines = shape.planes.output * shape.height.output;
  const size_t floats = shape.planes.input * shape.height.input * shape.width.input * channels;
  const double nanoseconds = 0.1 * lines * shape.width.output * shape.taps() * channels;
  return {[=](const KernelContext& c, const void* gradient, void* output, void*) {
    auto* result = static_cast<float*>(output);
    c.ParallelFor(shape.batch, nanoseconds, [&](size_t begin, size_t end) {
      WatchedFill(result + begin * floats, (end - begin) * floats);
      for (size_t line = begin * lines; line < end * lines; ++line) {
        for (size_t tap = 0; tap < shape.taps(); ++tap) {
          const TapRun run = RunOfTap(shape, line, tap);
          simd::AddProducts(
              {static_cast<const float*>(gradient) + run.output_pixel * channels, channels},
              {c.input<float>(1) + tap * channels, 0},
              {result + run.input_pixel * channels, shape.width.stride * channels}, run.count,
              channels);
          NoteWork(kTapNanoseconds + 0.1 * run.count * channels);
        }
      }
    });
  }};
}

}  // namespace

Convolver InputGradient(KernelSetup& s, const simd::ConvolutionShape& shape) {
  if (s.output_type(0) != DT_FLOAT) return ByShares(s, shape);
  if (IsChannelwise(shape)) return ByChannels(shape);
  const std::optional<simd::ConvolutionShape> reversed = Reversed(shape);
  // The reversed product multiplies the padding too, and needs channels to fill a vector.
  const bool pays = reversed && shape.groups == 1 && !simd::Panels(shape.input_channels).narrow() &&
                    reversed->output_pixels() <= shape.output_pixels() / 2 * 3;
  return pays ? ByReversedProduct(s, *reversed) : ByShares(s, shape);
}

}  // namespace runnel::internal
