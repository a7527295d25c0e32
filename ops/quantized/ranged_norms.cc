// Normalising images of codes.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/quantized/code_range.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/ops/quantized/slice_grids.h"
#include "runnel/simd/quantized/ranged_codes.h"

namespace runnel::internal {
namespace {

absl::Status InstanceNormShape(ShapeContext& c) {
  const float min = c.attr("given_y_min").Float(), max = c.attr("given_y_max").Float();
  if (c.attr("output_range_given").Bool() && !(min < max)) {
    return InvalidArgument("given_y_min must be less than given_y_max, got ", min, " and ", max);
  }
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, WithRank(c.input(0), 4, "x"));
  return SetRangedOutputs(c, 1, 3, shape);
}

class InstanceNorm {
 public:
  explicit InstanceNorm(KernelSetup& s)
      : images_(s.input(0).num_elements() == 0 ? 0 : s.input(0).dim(0)),
        pixels_(images_ == 0 ? 0 : s.input(0).Count(1, 3)),
        channels_(images_ == 0 ? 0 : s.input(0).dim(3)),
        epsilon_(s.attr("variance_epsilon").Float()),
        least_width_(s.attr("min_separation").Float()),
        grids_({pixels_, channels_}, 1, DT_FLOAT) {
    if (s.attr("output_range_given").Bool()) {
      given_ = {CodeLimits(DT_QUINT8), s.attr("given_y_min").Float(),
                s.attr("given_y_max").Float()};
    }
    s.ReserveScratch(grids_.bytes() + images_ * channels_ * sizeof(simd::ColumnTotals));
  }

  absl::Status operator()(KernelContext& c) const {
    const CodeRange input = CodeRange::Read(c, 1, DT_QUINT8);
    RUNNEL_RETURN_IF_ERROR(input.CheckNotEmpty("x"));
    const float step = (input.max - input.min) / 255;
    auto* const totals = reinterpret_cast<simd::ColumnTotals*>(c.scratch<char>() + grids_.bytes());
    Total(c, totals);
    CodeRange result = given_ ? *given_ : UsedRange(step, totals);
    if (result.max - result.min < least_width_) result.max = result.min + least_width_;
    result.Write(c);
    const simd::Grid<float> encoder = result.Encoder();
    for (const int64_t image : Watched(images_, 0.5 * static_cast<double>(pixels_ * channels_))) {
      for (const int64_t i : Watched(channels_, 40)) {
        grids_.Set(c.scratch(), i, Normalizer(step, totals[image * channels_ + i]));
      }
      const int64_t first = image * pixels_ * channels_;
      grids_.ForEachRun(c, c.scratch(),
                        [&](const void* terms, size_t stride, int64_t at, int64_t size) {
                          float reals[SliceGrids::kMaxRun];
                          DecodeRun({static_cast<const float*>(terms), stride}, DT_QUINT8,
                                    c.input<char>(0) + first + at, size, reals);
                          EncodeRun(TermsOf(encoder), simd::Rounding::kHalfAway, reals, size, reals,
                                    DT_QUINT8, c.output<char>() + first + at);
                        });
    }
    return absl::OkStatus();
  }

 private:
  // The moments are exact, where TensorFlow's depend on the order in which its vectors add floats.
  simd::Grid<float> Normalizer(float step, const simd::ColumnTotals& of) const {
    const auto count = static_cast<double>(pixels_);
    const double mean = static_cast<double>(of.sum) / count;
    const double spread = std::max(0.0, static_cast<double>(of.squares) / count - mean * mean);
    return {.origin = static_cast<float>(mean),
            .scale = step,
            .step = static_cast<float>(1 / std::sqrt(spread * step * step + epsilon_))};
  }

  void Total(const KernelContext& c, simd::ColumnTotals* totals) const {
    // A block of rows has a cache line of each, and stays in the L1 cache for all its vectors.
    constexpr int64_t kColumns = 64, kRows = 256;
    static_assert(kRows <= simd::kMaxTotalledRows);
    const int64_t parts = (channels_ + kColumns - 1) / kColumns;
    c.ParallelFor(
        images_ * parts, 50 + 3.0 * static_cast<double>(pixels_), [&](int64_t i, int64_t end) {
          for (; i < end; ++i) {
            const int64_t image = i / parts, first = i % parts * kColumns;
            const int64_t columns = std::min(kColumns, channels_ - first);
            const uint8_t* const codes = c.input<uint8_t>(0) + image * pixels_ * channels_ + first;
            simd::ColumnTotals* const own = totals + image * channels_ + first;
            std::fill_n(own, columns, simd::ColumnTotals());
            for (int64_t row = 0; row < pixels_; row += kRows) {
              simd::TotalColumns(codes + row * channels_, std::min(kRows, pixels_ - row), columns,
                                 channels_, own);
              NoteWork(3 * kRows);
            }
          }
        });
  }

