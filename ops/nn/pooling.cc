// Maxima and averages over sliding windows.

#include <algorithm>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/finite_limits.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/nn/pool_kernel.h"
#include "runnel/ops/nn/pool_window.h"
#include "runnel/ops/nn/register.h"

namespace runnel::internal {
namespace {

// A pooling as the kernel sees it, with channels last.
struct Pooling {
  PartialShape output;
  int64_t images;
  std::array<WindowAxis, 3> axes;
  int64_t channels;
  bool has_finite_floor = false;  // As TensorFlow's maxima have, but only over two dimensions.
};

// A window that covers channels alone, and slides by its own size.
absl::StatusOr<Pooling> PoolChannels(const PartialShape& image, ImageLayout layout, Dims ksize,
                                     Dims strides) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape output, WithRank(image, layout.rank(), "input"));
  const int dimension = layout.channel_dim();
  const int64_t size = ksize[dimension];
  Dims expected(layout.rank(), 1);
  expected[dimension] = size;
  if (ksize != expected || strides != expected) {
    return InvalidArgument(
        "a window over channels must be 1 in the other dimensions and equal to its strides, got "
        "ksize ",
        ksize, " and strides ", strides);
  }
  const int64_t channels = output.dim(dimension);
  if (channels != kUnknownDim && channels % size != 0) {
    return InvalidArgument("a window of ", size, " channels does not divide the ", channels, " of ",
                           image);
  }
  const int64_t groups = channels == kUnknownDim ? kUnknownDim : channels / size;
  output.set_dim(dimension, groups);
  const int64_t before = output.Subshape(0, dimension).num_elements();
  const WindowAxis axis{.input = channels, .output = groups, .size = size, .stride = size};
  return Pooling{output, before, {{{}, {}, axis}}, output.Subshape(dimension + 1).num_elements()};
}

template <PoolKind kKind, int kSpatialRank>
absl::StatusOr<Pooling> Describe(const AttrMap& attrs, const PartialShape& image,
                                 absl::Span<const int64_t> ksize,
                                 absl::Span<const int64_t> strides) {
  const ImageLayout layout = ImageLayout::Of(attrs, kSpatialRank);
  if (kKind == PoolKind::kMax && std::ssize(ksize) == layout.rank() &&
      ksize[layout.channel_dim()] > 1 && attrs["padding"].String() != "EXPLICIT") {
    return PoolChannels(image, layout, Dims(ksize.begin(), ksize.end()),
                        Dims(strides.begin(), strides.end()));
  }
  RUNNEL_ASSIGN_OR_RETURN(const Window window,
                          SlidePoolWindow(attrs, image, kSpatialRank, ksize, strides));
  // Where channels come first, each is an image of one channel.
  const bool split = layout.channels_first;
  return Pooling{window.OutputShape(window.channels),
                 split ? MultiplyDims(window.batch, window.channels) : window.batch, window.axes,
                 split ? 1 : window.channels, kSpatialRank == 2};
}

using Describer = decltype(&Describe<PoolKind::kMax, 2>);

absl::Status SetOutput(ShapeContext& c, const absl::StatusOr<Pooling>& pooling) {
  if (pooling.ok()) c.set_output(0, pooling->output);
  return pooling.status();
}

absl::Status MaxPoolV2Shape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape image, WithRank(c.input(0), 4, "input"));
  if (!c.input(1).IsCompatibleWith({4}) || !c.input(2).IsCompatibleWith({4})) {
    return InvalidArgument("ksize and strides must have shape [4], got ", c.input(1), " and ",
                           c.input(2));
  }
  const std::optional<Dims> ksize = c.input_ints(1);
  const std::optional<Dims> strides = c.input_ints(2);
  if (ksize && strides) {
    return SetOutput(c, Describe<PoolKind::kMax, 2>(c.attrs(), image, *ksize, *strides));
  }
  c.set_output(0, {image.dim(0), kUnknownDim, kUnknownDim, kUnknownDim});
  return absl::OkStatus();
}

bool CoversImage(const WindowAxis& axis) {
  return axis.output == 1 && axis.size - axis.pad_before >= axis.input;
}

absl::StatusOr<Kernel> Pool(PoolKind kind, Describer describe, KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const Pooling p,
                          describe(s.attrs(), s.input(0), PoolWindowEntries(s, 1, "ksize"),
                                   PoolWindowEntries(s, 2, "strides")));
  if (kind == PoolKind::kAverage && std::ranges::all_of(p.axes, CoversImage)) {
    const int64_t pixels = p.axes[0].input * p.axes[1].input * p.axes[2].input;
    return Reduction(ReductionKind::kMean, s.input_type(0), {p.images, pixels, p.channels}, {1})
        .ToKernel(s);
  }
  const double floor = p.has_finite_floor ? -LargestFinite(s.attr("T").Type()) : -INFINITY;
  return MakePoolKernel(s, kind, p.images, p.axes, p.channels, floor);
}

// All but the input and the types of an op whose window is given by attrs.
template <PoolKind kKind, PoolForm kForm>
OpBuilder Define(OpRegistry& registry, absl::string_view name, bool widens = true) {
  static constexpr Describer kDescribe = &Describe<kKind, SpatialRank(kForm)>;
  OpBuilder op = registry.Define(name);
  AddPoolWindow(op, kForm);
  if (widens) op.ComputesInFloat().ReadsStoredType(kKind == PoolKind::kMax);
  op.Output("output: T")
      .Shape([](ShapeContext& c) {
        return SetOutput(
            c, kDescribe(c.attrs(), c.input(0), c.attr("ksize").Ints(), c.attr("strides").Ints()));
      })
      .Kernel([](KernelSetup& s) { return Pool(kKind, kDescribe, s); });
  return op;
}

}  // namespace

void RegisterPoolingOps(OpRegistry& registry) {
  using enum PoolKind;
  using enum PoolForm;
  constexpr absl::string_view kMaxTypes =
      "T: {floattype, int8, int16, int32, int64, uint8, uint16, qint8} = DT_FLOAT";
  Define<kMax, k2DWithExplicitPadding>(registry, "MaxPool")
      .Doc("Gives the largest element of each window of an image, passing over NaN.")
      .Input("input: T")
      .Attr(kMaxTypes);
  Define<kMax, k2DWithExplicitPadding>(registry, "_Bfloat16MaxPool", /*widens=*/false)
      .Doc("Is MaxPool on bfloat16, with no copy in float.")
      .Input("input: T")
      .Attr("T: {bfloat16}");
  AddPoolWindow(registry.Define("MaxPoolV2")
                    .Doc("Is MaxPool with the window's size and strides as inputs.")
                    .Input("input: T")
                    .Output("output: T")
                    .Attr(kMaxTypes)
                    .ComputesInFloat()
                    .ReadsStoredType()
                    .Shape(MaxPoolV2Shape)
                    .Kernel([](KernelSetup& s) { return Pool(kMax, &Describe<kMax, 2>, s); }),
                k2DFromInputs);
  Define<kMax, k3D>(registry, "MaxPool3D")
      .Doc("Gives the largest element of each window of a volume, passing over NaN.")
      .Input("input: T")
      .Attr("T: {half, bfloat16, float}");
  Define<kAverage, k2D>(registry, "AvgPool")
      .Doc("Averages each window of an image, not counting the padding.")
      .Input("value: T")
      .Attr("T: {floattype}");
  Define<kAverage, k3D>(registry, "AvgPool3D")
      .Doc("Averages each window of a volume, not counting the padding.")
      .Input("input: T")
      .Attr("T: {floattype}");
}

}  // namespace runnel::internal
