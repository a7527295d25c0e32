#include "runnel/simd/convolution/depthwise.h"

#include "runnel/simd/cpu/thread_memory.h"

namespace runnel::internal::simd {
namespace {

// Output pixels whose inputs are looked up together.
constexpr size_t kSegmentPixels = 8 * Segment::kBlockPositions;
// Each thread keeps a table of about 500 bytes a tap.
constexpr size_t kMaxTaps = 128 * 128;
// A run can be interrupted only between lines.
constexpr double kLongestLineNanoseconds = 2e8;

class Depthwise final : public DirectConvolution {
 public:
  Depthwise(Element element, const ConvolutionShape& shape, OutputSteps steps)
      : DirectConvolution(element),
        shape_(shape),
        steps_(steps),
        kernel_(SegmentKernel::For(element, shape.width, shape.output_channels)) {
    units_ = shape.batch * shape.height.output;
    packed_size_ = shape.taps() * shape.output_channels;
    unit_nanoseconds_ = 30 + MultiplyAddNanoseconds() * packed_size_ * shape.width.output;
    scratch_bytes_ =
        shape.taps() / kernel_.taps * kernel_.RowLength(kSegmentPixels) * sizeof(void*);
  }

  void Pack(const void* filter, const void* scale, void* packed) const override {
    const size_t channels = shape_.output_channels;
    LayerOutput{element_, packed, channels}.Finish(filter, channels, scale, shape_.taps(),
                                                   channels);
  }

  void Unpack(const void* packed, void* filter) const override { Pack(packed, nullptr, filter); }

 private:
  void Run(const void* image, IndexRange lines, const Job& job, void* scratch) const override {
    const ConvolutionAxis height = shape_.height, width = shape_.width;
    const size_t channels = shape_.output_channels, pixel_bytes = channels * SizeOf(element_);
    const size_t taps = kernel_.taps, rows = shape_.taps() / taps;
    const size_t step = width.stride / kernel_.stride;
    const size_t segments = CeilDiv(width.output, kSegmentPixels);
    auto** const table = static_cast<const void**>(scratch);
    const void* const padding = ThreadZeros(pixel_bytes / sizeof(float));

    for (size_t line = lines.begin; line < lines.end; ++line) {
      const size_t n = line / height.output, output_y = line % height.output;
      for (size_t s = 0; s < segments; ++s) {
        const IndexRange pixels =
            IndexRange{0, width.output}.Part(s, segments, Segment::kBlockPositions);
        const size_t row_length = kernel_.RowLength(pixels.size());
        const void** entry = table;
        for (size_t tap_y = 0; tap_y < height.filter; ++tap_y) {
          const size_t y = height.Position(output_y, tap_y);
          const size_t readable = y < height.input ? width.input : 0;
          const size_t first_pixel = (n * height.input + y) * width.input;
          for (size_t tap_x = 0; tap_x < width.filter; tap_x += taps) {
            size_t x = width.Position(pixels.begin, tap_x);
            for (size_t i = 0; i < row_length; ++i, x += step) {
              *entry++ = x < readable
                             ? static_cast<const char*>(image) + (first_pixel + x) * pixel_bytes
                             : padding;
            }
          }
        }
        job.Do(kernel_, {table, rows, row_length, pixels.size(), channels, channels, channels},
               n * steps_.image + output_y * steps_.line + pixels.begin * steps_.pixel,
               steps_.pixel);
      }
    }
  }

  ConvolutionShape shape_;
  OutputSteps steps_;
  SegmentKernel kernel_;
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