  // The extremes of a channel's results come from those of its codes.
  CodeRange UsedRange(float step, const simd::ColumnTotals* totals) const {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    if (images_ == 0) return {CodeLimits(DT_QUINT8), 0, 0};
    CodeRange range{CodeLimits(DT_QUINT8), kInfinity, -kInfinity};
    for (const int64_t i : Watched(images_ * channels_, 20)) {
      const simd::Grid<float> grid = Normalizer(step, totals[i]);
      const auto result = [&](int32_t code) {
        return (static_cast<float>(code) - grid.origin) * grid.scale * grid.step;
      };
      range.min = std::min(result(totals[i].least), range.min);
      range.max = std::max(result(totals[i].greatest), range.max);
    }
    return range;
  }

  int64_t images_;
  int64_t pixels_;
  int64_t channels_;
  float epsilon_;
  float least_width_;
  std::optional<CodeRange> given_;
  SliceGrids grids_;  // Of one image.
};

// The inputs of the batch norm. Each is followed by its range.
enum BatchNormInput : uint8_t { kImages = 0, kMean = 3, kVariance = 6, kBeta = 9, kGamma = 12 };

absl::Status BatchNormShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, WithRank(c.input(kImages), 4, "t"));
  for (const int i : {kMean, kVariance, kBeta, kGamma}) {
    if (!c.input(i).IsCompatibleWith({shape.dim(3)})) {
      return InvalidArgument("m, v, beta and gamma must have an element for each channel of ",
                             shape, ", got ", c.input(i));
    }
    shape.set_dim(3, MergeDims(shape.dim(3), c.input(i).dim(0)));
    RUNNEL_RETURN_IF_ERROR(CheckBounds(c, i + 1, i + 3));
  }
  return SetRangedOutputs(c, 1, 3, shape);
}

// The results are in fixed point, and so are the factor and the shift of each channel.
struct BatchNorm {
  static constexpr float kLimit = 1 << 20;
  static constexpr int64_t kOne = 1 << 11;
  struct Channel {
    int32_t factor;
    int32_t shift;
  };

  void operator()(KernelContext& c) const {
    const CodeRange result{CodeLimits(DT_QINT32), -kLimit, kLimit};
    result.Write(c);
    auto* const table = c.scratch<Channel>();
    for (const int64_t i : Watched(channels, 100)) {
      const auto real = [&](int input) {
        return CodeRange::Read(c, input + 1, DT_QUINT8).Real(c.input<uint8_t>(input)[i]);
      };
      const float factor = 1 / std::sqrt(real(kVariance) + epsilon) * (scales ? real(kGamma) : 1);
      table[i] = {result.Code(factor), result.Code(std::fma(-real(kMean), factor, real(kBeta)))};
    }
    const CodeRange input = CodeRange::Read(c, kImages + 1, DT_QUINT8);
    int64_t wide[256];
    for (int code = 0; code < 256; ++code) wide[code] = result.Code(input.Real(code));
    ForEachStretch(c, count, 1, [&](int64_t at, int64_t end) {
      const auto* const x = c.input<uint8_t>(kImages);
      auto* const y = c.output<int32_t>();
      for (int64_t i = at % channels; at < end; i = 0) {
        for (const int64_t stop = std::min(end, at + channels - i); at < stop; ++at, ++i) {
          const int64_t code = wide[x[at]] * table[i].factor / kOne + table[i].shift;
          y[at] = static_cast<int32_t>(std::clamp<int64_t>(code, INT32_MIN, INT32_MAX));
        }
      }
    });
  }

  int64_t count;
  int64_t channels;
  float epsilon;
  bool scales;
};

absl::StatusOr<Kernel> MakeBatchNorm(KernelSetup& s) {
  const int64_t channels = s.input(kImages).dim(3);
  s.ReserveScratch(channels * sizeof(BatchNorm::Channel));
  return BatchNorm{s.input(kImages).num_elements(), channels, s.attr("variance_epsilon").Float(),
                   s.attr("scale_after_normalization").Bool()};
}

}  // namespace

void RegisterRangedNormOps(OpRegistry& registry) {
  registry.Define("QuantizedInstanceNorm")
      .Doc("Gives each channel of each image of codes a mean of 0 and a variance of 1.")
      .Input("x: T")
      .Input("x_min: float")
      .Input("x_max: float")
      .Output("y: T")
      .Output("y_min: float")
      .Output("y_max: float")
      .Attr("T: {quint8}")
      .Attr("output_range_given: bool = false")
      .Attr("given_y_min: float = 0")
      .Attr("given_y_max: float = 0")
      .Attr("variance_epsilon: float = 1e-5")
      .Attr("min_separation: float = 0.001")
      .Shape(InstanceNormShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return Kernel(InstanceNorm(s)); });
  OpBuilder op = registry.Define("QuantizedBatchNormWithGlobalNormalization");
  for (const char* name : {"t", "m", "v", "beta", "gamma"}) {
    for (const char* rest : {": Tinput", "_min: float", "_max: float"}) op.Input(Text(name, rest));
  }
  AddRangedOutputs(op, "result: out_type", "result_min", "result_max");
  op.Doc("Normalises the channels of 8-bit codes by given moments, and gives 32-bit codes.")
      .Attr("Tinput: {quint8}")
      .Attr("out_type: {qint32}")
      .Attr("variance_epsilon: float")
      .Attr("scale_after_normalization: bool")
      .Shape(BatchNormShape)
      .Kernel(MakeBatchNorm);
}

}  // namespace runnel::internal
