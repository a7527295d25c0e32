// The convolution ops: their shapes, and the choice of an algorithm.

#include <cstring>

#include "runnel/graph/shape_rules.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/convolution/register.h"
#include "runnel/ops/shared/epilogue.h"
#include "runnel/ops/shared/window.h"

namespace runnel::internal {
namespace {

enum class Form { k2D, kDepthwise, k3D };

struct Geometry {
  PartialShape OutputShape() const { return window.OutputShape(output_channels); }

  // Needs every size to be known.
  simd::ConvolutionShape ToSimd() const {
    return {.batch = static_cast<size_t>(window.batch),
            .planes = window.axes[0].ToSimd(),
            .height = window.axes[1].ToSimd(),
            .width = window.axes[2].ToSimd(),
            .input_channels = static_cast<size_t>(window.channels),
            .output_channels = static_cast<size_t>(output_channels),
            .groups = static_cast<size_t>(groups)};
  }

  Window window;
  int64_t output_channels = kUnknownDim;
  int64_t groups = kUnknownDim;
};

absl::StatusOr<Geometry> Measure(Form form, const AttrMap& attrs, const PartialShape& image,
                                 const PartialShape& given_filter) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape filter,
                          WithRank(given_filter, form == Form::k3D ? 5 : 4, "filter"));
  Geometry geometry;
  RUNNEL_ASSIGN_OR_RETURN(
      geometry.window,
      SlideWindow(attrs, image, filter.Subshape(0, -2).dim_sizes(), attrs["strides"].Ints()));
  const int64_t channels = geometry.window.channels;
  const int64_t filter_inputs = filter.dim(-2);
  const auto refuse = [&](const auto&... rule) {
    return InvalidArgument(rule..., ": input is ", image, ", filter is ", filter);
  };
  if (form == Form::kDepthwise) {
    if (!DimsAgree(channels, filter_inputs)) return refuse("the numbers of channels differ");
    geometry.groups = MergeDims(channels, filter_inputs);
    geometry.output_channels = MultiplyDims(geometry.groups, filter.dim(-1));
    return geometry;
  }
  geometry.output_channels = filter.dim(-1);
  if (filter_inputs == 0) return refuse("the filter must have at least one input channel");
  if (channels == kUnknownDim || filter_inputs == kUnknownDim) return geometry;
  if (channels == 0 || channels % filter_inputs != 0) {
    return refuse("the input's channels must be a positive multiple of the filter's");
  }
  geometry.groups = channels / filter_inputs;
  if (filter.dim(-1) != kUnknownDim && filter.dim(-1) % geometry.groups != 0) {
    return refuse("the output channels must divide into ", geometry.groups, " groups");
  }
  return geometry;
}

template <Form kForm>
absl::Status ConvolutionShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Geometry geometry,
                          Measure(kForm, c.attrs(), c.input(0), c.input(1)));
  c.set_output(0, geometry.OutputShape());
  return Epilogue(c.attrs()).CheckShapes(c, geometry.OutputShape());
}

double Flops(const simd::ConvolutionShape& shape) {
  return 2.0 * shape.output_pixels() * shape.taps() * shape.group_inputs() * shape.output_channels;
}

Convolver ChooseConvolver(KernelSetup& s, const simd::ConvolutionShape& shape, bool planar) {
  if (s.output_type(0) != DT_FLOAT) return TypedConvolver(s.output_type(0), shape);
  if (planar && shape.groups > 1 && shape.group_inputs() == 1) return DepthwiseConvolver(s, shape);
  const int side = Epilogue(s.attrs()).HasConstantWeights(s) ? BestWinogradSide(shape) : 0;
  return side == 0 ? ProductConvolver(s, shape) : WinogradConvolver(s, shape, side);
}

template <Form kForm>
absl::StatusOr<Kernel> Convolution(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const Geometry geometry,
                          Measure(kForm, s.attrs(), s.input(0), s.input(1)));
  const simd::ConvolutionShape shape = geometry.ToSimd();
  s.set_flops(Flops(shape));
  return ConvolverKernel(s, ChooseConvolver(s, shape, kForm != Form::k3D), /*image_input=*/0,
                         geometry.window.layout.channels_first);
}

