#include "runnel/simd/convolution/thin.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "runnel/simd/movement/row_shuffle.h"

namespace runnel::internal::simd {
namespace {

constexpr size_t kBlock = Segment::kBlockPositions;
constexpr size_t kCacheLine = 64;
// The spread lines of a unit should stay in the L1 cache, but a strip should not be so narrow that
// its ragged end and its margin cost much.
constexpr size_t kUnitBytes = 24 << 10;
constexpr size_t kNarrowestStripBytes = 8 * kCacheLine;
// These bound the time of a unit, and each thread's memory.
constexpr size_t kMaxTerms = 4096;
constexpr size_t kMaxReach = 4096;
constexpr size_t kMaxScratchBytes = 4 << 20;

constexpr size_t RoundUp(size_t count, size_t unit) { return CeilDiv(count, unit) * unit; }

// The inputs under so many outputs.
size_t Span(const ConvolutionAxis& axis, size_t outputs) {
  return (outputs - 1) * axis.stride + (axis.filter - 1) * axis.dilation + 1;
}

// Whether the image's lines already have the form of the output's.
bool IsOnlyPadded(const ConvolutionShape& shape) {
  return shape.width.stride == 1 && shape.group_inputs() == 1 && shape.group_outputs() == 1;
}

class Thin final : public DirectConvolution {
 public:
  Thin(Element element, const ConvolutionShape& shape);

  // False if there is no plan.
  bool PlanSpreading();

  void Pack(const void* filter, const void* scale, void* packed) const override {
    ForFloating(element_, [&]<typename T>() {
      ForEachWeight([&](size_t from, size_t to, size_t channel) {
        const T weight = static_cast<const T*>(filter)[from];
        static_cast<T*>(packed)[to] =
            scale ? weight * static_cast<const T*>(scale)[channel] : weight;
      });
    });
  }

  void Unpack(const void* packed, void* filter) const override {
    ForFloating(element_, [&]<typename T>() {
      std::fill_n(static_cast<T*>(filter), terms_ * channels_, T{0});
      ForEachWeight([&](size_t to, size_t from, size_t) {
        static_cast<T*>(filter)[to] += static_cast<const T*>(packed)[from];
      });
    });
  }

 private:
  struct Unit {
    size_t plane;  // Of the whole batch.
    IndexRange lines;
    IndexRange pixels;
  };

  // Calls visit(place in the filter, place in the packed filter, output channel). The packed filter
  // is [planes, width, input channels, height, pitch].
  template <typename Visit>
  void ForEachWeight(Visit visit) const {
    const size_t height = shape_.height.filter, columns = shape_.width.filter * inputs_;
    for (size_t term = 0; term < terms_; ++term) {
      const size_t z = term / height / columns, column = term / height % columns;
      const size_t first = ((z * height + term % height) * columns + column) * channels_;
      for (size_t i = 0, channel = 0; i < pitch_; ++i) {
        visit(first + channel, term * pitch_ + i, channel);
        channel = channel + 1 == channels_ ? 0 : channel + 1;
      }
    }
  }

  void Run(const void* image, IndexRange units, const Job& job, void* scratch) const override;
  Unit UnitAt(size_t index) const;
  void SpreadLines(const void* image, const Unit& unit, char* spread, char* padded) const;
  void CopyPadded(const char* line, size_t first, size_t count, char* to) const;
  void RunSegment(const Job& job, const char* corner, const ConvolutionAxis& along,
                  size_t input_step, size_t positions, size_t pixels, size_t first, size_t step,
                  const void** table) const;

  // The spread lines are [plane tap, input channel, remainder, line].
  size_t SourceOffset(size_t tap_z, size_t input, size_t remainder) const {
    return ((tap_z * inputs_ + input) * remainders_ + remainder) * source_lines_ * line_bytes_;
  }

