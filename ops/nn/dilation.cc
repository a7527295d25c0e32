// Grey-scale dilation: the largest sum of a pixel and a weight in each window. Erosion is the same
// on negated images.

#include <algorithm>
#include <optional>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/finite_limits.h"
#include "runnel/ops/nn/register.h"
#include "runnel/ops/nn/window_maxima.h"

namespace runnel::internal {
namespace {

enum InputIndex { kImages, kFilter, kGradient };
using Labels = MaximaAxis::Labels;

absl::StatusOr<Window> DilationWindow(const AttrMap& attrs, const PartialShape& images,
                                      const PartialShape& filter) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(filter, 3, "filter"));
  RUNNEL_RETURN_IF_ERROR(ImageLayout().SpatialEntries(attrs["rates"].Ints(), "rates").status());
  RUNNEL_ASSIGN_OR_RETURN(
      Window window, SlideWindow({{"padding", attrs["padding"]}, {"dilations", attrs["rates"]}},
                                 images, {filter.dim(0), filter.dim(1)}, attrs["strides"].Ints()));
  if (!DimsAgree(window.channels, filter.dim(2))) {
    return InvalidArgument("the numbers of channels differ: input is ", images, ", filter is ",
                           filter);
  }
  window.channels = MergeDims(window.channels, filter.dim(2));
  return window;
}

// A gradient has the shape of the input that it is for.
template <int kShapedLike>
absl::Status DilationShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Window window,
                          DilationWindow(c.attrs(), c.input(kImages), c.input(kFilter)));
  const PartialShape dilated = window.OutputShape(window.channels);
  if (c.num_inputs() > kGradient && !c.input(kGradient).IsCompatibleWith(dilated)) {
    return InvalidArgument("out_backprop must be ", dilated, " for an input of ", c.input(kImages),
                           ", got ", c.input(kGradient));
  }
  c.set_output(0, kShapedLike == kGradient ? dilated : c.input(kShapedLike));
  return absl::OkStatus();
}

absl::StatusOr<WindowMaxima> MaximaOf(KernelSetup& s, Labels labels) {
  const TensorShape &images = s.input(kImages), &filter = s.input(kFilter);
  RUNNEL_ASSIGN_OR_RETURN(const Window window, DilationWindow(s.attrs(), images, filter));
  RUNNEL_RETURN_IF_ERROR(CheckFewPixels(images.dim(1), images.dim(2)));
  RUNNEL_RETURN_IF_ERROR(CheckFewPixels(filter.dim(0), filter.dim(1)));
  WindowMaxima maxima = WindowMaxima::Sliding(s.input_type(kImages), images, window, labels);
  maxima.floor = -LargestFinite(s.attr("T").Type());
  s.set_flops(2.0 * maxima.count_rows() * maxima.row_size() * filter.Count(0, 2));
  return maxima;
}

// With few channels and no stride along the rows, neighbouring windows that are clear of the
// padding are taken as one of more channels, whose filter repeats. That fills the vectors.
struct GroupedDilation {
  static constexpr int64_t kLanes = 16;

  GroupedDilation(WindowMaxima plain, const TensorShape& filter)
      : maxima(std::move(plain)), taps(filter.Count(0, 2)) {
    for (MaximaAxis* axis : {&maxima.rows, &maxima.columns}) {
      axis->step.weight *= kLanes;
      for (const int64_t i : Watched(axis->spans.size())) axis->spans[i].weight *= kLanes;
    }
    const auto& spans = maxima.columns.spans;
    const auto is_whole = [&](int64_t i) {
      return i < std::ssize(spans) && spans[i].count == filter.dim(1);
    };
    while (first < std::ssize(spans) && !is_whole(first)) ++first;
    for (int64_t i = first; is_whole(i + kLanes - 1); i += kLanes) groups.push_back(spans[i]);
  }

