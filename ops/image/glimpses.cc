// ExtractGlimpse: a window from each image, with noise where it reaches outside.

#include <algorithm>
#include <cmath>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/image/resized_batch.h"
#include "runnel/ops/random/seeding.h"
#include "runnel/simd/random/draws.h"

namespace runnel::internal {
namespace {

enum InputIndex { kImages, kSize, kOffsets };
enum class Noise { kZero, kUniform, kGaussian };

absl::StatusOr<Noise> NoiseOf(const AttrMap& attrs) {
  const std::string& noise = attrs["noise"].String();
  const bool is_uniform = attrs["uniform_noise"].Bool();
  if (noise == "uniform" || (noise.empty() && is_uniform)) return Noise::kUniform;
  if (is_uniform)
    return InvalidArgument("uniform_noise must be false where noise is \"", noise, "\"");
  if (noise == "gaussian" || noise.empty()) return Noise::kGaussian;
  if (noise == "zero") return Noise::kZero;
  return InvalidArgument("noise must be uniform, gaussian or zero, got \"", noise, "\"");
}

absl::Status GlimpseShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(NoiseOf(c.attrs()).status());
  const PartialShape& images = c.input(kImages);
  const PartialShape& offsets = c.input(kOffsets);
  RUNNEL_RETURN_IF_ERROR(CheckRank(images, 4, "input"));
  if (!offsets.IsCompatibleWith({images.dim(0), 2})) {
    return InvalidArgument("offsets must have shape [batch,2] for an input of ", images, ", got ",
                           offsets);
  }
  RUNNEL_ASSIGN_OR_RETURN(const Dims size, HeightAndWidth(c, kSize, "size", /*least=*/0));
  c.set_output(0, {MergeDims(images.dim(0), offsets.dim(0)), size[0], size[1], images.dim(3)});
  return absl::OkStatus();
}

struct SampleStatistics {
  // Of `count` samples, at least one, that lie `stride` apart.
  SampleStatistics(const float* samples, int64_t count, int64_t stride)
      : low(samples[0]), high(low) {
    double sum = 0, squares = 0;
    const double first = samples[0];
    for (const int64_t i : Watched(count)) {
      const float sample = samples[i * stride];
      low = std::min(low, sample);
      high = std::max(high, sample);
      sum += sample - first;
      squares += (sample - first) * (sample - first);
    }
    const double shift = sum / static_cast<double>(count);
    mean = static_cast<float>(first + shift);
    deviation = static_cast<float>(
        std::sqrt(std::max(squares / static_cast<double>(count) - shift * shift, 0.0)));
  }

  float low, high, mean, deviation;
};

// Writes `count` numbers that lie `stride` apart, within the range of `like`.
void FillWithNoise(Noise noise, const SampleStatistics& like, simd::Philox stream, int64_t count,
                   int64_t stride, float* output) {
  constexpr int64_t kBlocks = simd::kBlockGranule, kNumbers = 4 * kBlocks;
  constexpr int kFractionBits = 23;
  uint32_t words[kNumbers];
  float uniform[kNumbers], normal[kNumbers];
  for (int64_t at = 0; at < count; at += kNumbers, stream = stream.After(kBlocks)) {
    stream.Generate(kBlocks, words);
    simd::UniformFloats(words, kBlocks, kFractionBits, uniform);
    if (noise == Noise::kGaussian) simd::BoxMuller(uniform, kBlocks, normal);
    for (int64_t i = 0; i < std::min(kNumbers, count - at); ++i) {
      const float value = noise == Noise::kGaussian
                              ? like.mean + normal[i] * like.deviation
                              : like.low + uniform[i] * (like.high - like.low);
      output[(at + i) * stride] = std::max(std::min(value, like.high), like.low);
    }
    NoteWork(kNumbers * kStepNanoseconds);
  }
}

struct GlimpseKernel {
  // The image's pixel at which the window begins along one axis, or one just beyond its reach.
  int64_t Start(float offset, int dimension) const {
    const auto length = static_cast<float>(images.dim(dimension)),
               size = static_cast<float>(glimpses.dim(dimension));
    if (is_normalized) offset *= length;
    // In the second version, any other offset names a corner of the window.
    const bool names_centre = is_first_version || (is_normalized && is_centered);
    if (is_centered) offset = (names_centre ? offset / 2 : offset) + length / 2;
    if (names_centre) offset -= size / 2;
    return offset > -size ? static_cast<int64_t>(std::min(offset, length))
                          : -glimpses.dim(dimension);
  }

