// The QuantizeAndDequantize ops, which round floats to the numbers that codes could stand for.

#include <algorithm>
#include <limits>
#include <optional>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/quantized/register.h"
#include "runnel/ops/quantized/slice_grids.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

constexpr double kGridNanoseconds = 40;
constexpr int kBitsInput = 3;

absl::Status SimulationShape(ShapeContext& c) {
  std::optional<int64_t> bits;
  if (c.num_inputs() > kBitsInput) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(kBitsInput), 0, "num_bits"));
    bits = c.input_int(kBitsInput);
  } else {
    bits = c.attr("num_bits").Int();
  }
  const int most = c.attr("signed_input").Bool() ? 61 : 62;
  if (bits && (*bits < 1 || *bits > most)) {
    return InvalidArgument("num_bits must be from 1 to ", most, ", got ", *bits);
  }
  if (c.num_inputs() > 1) RUNNEL_RETURN_IF_ERROR(SliceRangesShape(c, c.input(0), 1).status());
  return UnchangedShape(c);
}

class Simulation {
 public:
  explicit Simulation(KernelSetup& s)
      : is_double_(s.input_type(0) == DT_DOUBLE),
        has_bound_inputs_(s.num_inputs() > 1),
        axis_(has_bound_inputs_ ? s.attr("axis").Int() : kNoAxis),
        grids_(s.input(0), axis_, s.input_type(0)),
        rounding_(s.attr("round_mode").String() == "HALF_UP" ? simd::Rounding::kDown
                                                             : simd::Rounding::kHalfToEven),
        given_{s.attr("input_min").Float(), s.attr("input_max").Float()},
        bounds_bytes_(AlignUp(grids_.slices() * sizeof(double))) {
    const bool is_signed = s.attr("signed_input").Bool();
    const int64_t bits =
        s.num_inputs() > kBitsInput ? s.ints(kBitsInput)[0] : s.attr("num_bits").Int();
    last_code_ = (int64_t{1} << (bits - is_signed)) - 1;
    first_code_ = is_signed ? -last_code_ - !s.attr("narrow_range").Bool() : 0;
    s.AllowInPlace(0);
    s.ReserveScratch(grids_.bytes());
    if (s.attr("range_given").Bool()) return;
    Dims axes;
    for (int i = 0; i < s.input(0).rank(); ++i) {
      if (i != axis_) axes.push_back(i);
    }
    for (const ReductionKind kind : {ReductionKind::kMin, ReductionKind::kMax}) {
      extremes_.emplace_back(kind, s.input_type(0), s.input(0), axes);
    }
    s.ReserveScratch(grids_.bytes() + 2 * bounds_bytes_ + extremes_[0].scratch_bytes());
  }

  absl::Status operator()(KernelContext& c) const {
    return is_double_ ? Run<double>(c) : Run<float>(c);
  }

 private:
  // Zero has a code, so the end that needs the longer step decides, and the other moves outwards.
  template <typename T>
  simd::Grid<T> GridFor(T min, T max) const {
    const auto first = static_cast<T>(first_code_), last = static_cast<T>(last_code_);
    const auto fitting = [](T code, T end) {
      return code * end > 0 ? code / end : std::numeric_limits<T>::max();
    };
    const T from_min = fitting(first, min), from_max = fitting(last, max);
    const bool min_decides = from_min < from_max;
    simd::Grid<T> grid{.scale = min_decides ? from_min : from_max,
                       .step = min_decides ? min / first : max / last};
    if (rounding_ == simd::Rounding::kDown) grid.offset = 0.5;
    if (!extremes_.empty()) return grid;
    grid.low = min_decides ? min : first * grid.step;
    grid.high = min_decides ? last * grid.step : max;
    return grid;
  }

  template <typename T>
  absl::Status Run(const KernelContext& c) const {
    const T given[] = {given_[0], given_[1]};
    const T* bounds[2];
    for (int end = 0; end < 2; ++end) {
      bounds[end] = has_bound_inputs_ ? c.input<T>(1 + end) : &given[end];
      if (extremes_.empty()) continue;
      char* const room = c.scratch<char>() + grids_.bytes();
      extremes_[end].Run(c, c.input(0), room + end * bounds_bytes_, room + 2 * bounds_bytes_);
      bounds[end] = reinterpret_cast<const T*>(room + end * bounds_bytes_);
    }
    if (extremes_.empty() && axis_ == kNoAxis && !(*bounds[0] <= *bounds[1])) {
      return InvalidArgument("input_min must not exceed input_max, got ", double{*bounds[0]},
                             " and ", double{*bounds[1]});
    }
    for (const int64_t i : Watched(grids_.slices(), kGridNanoseconds)) {
      grids_.Set(c.scratch(), i, GridFor(bounds[0][i], bounds[1][i]));
    }
    grids_.ForEachRun(c, c.scratch(),
                      [&](const void* terms, size_t stride, int64_t at, int64_t size) {
                        simd::ApplyGrids<T>({static_cast<const T*>(terms), stride}, rounding_,
                                            c.input<T>(0) + at, size, c.output<T>() + at);
                      });
    return absl::OkStatus();
  }

