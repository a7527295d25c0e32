// The convolution ops: their shapes, and the choice of an algorithm.

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/compute/quantizing_layer.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/convolution/direct_convolver.h"
#include "runnel/ops/convolution/geometry.h"
#include "runnel/ops/convolution/register.h"
#include "runnel/simd/convolution/small_groups.h"

namespace runnel::internal {
namespace {

using Form = ConvolutionForm;

template <Form kForm>
absl::Status ConvolutionShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(kForm, c.attrs(), c.input(0), c.input(1)));
  c.set_output(0, geometry.OutputShape());
  return Epilogue(c.attrs()).CheckShapes(c, geometry.OutputShape());
}

Convolver ChooseConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  if (MultipliesBfloat16(s.attrs()) && s.input_type(0) == DT_FLOAT)
    return ProductConvolver(s, shape);
  if (std::optional<Convolver> sliding = SlidingConvolver(s, shape)) return *std::move(sliding);
  if (std::optional<Convolver> direct = DirectConvolver(s, shape)) return *std::move(direct);
  if (MultipliesBfloat16(s.attrs())) return ProductConvolver(s, shape);
  const simd::Element element = TilesOf(s).operand;
  if (simd::HasSmallGroups(element, shape)) return SmallGroupsConvolver(s, shape);
  const std::optional<size_t> form = BestWinogradForm(s, shape);
  return form ? WinogradConvolver(s, shape, *form) : ProductConvolver(s, shape);
}

void OfferBands(KernelSetup& s, const simd::ConvolutionShape& shape, BandForm form) {
  // A product of fewer rows may end in a tile of two, which sums in another order.
  constexpr size_t kFewestPixels = 6;
  if (!form.compute || !s.WantsBands() || shape.width.output < kFewestPixels ||
      static_cast<int64_t>(shape.height.output) != s.output(0).dim(1)) {
    return;
  }
  form.window = shape.height;
  if (form.weight_bytes == 0)
    form.weight_bytes = s.input(1).num_elements() * DataTypeSize(s.input_type(0));
  s.OfferBands(std::move(form));
}

template <Form kForm>
absl::StatusOr<Kernel> Convolution(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(kForm, s.attrs(), s.input(0), s.input(1)));
  const simd::ConvolutionShape shape = geometry.ToSimd();
  s.set_flops(ConvolutionFlops(shape));
  if (MultipliesBfloat16(s.attrs()) && s.input_type(0) == DT_FLOAT && !shape.is_pointwise()) {
    return InvalidArgument("only a 1 x 1 filter with no stride can round its input as it reads it");
  }
  if (s.input_type(1) == DT_INT8) return QuantizingConvolution(s, shape);
  Convolver convolver = ChooseConvolver(s, shape);
  const bool channels_first = geometry.window.layout.channels_first;
  if (!channels_first) OfferBands(s, shape, std::move(convolver.bands));
  return ConvolverKernel(s, std::move(convolver), /*image_input=*/0, channels_first);
}

// Conv is Conv2D or Conv3D on images whose batch dimensions are merged into one.
absl::StatusOr<ConvolutionGeometry> MeasureAnyRank(const AttrMap& attrs, const PartialShape& input,
                                                   const PartialShape& filter) {
  const std::vector<int64_t>& strides = attrs["strides"].Ints();
  const auto rank = static_cast<int>(strides.size());
  if (rank != 4 && rank != 5) {
    return InvalidArgument("strides must have 4 or 5 entries, for 2 or 3 spatial dimensions, got ",
                           strides);
  }
  const int64_t batch_dims = attrs["batch_dims"].Int(), groups = attrs["groups"].Int();
  if (batch_dims < 0 || batch_dims > kMaxRank - rank + 1) {
    return InvalidArgument("batch_dims must be from 0 to ", kMaxRank - rank + 1, ", got ",
                           batch_dims);
  }
  if (groups < 1) return InvalidArgument("groups must be positive, got ", groups);
  const auto first = static_cast<int>(batch_dims);
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape whole, WithRank(input, first + rank - 1, "input"));
  AttrMap plain = attrs;
  plain.Set("data_format", attrs["data_format"].String() == "CHANNELS_FIRST" ? "NCHW" : "NHWC");
  if (attrs["dilations"].Ints().empty()) plain.Set("dilations", Dims(rank, 1));
  const PartialShape images =
      Concatenate({whole.Subshape(0, first).num_elements()}, whole.Subshape(first));
  RUNNEL_ASSIGN_OR_RETURN(
      const ConvolutionGeometry geometry,
      MeasureConvolution(rank == 4 ? Form::k2D : Form::k3D, plain, images, filter));
  if (DimsAgree(geometry.groups, groups)) return geometry;
  return InvalidArgument("groups is ", groups, ", but an input of ", input, " and a filter of ",
                         filter, " make ", geometry.groups);
}