  void Fill(const KernelContext& c, const float* image, float* glimpse) const {
    if (noise == Noise::kZero || images.num_elements() == 0)
      return WatchedFill(glimpse, glimpses.Count(1));
    // Gaussian noise follows each channel, and uniform noise the whole image.
    const int64_t parts = noise == Noise::kGaussian ? images.dim(3) : 1;
    for (int64_t part = 0; part < parts; ++part) {
      FillWithNoise(noise, {image + part, images.Count(1) / parts, parts}, stream(c),
                    glimpses.Count(1) / parts, parts, glimpse + part);
    }
  }

  void Extract(const KernelContext& c, int64_t index) const {
    const float* const image = c.input<float>(kImages) + index * images.Count(1);
    float* const glimpse = c.output<float>() + index * glimpses.Count(1);
    const float* const offsets = c.input<float>(kOffsets) + 2 * index;
    const int64_t top = Start(offsets[0], 1), left = Start(offsets[1], 2), channels = images.dim(3);
    const int64_t y = std::max<int64_t>(top, 0), x = std::max<int64_t>(left, 0);
    const int64_t rows = std::min(top + glimpses.dim(1), images.dim(1)) - y;
    const int64_t columns = std::min(left + glimpses.dim(2), images.dim(2)) - x;
    if (rows < glimpses.dim(1) || columns < glimpses.dim(2)) Fill(c, image, glimpse);
    for (int64_t i = y; i < y + rows && columns > 0; ++i) {
      WatchedCopy(image + (i * images.dim(2) + x) * channels, columns * channels,
                  glimpse + ((i - top) * glimpses.dim(2) + x - left) * channels);
    }
  }

  void operator()(KernelContext& c) const {
    c.ParallelFor(glimpses.dim(0), 50 + 0.3 * glimpses.Count(1), [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) Extract(c, index);
    });
  }

  TensorShape images;
  TensorShape glimpses;
  Noise noise;
  StreamSource stream;
  bool is_first_version;
  bool is_normalized;
  bool is_centered;
};

OpBuilder DefineGlimpse(OpRegistry& registry, absl::string_view name, bool is_first_version) {
  OpBuilder op = registry.Define(name);
  op.Input("input: float")
      .Parameter("size: int32")
      .Input("offsets: float")
      .Output("glimpse: float");
  op.Attr("centered: bool = true").Attr("normalized: bool = true");
  op.Attr("uniform_noise: bool = true").Attr("noise: string = 'uniform'");
  op.Shape(GlimpseShape).Kernel([=](KernelSetup& s) -> absl::StatusOr<Kernel> {
    RUNNEL_ASSIGN_OR_RETURN(const Noise noise, NoiseOf(s.attrs()));
    // With no seeds among its attrs, the node has a stream that nothing can repeat. As in
    // TensorFlow, the op is still not stateful, so a glimpse of constants may be folded.
    RUNNEL_ASSIGN_OR_RETURN(StreamSource stream,
                            SetUpStream(s, Seeding::kAttrs, 0, s.output(0).Count(1)));
    return GlimpseKernel{.images = s.input(kImages),
                         .glimpses = s.output(0),
                         .noise = noise,
                         .stream = std::move(stream),
                         .is_first_version = is_first_version,
                         .is_normalized = s.attr("normalized").Bool(),
                         .is_centered = s.attr("centered").Bool()};
  });
  return op;
}

}  // namespace

void RegisterGlimpseOps(OpRegistry& registry) {
  DefineGlimpse(registry, "ExtractGlimpse", /*is_first_version=*/true)
      .Doc("Cuts a window around a point out of each image, with noise where it reaches outside.");
  DefineGlimpse(registry, "ExtractGlimpseV2", /*is_first_version=*/false)
      .Doc(
          "Is ExtractGlimpse, where an offset names a corner unless it is centred and normalised.");
}

}  // namespace runnel::internal