  bool is_double_;
  bool has_bound_inputs_;
  int64_t axis_;
  SliceGrids grids_;
  simd::Rounding rounding_;
  float given_[2];
  size_t bounds_bytes_;
  int64_t first_code_;
  int64_t last_code_;
  std::vector<Reduction> extremes_;  // The least and the greatest, unless the range is given.
};

absl::Status GradientShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, CommonShape(c, 0, 2));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape ranges, SliceRangesShape(c, shape, 2));
  c.set_output(0, shape);
  c.set_output(1, ranges);
  c.set_output(2, ranges);
  return absl::OkStatus();
}

template <typename T>
void MaskGradient(const KernelContext& c, const SliceGrids& grids) {
  for (const int64_t i : Watched(grids.slices(), kGridNanoseconds)) {
    grids.Set<T>(c.scratch(), i, {.low = c.input<T>(2)[i], .high = c.input<T>(3)[i]});
    c.output<T>(1)[i] = c.output<T>(2)[i] = 0;
  }
  grids.ForEachRun(c, c.scratch(), [&](const void* terms, size_t stride, int64_t at, int64_t size) {
    simd::MaskByGrids<T>({static_cast<const T*>(terms), stride}, c.input<T>(0) + at,
                         c.input<T>(1) + at, size, c.output<T>() + at);
  });
}

absl::StatusOr<Kernel> Gradient(KernelSetup& s) {
  const SliceGrids grids(s.input(0), s.attr("axis").Int(), s.input_type(0));
  s.ReserveScratch(grids.bytes());
  const auto mask =
      ForType(FloatTypes(), s.input_type(0), []<typename T>() { return &MaskGradient<T>; });
  return [grids, mask](KernelContext& c) { mask(c, grids); };
}

OpBuilder DefineSimulation(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Doc("Rounds each number to the nearest that a code of so many bits could stand for.")
      .Input("input: T")
      .Output("output: T")
      .Attr("signed_input: bool = true")
      .ComputesInFloat()
      .Shape(SimulationShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return Kernel(Simulation(s)); });
  return op;
}

}  // namespace

void RegisterSimulatedQuantizationOps(OpRegistry& registry) {
  DefineSimulation(registry, "QuantizeAndDequantize")
      .Attr("num_bits: int = 8")
      .Attr("range_given: bool = false")
      .Attr("input_min: float = 0")
      .Attr("input_max: float = 0")
      .Attr("T: floattype");
  for (const char* name : {"QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"}) {
    DefineSimulation(registry, name)
        .Input("input_min: T")
        .Input("input_max: T")
        .Attr("num_bits: int = 8")
        .Attr("range_given: bool = false")
        .Attr("T: floattype")
        .Attr("round_mode: {'HALF_TO_EVEN', 'HALF_UP'} = 'HALF_TO_EVEN'")
        .Attr("narrow_range: bool = false")
        .Attr("axis: int = -1");
  }
  DefineSimulation(registry, "QuantizeAndDequantizeV3")
      .Input("input_min: T")
      .Input("input_max: T")
      .Parameter("num_bits: int32")
      .Attr("range_given: bool = true")
      .Attr("T: floattype")
      .Attr("narrow_range: bool = false")
      .Attr("axis: int = -1");
  registry.Define("QuantizeAndDequantizeV4Grad")
      .Doc("Passes on the gradients of the inputs that lie within their range.")
      .Input("gradients: T")
      .Input("input: T")
      .Input("input_min: T")
      .Input("input_max: T")
      .Output("input_backprop: T")
      .Output("input_min_backprop: T")
      .Output("input_max_backprop: T")
      .Attr("T: floattype")
      .Attr("axis: int = -1")
      .ComputesInFloat()
      .Shape(GradientShape)
      .Kernel(Gradient);
}

}  // namespace runnel::internal
