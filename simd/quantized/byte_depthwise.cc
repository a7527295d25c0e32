#include "runnel/simd/quantized/byte_depthwise.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runnel/simd/cpu/core_speed.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantized/byte_depthwise.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/quantized/codes-inl.h"

#ifndef RUNNEL_SIMD_DEPTHWISE_LOOPS_
#define RUNNEL_SIMD_DEPTHWISE_LOOPS_
namespace runnel::internal::simd {

// Pixels of `channels` results each, whose words lie `step` apart.
struct DepthwiseRun {
  const int32_t* words;
  size_t step;
  size_t pixels;
  size_t channels;
  uint8_t* output;
};

struct DepthwiseLoops {
  size_t lanes;
  int32_t (*flipped_zero)(const ByteCoding&);
  // Word i gets byte i of each line, as the dot product wants it. A null line is padding.
  void (*interleave)(const ByteCoding&, const uint8_t* const (&lines)[4], size_t count, int32_t*);
  void (*convolve)(const DepthwiseTables&, DepthwiseRun);
};

}  // namespace runnel::internal::simd
#endif

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

template <typename D>
HWY_INLINE void InterleaveBy(D d, const ByteCoding& coding, const uint8_t* const (&lines)[4],
                             size_t count, int32_t* words) {
  constexpr size_t kCount = hn::MaxLanes(D());
  const uint8_t* const any = *std::ranges::find_if(lines, [](auto line) { return line; });
  const uint8_t* from[4];
  hn::Vec<D> kept[4], flips[4];
  RUNNEL_UNROLLED for (size_t k = 0; k < 4; ++k) {
    from[k] = lines[k] ? lines[k] : any;
    kept[k] = hn::Set(d, lines[k] ? 0xff : 0);
    flips[k] = hn::Set(d, static_cast<uint8_t>(lines[k] ? FlipFor(coding) : FlippedZero(coding)));
  }
  for (size_t next = 0; next < count; next += kCount) {
    const size_t i = std::min(next, count - kCount);
    hn::Vec<D> x[4];
    RUNNEL_UNROLLED for (size_t k = 0; k < 4; ++k) {
      x[k] = hn::Xor(hn::And(hn::LoadU(d, from[k] + i), kept[k]), flips[k]);
    }
    hn::StoreInterleaved4(x[0], x[1], x[2], x[3], d, reinterpret_cast<uint8_t*>(words + i));
  }
}

void InterleaveLines(const ByteCoding& coding, const uint8_t* const (&lines)[4], size_t count,
                     int32_t* words) {
  const hn::ScalableTag<uint8_t> d;
  if (count >= hn::Lanes(d)) return InterleaveBy(d, coding, lines, count, words);
  const hn::CappedTag<uint8_t, 16> narrow;
  if (count >= hn::Lanes(narrow)) return InterleaveBy(narrow, coding, lines, count, words);
  auto* to = reinterpret_cast<uint8_t*>(words);
  for (size_t i = 0; i < count; ++i) {
    for (const uint8_t* line : lines)
      *to++ = line ? line[i] ^ FlipFor(coding) : FlippedZero(coding);
  }
}

// Takes as many blocks of kPixels as there are off the run.
template <typename Dot, size_t kPixels>
HWY_INLINE void ConvolveBlocks(const DepthwiseTables& tables, DepthwiseRun& run) {
  if (run.pixels < kPixels) return;
  const WordTag d;
  const Rounder rounder(tables.clamp.min, tables.clamp.max);
  const size_t channels = run.channels, count = std::min(kLanes, channels), step = run.step;
  const size_t terms = tables.offsets.size(), width = tables.width;
  const size_t* const offsets = tables.offsets.data();
  const int32_t *const weights = tables.weights.data(), *const start = tables.start.data();
  const float *const scales = tables.scales.data(), *const biases = tables.biases.data();
  for (; run.pixels >= kPixels; run.pixels -= kPixels) {
    for (size_t next = 0; next < channels; next += kLanes) {
      const size_t c = std::min(next, channels - count);
      Words sums[kPixels];
      RUNNEL_UNROLLED for (Words& sum : sums) sum = hn::LoadU(d, start + c);
      for (size_t term = 0; term < terms; ++term) {
        const auto b = Dot::Weights(hn::LoadU(d, weights + term * width + c));
        const int32_t* const words = run.words + offsets[term] + c;
        RUNNEL_UNROLLED for (size_t p = 0; p < kPixels; ++p) {
          Dot::Add(Dot::Activations(hn::LoadU(d, words + p * step)), b, sums[p]);
        }
      }
      const Floats scale = hn::LoadU(FloatTag(), scales + c);
      const Floats bias = hn::LoadU(FloatTag(), biases + c);
      RUNNEL_UNROLLED for (Words& sum : sums) sum = rounder.Codes(Scaled(sum, scale, bias));
      uint8_t* const to = run.output + c;
      if (count == kLanes) {
        RUNNEL_UNROLLED for (size_t p = 0; p < kPixels; ++p) WriteCodes(sums[p], to + p * channels);
      } else {
        RUNNEL_UNROLLED for (size_t p = 0; p < kPixels; ++p) {
          WriteCodes(sums[p], to + p * channels, count);
        }
      }
    }
    run.words += kPixels * step;
    run.output += kPixels * channels;
  }
}

