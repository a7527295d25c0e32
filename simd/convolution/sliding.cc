#include "runnel/simd/convolution/sliding.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace runnel::internal::simd {
namespace {

// With more, the weights leave the L1 cache, and the GEMM's tiles are as quick.
constexpr size_t kMaxTerms = 1024;
constexpr size_t kMaxOutputs = 64;
constexpr size_t kMaxReach = 32;
// The copied lines should stay in the L1 cache too.
constexpr size_t kCopyBytes = 20 << 10;
constexpr size_t kFewestTiles = 4;
constexpr size_t kLineFloats = 16;

size_t Span(const ConvolutionAxis& axis, size_t outputs) {
  return (outputs - 1) * axis.stride + (axis.filter - 1) * axis.dilation + 1;
}

}  // namespace

// The copies of the lines under the filter, for one strip. Each serves as long as it stays there.
class SlidingConvolution::Lines {
 public:
  Lines(const SlidingConvolution& plan, const float* image, IndexRange pixels, float* copies)
      : plan_(plan), image_(image), copies_(copies) {
    const ConvolutionAxis& width = plan.shape_.width;
    const size_t count = Span(width, pixels.size()), first = pixels.begin * width.stride;
    before_ = std::min(count, width.padding - std::min(width.padding, first));
    x_ = first + before_ - width.padding;
    inside_ =
        before_ == count ? 0 : std::min(count - before_, width.input - std::min(width.input, x_));
    after_ = count - before_ - inside_;
    std::fill_n(held_, plan.reach_, kNone);
  }

  // The line under row `tap` of the filter, for line `y` of output image `n`.
  const float* Get(size_t n, size_t y, size_t tap) {
    const ConvolutionShape& shape = plan_.shape_;
    const size_t source = shape.height.Position(y, tap);
    const size_t slot = (source + shape.height.padding) % plan_.reach_;
    const size_t wanted = source < shape.height.input ? n * shape.height.input + source : kPadding;
    float* const copy = copies_ + slot * plan_.line_floats();
    if (std::exchange(held_[slot], wanted) == wanted) return copy;
    const size_t channels = shape.input_channels;
    for (size_t group = 0; group < plan_.groups_; ++group) {
      float* const to = copy + group * plan_.copied_pixels_ * kSlidingPixel;
      if (wanted == kPadding || inside_ == 0) {
        std::fill_n(to, (before_ + inside_ + after_) * kSlidingPixel, 0.f);
        continue;
      }
      const size_t channel = group * kSlidingPixel;
      std::fill_n(to, before_ * kSlidingPixel, 0.f);
      plan_.tiles_.copy(image_ + (wanted * shape.width.input + x_) * channels + channel, channels,
                        std::min(kSlidingPixel, channels - channel), inside_,
                        to + before_ * kSlidingPixel);
      std::fill_n(to + (before_ + inside_) * kSlidingPixel, after_ * kSlidingPixel, 0.f);
    }
    return copy;
  }

 private:
  static constexpr size_t kNone = SIZE_MAX, kPadding = SIZE_MAX - 1;

  const SlidingConvolution& plan_;
  const float* image_;
  float* copies_;
  size_t before_, inside_, after_;  // Pixels of padding, of the image from `x_` on, and of padding.
  size_t x_;
  size_t held_[kMaxReach];
};

std::optional<SlidingConvolution> SlidingConvolution::For(const ConvolutionShape& shape) {
  const auto& [batch, planes, height, width, inputs, outputs, groups] = shape;
  if (groups != 1 || planes.input * planes.output * planes.filter != 1 || inputs == 0 ||
      outputs > kMaxOutputs || shape.taps() == 0 || shape.taps() * inputs > kMaxTerms ||
      std::max({height.dilation, width.dilation, Span(height, 1), Span(width, 1)}) > kMaxReach) {
    return std::nullopt;
  }
  // Taps with gaps between them share no input.
  const SlidingTiles tiles =
      SlidingTiles::For(width.dilation == 1 ? width.filter : 1, width.stride, outputs);
  if (tiles.slide == nullptr || width.output < tiles.pixels) return std::nullopt;
  return SlidingConvolution(shape, tiles);
}

SlidingConvolution::SlidingConvolution(const ConvolutionShape& shape, const SlidingTiles& tiles)
    : shape_(shape),
      tiles_(tiles),
      vectors_(CeilDiv(shape.output_channels, outputs_per_vector())),
      steps_(shape.taps() / tiles.taps * CeilDiv(shape.input_channels, tiles.interleave)),
      groups_(CeilDiv(shape.input_channels, kSlidingPixel)),
      reach_(Span(shape.height, 1)) {
  const size_t tile_bytes = shape.height.filter * groups_ * tiles.pixels * shape.width.stride *
                            kSlidingPixel * sizeof(float);
  const size_t count = CeilDiv(shape.width.output, tiles.pixels);
  // With several tiles in each, even the ragged last strip holds a whole one.
  strips_ = CeilDiv(count, std::max(kFewestTiles, kCopyBytes / tile_bytes));
  strip_pixels_ = CeilDiv(count, strips_) * tiles.pixels;
  // An odd number of cache lines, so that the groups do not compete for one set.
  constexpr size_t kLinePixels = kLineFloats / kSlidingPixel;
  copied_pixels_ = (CeilDiv(Span(shape.width, strip_pixels_), kLinePixels) | 1) * kLinePixels;
}