absl::Status AnyRankShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureAnyRank(c.attrs(), c.input(0), c.input(1)));
  const auto batch_dims = static_cast<int>(c.attr("batch_dims").Int());
  const PartialShape batch = c.input(0).unknown_rank() ? PartialShape::OfRank(batch_dims)
                                                       : c.input(0).Subshape(0, batch_dims);
  c.set_output(0, Concatenate(batch, geometry.OutputShape().Subshape(1)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> AnyRankConvolution(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureAnyRank(s.attrs(), s.input(0), s.input(1)));
  const simd::ConvolutionShape shape = geometry.ToSimd();
  s.set_flops(ConvolutionFlops(shape));
  return ConvolverKernel(s, ChooseConvolver(s, shape), /*image_input=*/0,
                         geometry.window.layout.channels_first,
                         static_cast<int>(s.attr("batch_dims").Int()));
}

// It takes channels last.
template <Form kForm>
OpBuilder DefineFused(OpRegistry& registry, absl::string_view name, absl::string_view input,
                      absl::string_view filter) {
  OpBuilder op = registry.Define(name);
  op.Doc("Convolves, then scales, adds and activates.")
      .Input(input)
      .Input(filter)
      .Output("output: T")
      .Attr("strides: list(int)")
      .Attr("rounds_points: bool = false")  // See convolver.h.
      .Shape(ConvolutionShape<kForm>)
      .Kernel(Convolution<kForm>);
  AddPlanarAttrs(op);
  return op;
}

template <Form kForm>
void DefineFusedForms(OpRegistry& registry, absl::string_view plain, absl::string_view rounded) {
  Epilogue::Declare(DefineFused<kForm>(registry, plain, "input: T", "filter: Tweights")
                        .Attr(Epilogue::kWeightsAttr));
  Epilogue::DeclareForBfloat16(
      DefineFused<kForm>(registry, rounded, "input: Tinput", "filter: Tweights")
          .Attr(Epilogue::kWeightsAttr));
}

}  // namespace

void RegisterForwardConvolutionOps(OpRegistry& registry) {
  AddPlanarAttrs(
      registry.Define("Conv2D")
          .Doc(
              "Slides a filter over images, in groups if it has fewer input channels than they do.")
          .Input("input: T")
          .Input("filter: T")
          .Output("output: T")
          .Attr("T: {half, bfloat16, float, double, int32}")
          .Attr("strides: list(int)")
          .Attr("use_cudnn_on_gpu: bool = true")
          .ComputesInFloat()
          .Shape(ConvolutionShape<Form::k2D>)
          .Kernel(Convolution<Form::k2D>));
  AddPlanarAttrs(registry.Define("DepthwiseConv2dNative")
                     .Doc("Slides filters of its own over each channel of a batch of images.")
                     .Input("input: T")
                     .Input("filter: T")
                     .Output("output: T")
                     .Attr("T: {half, bfloat16, float, double}")
                     .Attr("strides: list(int)")
                     .ComputesInFloat()
                     .Shape(ConvolutionShape<Form::kDepthwise>)
                     .Kernel(Convolution<Form::kDepthwise>));
  AddVolumeAttrs(registry.Define("Conv3D")
                     .Doc("Slides a filter over a batch of volumes.")
                     .Input("input: T")
                     .Input("filter: T")
                     .Output("output: T")
                     .Attr("T: {half, bfloat16, float, double}")
                     .ComputesInFloat()
                     .Shape(ConvolutionShape<Form::k3D>)
                     .Kernel(Convolution<Form::k3D>));
  registry.Define("Conv")
      .Doc("Is Conv2D or Conv3D with any number of batch dimensions.")
      .Input("input: T")
      .Input("filter: T")
      .Output("output: T")
      .Attr("T: {half, bfloat16, float, double, int32}")
      .Attr("strides: list(int)")
      .Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}")
      .Attr("explicit_paddings: list(int) = []")
      .Attr("data_format: {'CHANNELS_FIRST', 'CHANNELS_LAST'} = 'CHANNELS_LAST'")
      .Attr("dilations: list(int) = []")
      .Attr("batch_dims: int = 1")
      .Attr("groups: int = 1")
      .ComputesInFloat()
      .Shape(AnyRankShape)
      .Kernel(AnyRankConvolution);
  DefineFusedForms<Form::k2D>(registry, "_FusedConv2D", "_Bfloat16Conv2D");
  DefineFusedForms<Form::kDepthwise>(registry, "_FusedDepthwiseConv2D", "_Bfloat16DepthwiseConv2D");
  OpBuilder quantizing =
      DefineFused<Form::k2D>(registry, "_QuantizingConv2D", "input: T", "filter: int8");
  Epilogue::Declare(quantizing);
}

}  // namespace runnel::internal