// Seven sums nearly hide the latency of two pipes, and divide the usual widths of images.
template <typename Dot>
void ConvolveRun(const DepthwiseTables& tables, DepthwiseRun run) {
  if constexpr (kLanes > 1) {
    ConvolveBlocks<Dot, 7>(tables, run);
    ConvolveBlocks<Dot, 5>(tables, run);
    ConvolveBlocks<Dot, 3>(tables, run);
  }
  ConvolveBlocks<Dot, 1>(tables, run);
}

template <typename Dot>
constexpr DepthwiseLoops kLoops = {kLanes, &FlippedZero, &InterleaveLines, &ConvolveRun<Dot>};

const DepthwiseLoops* BestDepthwiseLoops() {
  return ForBestDot([]<typename Dot>() { return &kLoops<Dot>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {
namespace {

HWY_EXPORT(BestDepthwiseLoops);

// The interleaved lines of a span take half of the L1 cache, unless that would make it so short
// that its edges, which its neighbours interleave too, would count.
constexpr size_t kSpanBytes = 24 << 10;
constexpr size_t kShortestSpan = 14;
constexpr double kMaxScratchBytes = 4 << 20;
constexpr size_t kMaxLanes = 16;

size_t Planes(const ConvolutionShape& shape) { return CeilDiv(shape.height.filter, 4); }

// The input positions under so many results.
template <typename Number>
Number Reach(const ConvolutionAxis& axis, Number results) {
  return (results - 1) * axis.stride + static_cast<Number>(axis.filter - 1) * axis.dilation + 1;
}

// A sequence that lies along the height is the same in memory as one line, which has the fixed
// costs of a line only once.
ConvolutionShape LaidFlat(ConvolutionShape shape) {
  const ConvolutionAxis& across = shape.width;
  const bool is_absent =
      across.input == 1 && across.output == 1 && across.filter == 1 && across.padding == 0;
  if (is_absent && shape.height.output >= kShortestSpan / 2)
    shape.width = std::exchange(shape.height, {});
  return shape;
}

}  // namespace

bool ByteDepthwise::Suits(const ConvolutionShape& given) {
  const ConvolutionShape shape = LaidFlat(given);
  const double words = Reach<double>(shape.width, kShortestSpan) * shape.output_channels;
  return shape.group_inputs() == 1 && shape.planes.input == 1 && shape.planes.filter == 1 &&
         4 * words * Planes(shape) <= kMaxScratchBytes;
}

size_t ByteDepthwise::Bytes(const ConvolutionShape& shape) {
  return 4 * (3 * shape.taps() + 3) * (shape.output_channels + kMaxLanes);
}

ByteDepthwise::ByteDepthwise(const ConvolutionShape& given, const int8_t* filter,
                             const Requantization& q, const Activation& clamp)
    : loops_(HWY_DYNAMIC_DISPATCH(BestDepthwiseLoops)()), shape_(LaidFlat(given)) {
  const ConvolutionShape& shape = shape_;
  const ConvolutionAxis& across = shape.width;
  const size_t channels = shape.output_channels, lanes = loops_->lanes;
  together_ = across.stride == 1 ? std::max<size_t>(1, lanes / channels) : 1;
  const size_t fitting = kSpanBytes / (4 * Planes(shape) * channels * across.stride);
  span_ = std::max(kShortestSpan, fitting / (7 * together_) * 7 * together_);
  span_ = std::min(span_, across.output);
  spans_ = CeilDiv(across.output, span_);
  plane_ = CeilDiv(Reach(across, span_) * channels, kMaxLanes) * kMaxLanes;

  const size_t width = std::max(lanes, channels);
  tables_ = {.input = q.a, .clamp = clamp, .width = width};
  tables_.start.resize(width);
  for (size_t i = 0; i < width; ++i) {
    tables_.scales.push_back(q.scales[i % channels]);
    tables_.biases.push_back(q.biases == nullptr ? 0 : q.biases[i % channels]);
  }
  const int32_t zero = loops_->flipped_zero(q.a);
  std::vector<int32_t> rest(4 * width);
  for (size_t plane = 0; plane < Planes(shape); ++plane) {
    for (size_t x = 0; x < across.filter; ++x) {
      for (size_t y = 4 * plane; y < std::min(4 * plane + 4, shape.height.filter); ++y) {
        for (size_t i = 0, c = 0; i < width; ++i, c = c + 1 == channels ? 0 : c + 1) {
          const int32_t weight = filter[(y * across.filter + x) * channels + c] -
                                 (q.column_zeros == nullptr ? 0 : q.column_zeros[c]);
          rest[4 * i + y % 4] = weight;
          tables_.start[i] -= zero * weight;
        }
      }
      // A weight less its zero point may not fit a byte, and is then the sum of up to three terms.
      while (std::ranges::any_of(rest, [](int32_t weight) { return weight != 0; })) {
        tables_.offsets.push_back(plane * plane_ + x * across.dilation * channels);
        tables_.weights.resize(tables_.weights.size() + width);
        auto* part = reinterpret_cast<int8_t*>(&tables_.weights.end()[-width]);
        for (int32_t& weight : rest) weight -= * part++ = std::clamp(weight, -128, 127);
      }
    }
  }
}

double ByteDepthwise::nanoseconds_each() const {
  // Rounding takes six operations for each result, and interleaving four for each word.
  const double operations = tables_.offsets.size() + 6 + 4 * shape_.width.stride * Planes(shape_);
  const double lanes = std::max(shape_.output_channels, loops_->lanes / together_);
  return 20 + span_ * lanes * operations / Core().flops_per_nanosecond * 2;
}

// A vector may read past the last channel.
size_t ByteDepthwise::scratch_bytes() const { return 4 * (Planes(shape_) * plane_ + kMaxLanes); }

void ByteDepthwise::Interleave(const uint8_t* image, size_t y, IndexRange span, bool pads_ends,
                               int32_t* words) const {
  const ConvolutionAxis &down = shape_.height, &across = shape_.width;
  const size_t inputs = shape_.input_channels, channels = shape_.output_channels;
  // Positions count from the start of the padding.
  const size_t first = span.begin * across.stride, end = first + Reach(across, span.size());
  const IndexRange inside{std::clamp(across.padding, first, end),
                          std::clamp(across.padding + across.input, first, end)};
  const auto padding = static_cast<uint8_t>(loops_->flipped_zero(tables_.input));
  const auto pad = [&](size_t from, size_t to) {
    if (from < to)
      std::memset(words + (from - first) * channels, padding, 4 * (to - from) * channels);
  };
  for (size_t tap = 0; tap < down.filter; tap += 4, words += plane_) {
    const uint8_t* lines[4] = {};
    for (size_t k = 0; k < std::min<size_t>(4, down.filter - tap) && inside.size() > 0; ++k) {
      const size_t line = down.Position(y, tap + k);
      if (line >= down.input) continue;
      lines[k] = image + (line * across.input + inside.begin - across.padding) * inputs;
    }
    if (std::ranges::count(lines, nullptr) == 4) {
      pad(first, end);
      continue;
    }
    int32_t* const to = words + (inside.begin - first) * channels;
    loops_->interleave(tables_.input, lines, inside.size() * inputs, to);
    if (channels > inputs) {
      const size_t multiplier = channels / inputs;
      for (size_t i = inside.size() * inputs; i-- > 0;) {
        std::fill_n(to + i * multiplier, multiplier, int32_t{to[i]});
      }
    }
    if (!pads_ends) continue;
    pad(first, inside.begin);
    pad(inside.end, end);
  }
}

void ByteDepthwise::Run(const void* image, void* output, IndexRange units, void* scratch) const {
  const ConvolutionAxis &down = shape_.height, &across = shape_.width;
  const size_t channels = shape_.output_channels;
  const size_t image_bytes = down.input * across.input * shape_.input_channels;
  auto* const words = static_cast<int32_t*>(scratch);
  // A line may take only a few nanoseconds, so lines are counted off, not found by division.
  size_t x = units.begin % spans_ * span_, line = units.begin / spans_, y = line % down.output;
  const uint8_t* from = static_cast<const uint8_t*>(image) + line / down.output * image_bytes;
  for (size_t unit = units.begin; unit < units.end; ++unit) {
    const size_t pixels = std::min(span_, across.output - x);
    Interleave(from, y, {x, x + pixels}, spans_ > 1 || unit == units.begin, words);
    uint8_t* const to = static_cast<uint8_t*>(output) + (line * across.output + x) * channels;
    const size_t wide = together_ * channels, whole = together_ == 1 ? pixels : pixels / together_;
    loops_->convolve(tables_, {words, wide * across.stride, whole, wide, to});
    if (const size_t rest = pixels - whole * together_; rest != 0) {
      loops_->convolve(tables_, {words + whole * wide, 0, 1, rest * channels, to + whole * wide});
    }
    if ((x += pixels) < across.output) continue;
    x = 0;
    ++line;
    if (++y < down.output) continue;
    y = 0;
    from += image_bytes;
  }
}

}  // namespace runnel::internal::simd
#endif
