// The gradient of a convolution for its filter. The output's pixels are cut into parts by the shape
// alone; each part is summed by itself, and the parts are then added in order.

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/typed_product.h"
#include "runnel/ops/convolution/convolution_gradients.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal {
namespace {

using simd::CeilDiv;
using simd::IndexRange;

// Enough parts for many threads, as long as adding them up costs little beside making them, and
// they fit the L2 cache together.
size_t CountParts(size_t pixels, size_t filter_floats) {
  constexpr size_t kMaxParts = 32;
  constexpr size_t kFewestPixels = 256;
  constexpr size_t kMaxFloats = (256 << 10) / sizeof(float);
  return std::bit_floor(std::clamp<size_t>(
      std::min(pixels / kFewestPixels, kMaxFloats / filter_floats), 1, kMaxParts));
}

// Adds to `length` sums those of the later parts, which lie `part_floats` apart.
void AddParts(float* sums, size_t length, size_t parts, size_t part_floats) {
  static constexpr size_t kBlock = 256;
  static const std::vector<float>& ones = *new std::vector<float>(kBlock, 1.f);
  for (size_t at = 0; parts > 1 && at < length; at += kBlock) {
    simd::AddProducts({sums + part_floats + at, part_floats}, {ones.data(), 0}, {sums + at, 0},
                      parts - 1, std::min(kBlock, length - at));
  }
}

// The product of the transposed windows with the gradient, for floats.
class WindowsTimesGradient {
 public:
  explicit WindowsTimesGradient(const simd::ConvolutionShape& shape)
      : shape_(shape),
        depth_(simd::WindowRows::Depth(shape)),
        panels_(shape.group_outputs()),
        width_(panels_.packed_column(panels_.count())),
        group_floats_(MultiplyDims(depth_.depth(), width_)),
        part_floats_(MultiplyDims(group_floats_, shape.groups)),
        parts_(CountParts(shape.output_pixels(), part_floats_)),
        // The last panel may be a vector wider than the others.
        panel_groups_(CeilDiv(
            panels_.count(),
            (simd::kMaxOuterProductWidth - panels_.tiles().lanes) / panels_.usual_width())) {}

  size_t scratch_bytes() const { return parts_ * part_floats_ * sizeof(float); }

  void operator()(const KernelContext& c, const void* image, const void* gradient, void* filter,
                  void* scratch) const {
    auto* sums = static_cast<float*>(scratch);
    const size_t units = parts_ * shape_.groups * depth_.count() * panel_groups_;
    const double nanoseconds =
        simd::ProductNanoseconds(shape_.output_pixels(), depth_.depth(), width_) * shape_.groups;
    c.ParallelFor(units, nanoseconds / units, [&](int64_t begin, int64_t end) {
      for (int64_t unit = begin; unit < end; ++unit) {
        SumUnit(unit, static_cast<const float*>(image), static_cast<const float*>(gradient), sums);
      }
    });
    c.ParallelFor(
        depth_.depth(), 0.1 * parts_ * shape_.groups * width_, [&](size_t begin, size_t end) {
          for (size_t group = 0; group < shape_.groups; ++group) {
            float* rows = sums + group * group_floats_;
            float* to = static_cast<float*>(filter) + group * panels_.columns();
            AddParts(rows + begin * width_, (end - begin) * width_, parts_, part_floats_);
            for (size_t k = begin; k < end; ++k) {
              simd::UnpackRow(panels_, rows + k * width_, to + k * shape_.output_channels);
            }
          }
        });
  }

 private:
  void SumUnit(size_t unit, const float* image, const float* gradient, float* sums) const {
    const auto take = [&](size_t count) { return std::exchange(unit, unit / count) % count; };
    const IndexRange panels =
        IndexRange{0, panels_.count()}.Part(take(panel_groups_), panel_groups_);
    const simd::DepthBlock block = depth_[take(depth_.count())];
    const size_t group = take(shape_.groups);
    const size_t part = unit;
    simd::SumOuterProducts(simd::WindowRows(shape_, image, group), block,
                           {gradient + group * panels_.columns(), shape_.output_channels}, panels_,
                           {IndexRange{0, shape_.output_pixels()}.Part(part, parts_), panels},
                           sums + part * part_floats_ + group * group_floats_);
  }