// input_sizes is the whole shape, or only its height and width.
absl::Status BackpropInputShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape sizes, c.input_as_shape(0, "input_sizes"));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape gradient, WithRank(c.input(2), 4, "out_backprop"));
  const ImageLayout layout = ImageLayout::Of(c.attrs(), 2);
  if (sizes.unknown_rank()) sizes = PartialShape::OfRank(4);
  if (sizes.rank() == 2) {
    sizes.InsertDim(0, kUnknownDim);
    sizes.InsertDim(layout.channel_dim(), c.input(1).dim(2));
  }
  if (sizes.rank() != 4)
    return InvalidArgument("input_sizes must have 4 or 2 elements, got ", sizes);
  sizes.set_dim(0, MergeDims(sizes.dim(0), gradient.dim(0)));
  RUNNEL_RETURN_IF_ERROR(sizes.Validate());
  RUNNEL_ASSIGN_OR_RETURN(const Geometry geometry,
                          Measure(Form::k2D, c.attrs(), sizes, c.input(1)));
  if (!geometry.OutputShape().IsCompatibleWith(gradient)) {
    return InvalidArgument("out_backprop is ", gradient, ", but convolving an input of ", sizes,
                           " with a filter of ", c.input(1), " gives ", geometry.OutputShape());
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> BackpropInput(KernelSetup& s) {
  if (s.input(2).num_elements() == 0) {
    return [bytes = s.output(0).num_elements() * DataTypeSize(s.output_type(0))](KernelContext& c) {
      std::memset(c.output(), 0, bytes);
    };
  }
  RUNNEL_ASSIGN_OR_RETURN(const Geometry geometry,
                          Measure(Form::k2D, s.attrs(), s.output(0), s.input(1)));
  const simd::ConvolutionShape shape = geometry.ToSimd();
  s.set_flops(Flops(shape));
  return ConvolverKernel(s, TransposedConvolver(s, shape), /*image_input=*/2,
                         geometry.window.layout.channels_first);
}

// The attrs that the two-dimensional ops end with.
void AddPlanarAttrs(OpBuilder& op) {
  op.Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}")
      .Attr("explicit_paddings: list(int) = []")
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'")
      .Attr("dilations: list(int) = [1, 1, 1, 1]");
}

// It takes channels last.
template <Form kForm>
void DefineFused(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Doc("Convolves, then scales, adds and activates.")
      .Input("input: float")
      .Input("filter: float")
      .Output("output: float")
      .Attr("strides: list(int)")
      .Shape(ConvolutionShape<kForm>)
      .Kernel(Convolution<kForm>);
  AddPlanarAttrs(op);
  Epilogue::Declare(op);
}

}  // namespace

void RegisterConvolutionOps(OpRegistry& registry) {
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
  AddPlanarAttrs(
      registry.Define("Conv2DBackpropInput")
          .Doc("Gives the gradient of Conv2D for its input, which is a transposed convolution.")
          .Parameter("input_sizes: int32")
          .Input("filter: T")
          .Input("out_backprop: T")
          .Output("output: T")
          .Attr("T: {half, bfloat16, float, double, int32}")
          .Attr("strides: list(int)")
          .Attr("use_cudnn_on_gpu: bool = true")
          .ComputesInFloat()
          .Shape(BackpropInputShape)
          .Kernel(BackpropInput));
  registry.Define("Conv3D")
      .Doc("Slides a filter over a batch of volumes.")
      .Input("input: T")
      .Input("filter: T")
      .Output("output: T")
      .Attr("T: {half, bfloat16, float, double}")
      .Attr("strides: list(int) >= 5")
      .Attr("padding: {'SAME', 'VALID'}")
      .Attr("data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'")
      .Attr("dilations: list(int) = [1, 1, 1, 1, 1]")
      .ComputesInFloat()
      .Shape(ConvolutionShape<Form::k3D>)
      .Kernel(Convolution<Form::k3D>);
  DefineFused<Form::k2D>(registry, "_FusedConv2D");
  DefineFused<Form::kDepthwise>(registry, "_FusedDepthwiseConv2D");
}

}  // namespace runnel::internal
