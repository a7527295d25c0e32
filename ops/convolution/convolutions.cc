// The convolution ops: their shapes, and the choice of an algorithm.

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
  DefineFusedForms<Form::k2D>(registry, "_FusedConv2D", "_Bfloat16Conv2D");
  DefineFusedForms<Form::kDepthwise>(registry, "_FusedDepthwiseConv2D", "_Bfloat16DepthwiseConv2D");
  OpBuilder quantizing =
      DefineFused<Form::k2D>(registry, "_QuantizingConv2D", "input: T", "filter: int8");
  Epilogue::Declare(quantizing);
}

}  // namespace runnel::internal