  simd::ConvolutionShape shape_;
  simd::DepthBlocks depth_;
  simd::Panels panels_;
  size_t width_;
  size_t group_floats_;
  size_t part_floats_;
  size_t parts_;
  size_t panel_groups_;
};

// For floats whose channels do not mix.
FilterGradient ByChannels(const simd::ConvolutionShape& shape) {
  const size_t channels = shape.input_channels, floats = shape.taps() * channels;
  const size_t lines = shape.output_pixels() / shape.width.output;
  const size_t parts = std::min(lines, CountParts(shape.output_pixels(), floats));
  const auto run = [=](const KernelContext& c, const void* image, const void* gradient,
                       void* filter, void* scratch) {
    auto* sums = static_cast<float*>(scratch);
    c.ParallelFor(
        parts, 0.1 * shape.output_pixels() * floats / parts, [&](size_t part, size_t end) {
          for (; part < end; ++part) {
            float* const own = sums + part * floats;
            WatchedFill(own, floats, 0.f);
            const IndexRange range = IndexRange{0, lines}.Part(part, parts);
            for (size_t line = range.begin; line < range.end; ++line) {
              for (size_t tap = 0; tap < shape.taps(); ++tap) {
                const TapRun taps = RunOfTap(shape, line, tap);
                simd::AddProducts(
                    {static_cast<const float*>(image) + taps.input_pixel * channels,
                     shape.width.stride * channels},
                    {static_cast<const float*>(gradient) + taps.output_pixel * channels, channels},
                    {own + tap * channels, 0}, taps.count, channels);
                NoteWork(kTapNanoseconds + 0.1 * taps.count * channels);
              }
            }
          }
        });
    AddParts(sums, floats, parts, floats);
    WatchedCopy(sums, floats, static_cast<float*>(filter));
  };
  return {run, parts * floats * sizeof(float)};
}

// A product for each tap, line and group, for doubles.
void SumTap(const simd::ConvolutionShape& shape, const double* image, const double* gradient,
            size_t tap, double* filter) {
  constexpr size_t kBandPixels = 128;
  const int64_t rows = shape.group_inputs(), columns = shape.group_outputs();
  const int64_t inputs = shape.input_channels, outputs = shape.output_channels;
  filter += tap * rows * outputs;
  WatchedFill(filter, rows * outputs, 0.0);
  const AddProduct add_product = AddProductFor(DT_DOUBLE);
  for (size_t line = 0; line < shape.output_pixels() / shape.width.output; ++line) {
    const TapRun run = RunOfTap(shape, line, tap);
    const int64_t step = run.count == 1 ? 0 : shape.width.stride * inputs;
    NoteWork(kTapNanoseconds);
    for (size_t x = 0; x < run.count; x += kBandPixels) {
      const size_t pixels = std::min(kBandPixels, run.count - x);
      for (size_t group = 0; group < shape.groups; ++group) {
        add_product(rows, pixels, columns,
                    {image + run.input_pixel * inputs + x * step + group * rows, 1, step},
                    {gradient + (run.output_pixel + x) * outputs + group * columns, outputs, 1},
                    filter + group * columns, outputs);
      }
      NoteWork(kTypedMultiplyAddNanoseconds * pixels * rows * outputs);
    }
  }
}

}  // namespace

FilterGradient FilterGradient::For(DataType type, const simd::ConvolutionShape& shape) {
  if (type == DT_FLOAT) {
    if (IsChannelwise(shape)) return ByChannels(shape);
    const WindowsTimesGradient product(shape);
    return {product, product.scratch_bytes()};
  }
  const double nanoseconds = kTypedMultiplyAddNanoseconds * shape.output_pixels() *
                             shape.group_inputs() * shape.output_channels;
  return {
      [=](const KernelContext& c, const void* image, const void* gradient, void* filter, void*) {
        c.ParallelFor(shape.taps(), nanoseconds, [&](size_t tap, size_t end) {
          for (; tap < end; ++tap) {
            SumTap(shape, static_cast<const double*>(image), static_cast<const double*>(gradient),
                   tap, static_cast<double*>(filter));
          }
        });
      }};
}

}  // namespace runnel::internal