  ConvolutionShape shape_;
  size_t channels_;
  size_t inputs_;  // Of a group.
  size_t terms_;   // Of a sum.
  size_t lanes_;
  size_t pitch_;
  size_t remainders_;  // Of the stride, on which taps fall.
  size_t margin_;      // The pixels of a spread line beyond those of its strip.
  bool is_low_;        // Whether there are too few lines for a block.
  size_t band_lines_;
  size_t bands_;
  size_t source_lines_;
  size_t strip_unit_;
  size_t strips_;
  size_t line_pixels_;
  size_t line_bytes_;
  size_t spread_bytes_;
  size_t padded_pixels_;
  size_t padded_bytes_;
  std::optional<RowShuffle> shuffle_;  // None if lines are only padded.
};

Thin::Thin(Element element, const ConvolutionShape& shape)
    : DirectConvolution(element),
      shape_(shape),
      channels_(shape.output_channels),
      inputs_(shape.group_inputs()),
      terms_(shape.taps() * inputs_),
      lanes_(SegmentKernel::Lanes(element)),
      pitch_(RoundUp(channels_ - 1 + lanes_, lanes_)),
      remainders_(std::min(shape.width.stride, Span(shape.width, 1))),
      margin_((Span(shape.width, 1) - 1) / shape.width.stride),
      is_low_(shape.height.output < kBlock) {
  const ConvolutionAxis &height = shape.height, &width = shape.width;
  // Neighbouring bands spread some lines twice, which higher bands make up for.
  const size_t shared_lines = (Span(height, 1) - 1) / height.stride;
  band_lines_ = kBlock * std::clamp<size_t>(CeilDiv(3 * shared_lines, kBlock), 2, 8);
  bands_ = std::max<size_t>(1, height.output / band_lines_);
  const size_t highest = height.output - (bands_ - 1) * band_lines_;  // The last takes the rest.
  source_lines_ = Span(height, highest);

  const size_t sources = shape.planes.filter * inputs_ * remainders_;
  const size_t pixel_bytes = channels_ * SizeOf(element);
  const size_t usual_lines = sources * Span(height, std::min(band_lines_, height.output));
  // In a low image, a block is made of pieces of one line.
  strip_unit_ = is_low_ ? kBlock * lanes_ : 1;
  const size_t strip_bytes = std::max(kNarrowestStripBytes, kUnitBytes / usual_lines);
  const size_t widest = RoundUp(std::max(margin_, strip_bytes / pixel_bytes), strip_unit_);
  strips_ = CeilDiv(width.output, widest);
  const size_t strip_pixels = IndexRange{0, width.output}.Part(0, strips_, strip_unit_).size();
  line_pixels_ = strip_pixels + margin_;
  // An odd number of cache lines, so that the lines of a block do not compete for one set.
  line_bytes_ = (CeilDiv(line_pixels_ * pixel_bytes, kCacheLine) | 1) * kCacheLine;
  spread_bytes_ = sources * source_lines_ * line_bytes_;
  // The shuffle starts up to one stride into the padded line, which must not be too short for it.
  padded_pixels_ =
      std::max((line_pixels_ + 1) * width.stride, width.stride + RowShuffle::kShortestRow);
  padded_bytes_ = RoundUp(padded_pixels_ * shape.input_channels * SizeOf(element), kCacheLine);

  units_ = shape.batch * shape.planes.output * bands_ * strips_;
  const double results = 1.0 * height.output / bands_ * strip_pixels * channels_;
  unit_nanoseconds_ = 100 + MultiplyAddNanoseconds() * terms_ * results +
                      usual_lines * line_bytes_ / Core().bytes_per_nanosecond;
  const size_t table_entries = terms_ * (std::max(highest, kBlock) + 1);
  scratch_bytes_ = spread_bytes_ + padded_bytes_ + table_entries * sizeof(void*);
  packed_size_ = terms_ * pitch_;
  packing_ = height.filter == 1 ? Packing::kByRows : Packing::kByColumns;
}

bool Thin::PlanSpreading() {
  if (scratch_bytes_ > kMaxScratchBytes) return false;
  if (IsOnlyPadded(shape_)) return true;
  // A double is moved as two floats.
  const size_t words = SizeOf(element_) / sizeof(float);
  const size_t step = shape_.width.stride * shape_.input_channels;
  std::vector<Tap> taps;
  taps.reserve(line_pixels_ * channels_ * words);
  for (size_t x = 0; x < line_pixels_; ++x) {
    for (size_t channel = 0; channel < channels_; ++channel) {
      const size_t first = (x * step + channel / shape_.group_outputs() * inputs_) * words;
      for (size_t i = 0; i < words; ++i) taps.push_back({static_cast<int32_t>(first + i), 0});
    }
  }
  shuffle_ = RowShuffle::Plan(taps, 1, (padded_pixels_ * shape_.input_channels - step) * words);
  return shuffle_.has_value();
}

Thin::Unit Thin::UnitAt(size_t index) const {
  const size_t band = index / strips_ % bands_;
  return {
      index / strips_ / bands_,
      {band * band_lines_, band + 1 == bands_ ? shape_.height.output : (band + 1) * band_lines_},
      IndexRange{0, shape_.width.output}.Part(index % strips_, strips_, strip_unit_)};
}

void Thin::Run(const void* image, IndexRange units, const Job& given, void* scratch) const {
  const size_t bytes = SizeOf(element_);
  Job job = given;
  alignas(kCacheLine) char bias[2 * (kMaxThinChannels + 1) * sizeof(double)];
  if (given.output.bias != nullptr) {
    for (size_t i = 0; i < pitch_; i += channels_) {
      std::memcpy(bias + i * bytes, given.output.bias, std::min(channels_, pitch_ - i) * bytes);
    }
    job.output.bias = bias;
  }
  char* const spread = static_cast<char*>(scratch);
  auto** const table = reinterpret_cast<const void**>(spread + spread_bytes_ + padded_bytes_);
  const ConvolutionAxis& height = shape_.height;
  const size_t line_size = shape_.width.output * channels_;

  for (size_t index = units.begin; index < units.end; ++index) {
    const Unit unit = UnitAt(index);
    SpreadLines(image, unit, spread, spread + spread_bytes_);
    const size_t first =
        (unit.plane * height.output + unit.lines.begin) * line_size + unit.pixels.begin * channels_;
    const size_t piece = unit.pixels.size() / kBlock,
                 done = is_low_ && piece * channels_ >= lanes_ ? kBlock * piece : 0;
    const size_t piece_size = piece * channels_;
    for (size_t y = 0; done > 0 && y < unit.lines.size(); ++y) {
      RunSegment(job, spread + y * height.stride * line_bytes_, {}, piece_size * bytes, kBlock,
                 piece, first + y * line_size, piece_size, table);
    }
    if (done == unit.pixels.size()) continue;
    RunSegment(job, spread + done * channels_ * bytes, height, height.stride * line_bytes_,
               unit.lines.size(), unit.pixels.size() - done, first + done * channels_, line_size,
               table);
  }
}

void Thin::SpreadLines(const void* image, const Unit& unit, char* spread, char* padded) const {
  const auto& [batch, planes, height, width, input_channels, output_channels, groups] = shape_;
  const size_t bytes = SizeOf(element_), pixel_bytes = input_channels * bytes;
  const size_t first_x = width.Position(unit.pixels.begin, 0);
  const size_t first_y = height.Position(unit.lines.begin, 0);
  const bool is_inside = first_x < width.input && padded_pixels_ <= width.input - first_x;
  for (size_t tap_z = 0; tap_z < planes.filter; ++tap_z) {
    const size_t z = planes.Position(unit.plane % planes.output, tap_z);
    const size_t first_line = (unit.plane / planes.output * planes.input + z) * height.input;
    for (size_t i = 0, count = Span(height, unit.lines.size()); i < count; ++i) {
      const size_t y = first_y + i;
      const char* line = nullptr;
      if (z < planes.input && y < height.input) {
        line = static_cast<const char*>(image) + (first_line + y) * width.input * pixel_bytes;
      }
      char* const to = spread + i * line_bytes_;
      if (!shuffle_) {
        CopyPadded(line, first_x, line_pixels_, to + SourceOffset(tap_z, 0, 0));
        continue;
      }
      const char* from = line != nullptr && is_inside ? line + first_x * pixel_bytes : padded;
      if (from == padded) CopyPadded(line, first_x, padded_pixels_, padded);
      for (size_t input = 0; input < inputs_; ++input) {
        for (size_t r = 0; r < remainders_; ++r) {
          shuffle_->Pick(reinterpret_cast<const float*>(from + r * pixel_bytes + input * bytes),
                         reinterpret_cast<float*>(to + SourceOffset(tap_z, input, r)));
        }
      }
    }
  }
}

// Copies `count` pixels of a line of the image, which is all padding if it is null. `first` wraps
// round if it is negative.
void Thin::CopyPadded(const char* line, size_t first, size_t count, char* to) const {
  const size_t width = line == nullptr ? 0 : shape_.width.input;
  const size_t pixel_bytes = shape_.input_channels * SizeOf(element_);
  const size_t before = static_cast<ptrdiff_t>(first) < 0 ? std::min(count, -first) : 0;
  const size_t inside = std::min(count - before, width - std::min(width, first + before));
  const size_t after = count - before - inside;
  if (before > 0) std::memset(to, 0, before * pixel_bytes);
  to += before * pixel_bytes;
  if (inside > 0) std::memcpy(to, line + (first + before) * pixel_bytes, inside * pixel_bytes);
  if (after > 0) std::memset(to + inside * pixel_bytes, 0, after * pixel_bytes);
}

// Does `positions` runs of `pixels`. Their inputs begin at `corner` and lie `input_step` bytes
// apart. If they go down the image, `along` is the height, whose taps can then share their loads.
void Thin::RunSegment(const Job& job, const char* corner, const ConvolutionAxis& along,
                      size_t input_step, size_t positions, size_t pixels, size_t first, size_t step,
                      const void** table) const {
  const ConvolutionAxis &height = shape_.height, &width = shape_.width;
  const size_t length = pixels * channels_;
  const SegmentKernel kernel = SegmentKernel::For(element_, along, length);
  const size_t row_length = kernel.RowLength(positions), entry_step = input_step / kernel.stride;
  const void** entry = table;
  for (size_t tap_z = 0; tap_z < shape_.planes.filter; ++tap_z) {
    for (size_t tap_x = 0; tap_x < width.filter; ++tap_x) {
      const size_t x = tap_x * width.dilation;
      const size_t shift = x / width.stride * channels_ * SizeOf(element_);
      for (size_t input = 0; input < inputs_; ++input) {
        const char* const top = corner + SourceOffset(tap_z, input, x % width.stride) + shift;
        for (size_t tap_y = 0; tap_y < height.filter; tap_y += kernel.taps) {
          const char* const run = top + tap_y * height.dilation * line_bytes_;
          for (size_t i = 0; i < row_length; ++i) *entry++ = run + i * entry_step;
        }
      }
    }
  }
  job.Do(kernel, {table, terms_ / kernel.taps, row_length, positions, length, channels_, pitch_},
         first, step);
}

// An image one pixel wide has the memory of one that is one pixel high, whose line is long.
ConvolutionShape LaidFlat(ConvolutionShape shape) {
  const ConvolutionAxis& width = shape.width;
  if (width.input == 1 && width.output == 1 && width.filter == 1 && width.padding == 0) {
    shape.width = std::exchange(shape.height, {});
  }
  return shape;
}

}  // namespace

bool IsThin(Element element, const ConvolutionShape& given) {
  // With more, dot products along the window fill their vectors, and need no spreading.
  constexpr size_t kMaxMixedChannels = 8;
  const ConvolutionShape shape = LaidFlat(given);
  const ConvolutionAxis &height = shape.height, &width = shape.width;
  const size_t lanes = SegmentKernel::Lanes(element), channels = shape.output_channels;
  const size_t inputs = shape.group_inputs();
  if (channels >= lanes || inputs == 0 || inputs > kMaxMixedChannels) return false;
  if (width.output * channels < lanes) return false;

  // The times of one output pixel, in multiply-adds of a vector, as measured on Zen 5. The steps of
  // a shuffle load and store across cache lines, and each line has a fixed cost.
  constexpr double kShuffleStep = 13, kCopyStep = 3, kLine = 40, kProductPixel = 8,
                   kNarrowTap = 1.75;
  const double terms = 1.0 * shape.taps() * inputs, vectors = 1.0 * channels / lanes;
  const double read = 0.5 * width.stride * shape.input_channels / lanes;
  const double spreading =
      IsOnlyPadded(shape) ? kCopyStep * vectors : kShuffleStep * std::clamp(read, vectors, 1.0);
  const size_t band = std::min(2 * kBlock, height.output);
  const double lines = 1.0 * shape.planes.filter * inputs * std::min(width.stride, Span(width, 1)) *
                       Span(height, band) / band;
  const double own = terms * vectors + lines * (spreading + kLine / width.output);
  // A depthwise layer would go four channels at a time, or one. A product takes a vector a term.
  if (shape.groups == 1 || inputs > 1) return own < terms + kProductPixel;
  return own < kNarrowTap * terms * (channels < 4 ? channels : CeilDiv(channels, 4));
}

std::unique_ptr<const DirectConvolution> MakeThin(Element element, const ConvolutionShape& given) {
  const ConvolutionShape shape = LaidFlat(given);
  if (shape.taps() * shape.group_inputs() > kMaxTerms) return nullptr;
  for (const ConvolutionAxis& axis : {shape.height, shape.width}) {
    if (axis.stride > kMaxReach || axis.dilation > kMaxReach || Span(axis, 1) > kMaxReach) {
      return nullptr;
    }
  }
  auto plan = std::make_unique<Thin>(element, shape);
  if (!plan->PlanSpreading()) return nullptr;
  return plan;
}

}  // namespace runnel::internal::simd