  void operator()(KernelContext& c) const {
    const int64_t channels = maxima.images.dim(3);
    float* const filter = c.scratch<float>();
    for (const int64_t i : Watched(taps * kLanes, 10)) {
      std::copy_n(c.input<float>(kFilter) + i / kLanes * channels, channels, filter + i * channels);
    }
    const absl::Span<const simd::TapSpan> all = maxima.columns.spans;
    const int64_t rest = first + kLanes * std::ssize(groups);
    c.ParallelFor(
        maxima.count_rows(), maxima.row_nanoseconds() / 4, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            float* const output = c.output<float>() + row * maxima.row_size();
            maxima.Row(row, all.first(first), channels, c.input(kImages), filter, output, nullptr);
            maxima.Row(row, groups, kLanes * channels, c.input(kImages), filter,
                       output + first * channels, nullptr);
            maxima.Row(row, all.subspan(rest), channels, c.input(kImages), filter,
                       output + rest * channels, nullptr);
          }
        });
  }

  WindowMaxima maxima;
  int64_t taps;
  int64_t first = 0;  // The first window of the first group.
  CountedVector<simd::TapSpan> groups;
};

absl::StatusOr<Kernel> Dilation(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(WindowMaxima maxima, MaximaOf(s, Labels::kImage));
  constexpr int64_t kLanes = GroupedDilation::kLanes;
  const TensorShape& filter = s.input(kFilter);
  if (maxima.type == DT_FLOAT && s.attr("strides").Ints()[2] == 1 && filter.dim(2) <= kLanes / 2 &&
      s.output(0).dim(2) > kLanes) {
    s.ReserveScratch(kLanes * filter.num_elements() * sizeof(float));
    return GroupedDilation(std::move(maxima), filter);
  }
  return [maxima = std::move(maxima)](KernelContext& c) {
    maxima(c, c.input(kImages), c.input(kFilter), c.output(), nullptr);
  };
}

template <Labels kLabels>
absl::StatusOr<Kernel> DilationGradient(KernelSetup& s) {
  const TensorShape& gradient = s.input(kGradient);
  const bool is_empty = gradient.num_elements() == 0;
  std::optional<WindowMaxima> maxima;
  if (!is_empty) {
    RUNNEL_ASSIGN_OR_RETURN(maxima, MaximaOf(s, kLabels));
  }
  s.ReserveScratch((gradient.num_elements() + 1) * sizeof(int32_t));
  // Each image has sums of its own, but all share those of the filter.
  const int batch_dims = kLabels == Labels::kImage ? 1 : 0;
  const TensorShape shape = {gradient.Count(0, batch_dims), gradient.Count(batch_dims, 3),
                             gradient.dim(3)};
  return [maxima = std::move(maxima), shape, type = s.input_type(kGradient),
          sums_each = s.output(0).Count(batch_dims)](KernelContext& c) {
    if (maxima) (*maxima)(c, c.input(kImages), c.input(kFilter), nullptr, c.scratch<int32_t>());
    AddAtLabels(c, type, shape, c.input(kGradient), c.scratch<int32_t>(), sums_each, c.output());
  };
}

OpBuilder DefineDilation(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("input: T").Input("filter: T").Attr("T: realnumbertype");
  op.Attr("strides: list(int) >= 4")
      .Attr("rates: list(int) >= 4")
      .Attr("padding: {'SAME', 'VALID'}");
  op.ComputesInFloat().ReadsStoredType();
  return op;
}

}  // namespace

void RegisterDilationOps(OpRegistry& registry) {
  DefineDilation(registry, "Dilation2D")
      .Doc("Gives the largest sum of a pixel and a weight in each window, channel by channel.")
      .Output("output: T")
      .Shape(DilationShape<kGradient>)
      .Kernel(Dilation);
  DefineDilation(registry, "Dilation2DBackpropInput")
      .Doc("Gives the gradient of Dilation2D for its input, at the first maximum of each window.")
      .Input("out_backprop: T")
      .Output("in_backprop: T")
      .Shape(DilationShape<kImages>)
      .Kernel(DilationGradient<Labels::kImage>);
  DefineDilation(registry, "Dilation2DBackpropFilter")
      .Doc("Gives the gradient of Dilation2D for its filter, at the first maximum of each window.")
      .Input("out_backprop: T")
      .Output("filter_backprop: T")
      .Shape(DilationShape<kFilter>)
      .Kernel(DilationGradient<Labels::kFilter>);
}

}  // namespace runnel::internal
