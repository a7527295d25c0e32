#include "runnel/simd/convolution/depthwise.h"

#include <algorithm>

#include "runnel/simd/cpu/thread_memory.h"

namespace runnel::internal::simd {
namespace {

// Output pixels whose inputs are looked up together.
constexpr size_t kSegmentPixels = 8 * Segment::kBlockPositions;
// Output lines whose windows overlap share their table.
constexpr size_t kBandLines = 8;
// Each thread keeps a table of up to a few kilobytes a tap.
constexpr size_t kMaxTaps = 128 * 128;
// A run can be interrupted only between lines.
constexpr double kLongestLineNanoseconds = 2e8;

class Depthwise final : public DirectConvolution {
 public:
  Depthwise(Element element, const ConvolutionShape& shape, OutputSteps steps)
      : DirectConvolution(element),
        shape_(shape),
        steps_(steps),
        kernel_(SegmentKernel::For(element, shape.width, shape.output_channels)),
        rows_per_line_(shape.width.filter / kernel_.taps),
        band_lines_(shape.height.dilation == 1 && shape.height.stride < shape.height.filter
                        ? kBandLines
                        : 1) {
    units_ = shape.batch * shape.height.output;
    packed_size_ = shape.taps() * shape.output_channels;
    // Each load of bfloat16 needs a shuffle too, and a stride takes more loads.
    const double loads =
        element == Element::kBfloat16 ? 0.5 + std::min<size_t>(shape.width.stride, 2) : 1;
    unit_nanoseconds_ = 30 + loads * MultiplyAddNanoseconds() * packed_size_ * shape.width.output;
    scratch_bytes_ = TableLines(band_lines_) * rows_per_line_ * kernel_.RowLength(kSegmentPixels) *
                     sizeof(void*);
  }

  void Pack(const void* filter, const void* scale, void* packed) const override {
    const size_t channels = shape_.output_channels;
    LayerOutput{weight_element(), packed, channels}.Finish(filter, channels, scale, shape_.taps(),
                                                           channels);
  }

  void Unpack(const void* packed, void* filter) const override { Pack(packed, nullptr, filter); }

 private:
  void Run(const void* image, IndexRange lines, const Job& job, void* scratch) const override {
    const ConvolutionAxis &height = shape_.height, &width = shape_.width;
    const size_t channels = shape_.output_channels, rows = height.filter * rows_per_line_;
    const size_t segments = CeilDiv(width.output, SegmentPixels());
    auto** const table = static_cast<const void**>(scratch);
    const void* const padding = ThreadZeros(CeilDiv(channels * SizeOf(element_), sizeof(float)));

    for (size_t line = lines.begin; line < lines.end;) {
      const size_t n = line / height.output, top = line % height.output;
      const size_t count = std::min({band_lines_, height.output - top, lines.end - line});
      for (size_t s = 0; s < segments; ++s) {
        const IndexRange pixels =
            IndexRange{0, width.output}.Part(s, segments, Segment::kBlockPositions);
        const size_t row_length = kernel_.RowLength(pixels.size());
        const size_t line_entries = rows_per_line_ * row_length;
        for (size_t i = 0; i < TableLines(count); ++i) {
          FillRows(image, n, height.Position(top, i), pixels.begin, row_length, padding,
                   table + i * line_entries);
        }
        for (size_t i = 0; i < count; ++i) {
          job.Do(kernel_,
                 {table + i * height.stride * line_entries, rows, row_length, pixels.size(),
                  channels, channels, channels},
                 n * steps_.image + (top + i) * steps_.line + pixels.begin * steps_.pixel,
                 steps_.pixel);
        }
      }
      line += count;
    }
  }

  // A band goes down one segment at a time. If the lines under the filter stay in the L1 cache
  // meanwhile, each is fetched once and not once for each row of taps.
  size_t SegmentPixels() const {
    constexpr size_t kCachedBytes = 32 << 10;
    const size_t block_bytes = (shape_.height.filter * shape_.width.stride + 1) *
                               Segment::kBlockPositions * shape_.output_channels * SizeOf(element_);
    return std::clamp(kCachedBytes / block_bytes * Segment::kBlockPositions,
                      Segment::kBlockPositions, kSegmentPixels);
  }

  size_t TableLines(size_t output_lines) const {
    return (output_lines - 1) * shape_.height.stride + shape_.height.filter;
  }

  // Writes the table's rows for line `y` of image `n`, which may be padding.
  void FillRows(const void* image, size_t n, size_t y, size_t first_pixel, size_t row_length,
                const void* padding, const void** entry) const {
    const ConvolutionAxis width = shape_.width;
    const size_t pixel_bytes = shape_.output_channels * SizeOf(element_);
    const size_t readable = y < shape_.height.input ? width.input : 0;
    const size_t line = (n * shape_.height.input + y) * width.input;
    const size_t step = kernel_.stride == 1 ? width.stride : 1;
    for (size_t tap = 0; tap < width.filter; tap += kernel_.taps) {
      size_t x = width.Position(first_pixel, tap);
      for (const void** const end = entry + row_length; entry < end; x += step) {
        *entry++ =
            x < readable ? static_cast<const char*>(image) + (line + x) * pixel_bytes : padding;
      }
    }
  }

  ConvolutionShape shape_;
  OutputSteps steps_;
  SegmentKernel kernel_;
  size_t rows_per_line_;  // Of the table, for each line of the image.
  size_t band_lines_;
};

}  // namespace

std::unique_ptr<const DirectConvolution> MakeDepthwise(Element element,
                                                       const ConvolutionShape& shape,
                                                       std::optional<OutputSteps> steps) {
  if (shape.taps() > kMaxTaps) return nullptr;
  const size_t line = shape.width.output * shape.output_channels;
  auto plan = std::make_unique<Depthwise>(
      element, shape,
      steps.value_or(OutputSteps{shape.output_channels, line, shape.height.output * line}));
  if (plan->unit_nanoseconds() > kLongestLineNanoseconds) return nullptr;
  return plan;
}

}  // namespace runnel::internal::simd
