// The convolution ops: their shapes, and the choice of an algorithm.

#include "runnel/ops/compute/epilogue.h"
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
  if (std::optional<Convolver> direct = DirectConvolver(s, shape)) return *std::move(direct);
  if (s.input_type(0) == DT_BFLOAT16) return ProductConvolver(s, shape);
  const simd::Element element = TilesOf(s).operand;
  if (simd::HasSmallGroups(element, shape)) return SmallGroupsConvolver(s, shape);
  const std::optional<size_t> form = BestWinogradForm(s, shape);
  return form ? WinogradConvolver(s, shape, *form) : ProductConvolver(s, shape);
}

template <Form kForm>
absl::StatusOr<Kernel> Convolution(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(kForm, s.attrs(), s.input(0), s.input(1)));
  const simd::ConvolutionShape shape = geometry.ToSimd();
  s.set_flops(ConvolutionFlops(shape));
  return ConvolverKernel(s, ChooseConvolver(s, shape), /*image_input=*/0,
                         geometry.window.layout.channels_first);
}

// It takes channels last.
template <Form kForm>
OpBuilder DefineFused(OpRegistry& registry, absl::string_view name, absl::string_view input) {
  OpBuilder op = registry.Define(name);
  op.Doc("Convolves, then scales, adds and activates.")
      .Input(input)
      .Input("filter: Tweights")
      .Output("output: T")
      .Attr("strides: list(int)")
      .Attr("rounds_points: bool = false")  // See convolver.h.
      .Shape(ConvolutionShape<kForm>)
      .Kernel(Convolution<kForm>);
  AddPlanarAttrs(op);
  return op;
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
  Epilogue::Declare(DefineFused<Form::k2D>(registry, "_FusedConv2D", "input: T"));
  Epilogue::Declare(DefineFused<Form::kDepthwise>(registry, "_FusedDepthwiseConv2D", "input: T"));
  Epilogue::DeclareForBfloat16(
      DefineFused<Form::k2D>(registry, "_Bfloat16Conv2D", "input: bfloat16"));
  Epilogue::DeclareForBfloat16(
      DefineFused<Form::kDepthwise>(registry, "_Bfloat16DepthwiseConv2D", "input: bfloat16"));
}

}  // namespace runnel::internal
