// The gradient of a convolution for its filter. The output's pixels are cut into parts by the shape
// alone; each part is summed by itself, and the parts are then added in order.

#include <algorithm>
#include <bit>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/convolution/convolution_gradients.h"
#include "runnel/ops/convolution/direct_convolver.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/outer_products.h"
#include "runnel/simd/gemm/product_split.h"
#include "runnel/simd/gemm/runs.h"

namespace runnel::internal {
namespace {

using simd::Advance;
using simd::CeilDiv;
using simd::Element;
using simd::IndexRange;
using simd::SizeOf;

// Enough parts for many threads, as long as adding them up costs little beside making them, and
// they fit the L2 cache together.
size_t CountParts(Element element, size_t pixels, size_t filter_size) {
  constexpr size_t kMaxParts = 32;
  constexpr size_t kFewestPixels = 256;
  constexpr size_t kMaxBytes = 256 << 10;
  return std::bit_floor(std::clamp<size_t>(
      std::min(pixels / kFewestPixels, kMaxBytes / SizeOf(element) / filter_size), 1, kMaxParts));
}

// Adds to `length` sums those of the later parts, which lie `part_size` apart.
void AddParts(Element element, void* sums, size_t length, size_t parts, size_t part_size) {
  if (parts == 1) return;
  simd::AddRuns(element, {Advance(element, sums, part_size), part_size}, {sums, 0}, parts - 1,
                length);
}

// The product of the transposed windows with the gradient.
class WindowsTimesGradient {
 public:
  WindowsTimesGradient(const simd::TileFamily& tiles, const simd::ConvolutionShape& shape)
      : element_(tiles.operand),
        shape_(shape),
        depth_(simd::WindowRows::Depth(tiles, shape)),
        panels_(tiles, shape.group_outputs()),
        width_(panels_.packed_width()),
        group_size_(MultiplyDims(depth_.depth(), width_)),
        part_size_(MultiplyDims(group_size_, shape.groups)),
        parts_(CountParts(element_, shape.output_pixels(), part_size_)),
        // The last panel may be a vector wider than the others.
        panel_groups_(CeilDiv(
            panels_.count(),
            (simd::kMaxOuterProductWidth - panels_.tiles().lanes) / panels_.usual_width())) {}

  size_t scratch_bytes() const { return parts_ * part_size_ * SizeOf(element_); }

  void operator()(const KernelContext& c, const void* image, const void* gradient, void* filter,
                  void* sums) const {
    const size_t units = parts_ * shape_.groups * depth_.count() * panel_groups_;
    const double nanoseconds =
        simd::ProductNanoseconds(panels_.tiles(), shape_.output_pixels(), depth_.depth(), width_) *
        shape_.groups;
    c.ParallelFor(units, nanoseconds / units, [&](int64_t begin, int64_t end) {
      for (int64_t unit = begin; unit < end; ++unit) {
        SumUnit(unit, image, gradient, sums);
      }
    });
    c.ParallelFor(depth_.depth(), 0.1 * parts_ * shape_.groups * width_,
                  [&](size_t begin, size_t end) {
                    for (size_t group = 0; group < shape_.groups; ++group) {
                      void* rows = Advance(element_, sums, group * group_size_);
                      void* to = Advance(element_, filter, group * panels_.columns());
                      AddParts(element_, Advance(element_, rows, begin * width_),
                               (end - begin) * width_, parts_, part_size_);
                      for (size_t k = begin; k < end; ++k) {
                        simd::UnpackRow(panels_, Advance(element_, rows, k * width_),
                                        Advance(element_, to, k * shape_.output_channels));
                      }
                    }
                  });
  }

 private:
  void SumUnit(size_t unit, const void* image, const void* gradient, void* sums) const {
    const auto take = [&](size_t count) { return std::exchange(unit, unit / count) % count; };
    const IndexRange panels =
        IndexRange{0, panels_.count()}.Part(take(panel_groups_), panel_groups_);
    const simd::DepthBlock block = depth_[take(depth_.count())];
    const size_t group = take(shape_.groups);
    const size_t part = unit;
    simd::SumOuterProducts(
        simd::WindowRows(panels_.tiles(), shape_, image, group), block,
        {Advance(element_, gradient, group * panels_.columns()), shape_.output_channels}, panels_,
        {IndexRange{0, shape_.output_pixels()}.Part(part, parts_), panels},
        Advance(element_, sums, part * part_size_ + group * group_size_));
  }

  Element element_;
  simd::ConvolutionShape shape_;
  simd::DepthBlocks depth_;
  simd::Panels panels_;
  size_t width_;
  size_t group_size_;
  size_t part_size_;
  size_t parts_;
  size_t panel_groups_;
};

// For channels that do not mix.
FilterGradient ByChannels(Element element, const simd::ConvolutionShape& shape) {
  const size_t channels = shape.input_channels, size = shape.taps() * channels;
  const size_t lines = shape.output_pixels() / shape.width.output;
  const size_t parts = std::min(lines, CountParts(element, shape.output_pixels(), size));
  const auto run = [=](const KernelContext& c, const void* image, const void* gradient,
                       void* filter, void* sums) {
    c.ParallelFor(parts, 0.1 * shape.output_pixels() * size / parts, [&](size_t part, size_t end) {
      for (; part < end; ++part) {
        void* const own = Advance(element, sums, part * size);
        WatchedFill(static_cast<char*>(own), size * SizeOf(element));
        const IndexRange range = IndexRange{0, lines}.Part(part, parts);
        for (size_t line = range.begin; line < range.end; ++line) {
          for (size_t tap = 0; tap < shape.taps(); ++tap) {
            const TapRun taps = RunOfTap(shape, line, tap);
            simd::AddProducts(element,
                              {Advance(element, image, taps.input_pixel * channels),
                               shape.width.stride * channels},
                              {Advance(element, gradient, taps.output_pixel * channels), channels},
                              {Advance(element, own, tap * channels), 0}, taps.count, channels);
            NoteWork(kTapNanoseconds + 0.1 * taps.count * channels);
          }
        }
      }
    });
    AddParts(element, sums, size, parts, size);
    WatchedCopy(static_cast<const char*>(sums), size * SizeOf(element), static_cast<char*>(filter));
  };
  return {run, parts * size * SizeOf(element)};
}

}  // namespace

FilterGradient FilterGradient::For(DataType type, const simd::ConvolutionShape& shape) {
  const simd::TileFamily& tiles = *TilesFor(type);
  if (auto direct = DirectFilterGradient(tiles.operand, shape)) return *std::move(direct);
  if (IsChannelwise(shape)) return ByChannels(tiles.operand, shape);
  const WindowsTimesGradient product(tiles, shape);
  return {product, product.scratch_bytes()};
}

}  // namespace runnel::internal