// As measured on Zen 5.
double SlidingConvolution::cost() const {
  const ConvolutionAxis &height = shape_.height, &width = shape_.width;
  const double tiled = 1.0 * CeilDiv(width.output, tiles_.pixels) * tiles_.pixels / width.output;
  const double each_vector = steps_ * (tiles_.taps == 1 ? 1.4 : 1.1 * tiles_.taps) + 4;
  const double copies = 1.0 * groups_ * width.stride * std::min(height.stride, height.filter);
  const bool is_staged = shape_.output_channels % outputs_per_vector() != 0;
  return vectors_ * (tiled * each_vector + (is_staged ? 6 : 0)) + 3 * copies;
}

size_t SlidingConvolution::scratch_bytes() const {
  return (reach_ * line_floats() + staging_floats()) * sizeof(float) + steps_ * sizeof(float*);
}

template <typename Visit>
void SlidingConvolution::ForEachStep(Visit visit) const {
  size_t step = 0;
  for (size_t row = 0; row < shape_.height.filter; ++row) {
    for (size_t channel = 0; channel < shape_.input_channels; channel += tiles_.interleave) {
      for (size_t tap = 0; tap < shape_.width.filter; tap += tiles_.taps)
        visit(step++, row, tap, channel);
    }
  }
}

void SlidingConvolution::Pack(const float* filter, const float* scale, float* packed) const {
  const size_t inputs = shape_.input_channels, outputs = shape_.output_channels;
  for (size_t vector = 0; vector < vectors_; ++vector) {
    ForEachStep([&](size_t, size_t row, size_t first_tap, size_t first_channel) {
      for (size_t tap = first_tap; tap < first_tap + tiles_.taps; ++tap) {
        for (size_t lane = 0; lane < tiles_.lanes; ++lane) {
          const size_t input = first_channel + lane % tiles_.interleave;
          const size_t output = vector * outputs_per_vector() + lane / tiles_.interleave;
          const size_t at = ((row * shape_.width.filter + tap) * inputs + input) * outputs + output;
          *packed++ =
              input >= inputs || output >= outputs ? 0 : filter[at] * (scale ? scale[output] : 1);
        }
      }
    });
  }
}

void SlidingConvolution::Convolve(const float* image, const float* packed, IndexRange lines,
                                  IndexRange strips, const LayerOutput& output,
                                  void* scratch) const {
  const size_t outputs = shape_.output_channels, padded = vectors_ * outputs_per_vector();
  const size_t width = shape_.width.output, height = shape_.height.output;
  auto* const copies = static_cast<float*>(scratch);
  float* const staging = copies + reach_ * line_floats();
  auto** const inputs = reinterpret_cast<const float**>(staging + staging_floats());
  float bias[kMaxOutputs] = {};
  for (size_t i = 0; output.bias != nullptr && i < outputs; ++i)
    bias[i * tiles_.interleave] = static_cast<const float*>(output.bias)[i];
  const bool is_staged = outputs != padded || output.residual != nullptr;
  const Activation clamp = is_staged ? Activation() : output.activation;

  for (size_t strip = strips.begin; strip < strips.end; ++strip) {
    const IndexRange pixels = IndexRange{0, width}.Part(strip, strips_, tiles_.pixels);
    Lines copied(*this, image, pixels, copies);
    for (size_t line = lines.begin; line < lines.end; ++line) {
      const float* copy = nullptr;
      ForEachStep([&](size_t step, size_t row, size_t tap, size_t channel) {
        if (tap == 0 && channel == 0) copy = copied.Get(line / height, line % height, row);
        const size_t pixel = channel / kSlidingPixel * copied_pixels_ + tap * shape_.width.dilation;
        inputs[step] = copy + pixel * kSlidingPixel + channel % kSlidingPixel;
      });
      LayerOutput part = output.From(line * width + pixels.begin, 0);
      float* const results = is_staged ? staging : static_cast<float*>(part.data);
      for (size_t v = 0; v < vectors_; ++v) {
        tiles_.slide({inputs, steps_, packed + v * (packed_floats() / vectors_),
                      bias + v * tiles_.lanes, clamp.min, clamp.max, pixels.size(),
                      results + v * tiles_.lanes, padded});
      }
      part.bias = nullptr;
      if (is_staged) part.Finish(staging, padded, nullptr, pixels.size(), outputs);
      if (!is_staged) part.ActivateUnlessClamp(pixels.size(), outputs);
    }
  }
}

}  // namespace runnel::internal::simd
