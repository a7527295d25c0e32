// The ops that give the gradients of convolutions.

#include <cstring>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/convolution/convolution_gradients.h"
#include "runnel/ops/convolution/geometry.h"
#include "runnel/ops/convolution/register.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

using Form = ConvolutionForm;

constexpr int kGradient = 2;

constexpr int RankOf(Form form) { return form == Form::k3D ? 5 : 4; }

absl::Status CheckGradient(Form form, const ShapeContext& c, const PartialShape& image,
                           const PartialShape& filter) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(kGradient), RankOf(form), "out_backprop"));
  RUNNEL_RETURN_IF_ERROR(image.Validate());
  RUNNEL_RETURN_IF_ERROR(filter.Validate());
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(form, c.attrs(), image, filter));
  if (geometry.OutputShape().IsCompatibleWith(c.input(kGradient))) return absl::OkStatus();
  return InvalidArgument("out_backprop is ", c.input(kGradient), ", but convolving an input of ",
                         image, " with a filter of ", filter, " gives ", geometry.OutputShape());
}

// input_sizes is the whole shape, or for Conv2D perhaps only its height and width.
template <Form kForm>
absl::Status InputShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape sizes, c.input_as_shape(0, "input_sizes"));
  if (sizes.unknown_rank()) sizes = PartialShape::OfRank(RankOf(kForm));
  if (kForm == Form::k2D && sizes.rank() == 2) {
    sizes.InsertDim(0, kUnknownDim);
    sizes.InsertDim(ImageLayout::Of(c.attrs(), 2).channel_dim(), c.input(1).dim(2));
  }
  if (sizes.rank() != RankOf(kForm)) {
    return InvalidArgument("input_sizes must have ", RankOf(kForm),
                           kForm == Form::k2D ? " or 2" : "", " elements, got ", sizes);
  }
  sizes.set_dim(0, MergeDims(sizes.dim(0), c.input(kGradient).dim(0)));
  c.set_output(0, sizes);
  return CheckGradient(kForm, c, sizes, c.input(1));
}

template <Form kForm>
absl::Status FilterShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape sizes, c.input_as_shape(1, "filter_sizes"));
  if (sizes.unknown_rank()) sizes = PartialShape::OfRank(RankOf(kForm));
  if (sizes.rank() != RankOf(kForm)) {
    return InvalidArgument("filter_sizes must have ", RankOf(kForm), " elements, got ", sizes);
  }
  c.set_output(0, sizes);
  return CheckGradient(kForm, c, c.input(0), sizes);
}

Kernel Zeros(const KernelSetup& s) {
  return [bytes = s.output(0).num_elements() * DataTypeSize(s.output_type(0))](KernelContext& c) {
    WatchedFill(c.output<char>(), bytes);
  };
}

absl::StatusOr<Kernel> ForInput(Form form, KernelSetup& s) {
  if (s.input(kGradient).num_elements() == 0) return Zeros(s);
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(form, s.attrs(), s.output(0), s.input(1)));
  const simd::ConvolutionShape shape = geometry.ToSimd();
  s.set_flops(ConvolutionFlops(shape));
  if (s.input_type(kGradient) == DT_BFLOAT16) {
    const simd::TileFamily& tiles = simd::Bfloat16Kernels::Best().TilesFor(shape.input_channels);
    if (!SuitsPhases(tiles, shape))
      return InvalidArgument("the tiles on bfloat16 do not suit this shape");
    return ConvolverKernel(s, PhaseConvolver(s, tiles, shape), kGradient, /*channels_first=*/false);
  }
  return ConvolverKernel(s, InputGradient(s, shape), kGradient,
                         geometry.window.layout.channels_first);
}

absl::StatusOr<Kernel> ForFilter(Form form, KernelSetup& s) {
  if (s.input(0).num_elements() == 0 || s.input(kGradient).num_elements() == 0) return Zeros(s);
  RUNNEL_ASSIGN_OR_RETURN(const ConvolutionGeometry geometry,
                          MeasureConvolution(form, s.attrs(), s.input(0), s.output(0)));
  const simd::ConvolutionShape shape = geometry.ToSimd();
  s.set_flops(ConvolutionFlops(shape));
  const DataType type = s.output_type(0);
  const FilterGradient sum = FilterGradient::For(type, shape);

  // Where channels come first, both operands are transposed into the scratch memory.
  const bool transposes = geometry.window.layout.channels_first;
  std::array<StridedCopy, 2> copies;
  std::array<size_t, 3> offsets = {};
  for (int i = 0; transposes && i < 2; ++i) {
    const TensorShape& from = s.input(i * kGradient);
    copies[i] = StridedCopy::Transpose(type, {from.dim(0), from.dim(1), from.Count(2)}, {0, 2, 1});
    offsets[i + 1] = offsets[i] + AlignUp(from.num_elements() * DataTypeSize(type));
  }
  s.ReserveScratch(std::max<size_t>(1, offsets[2] + sum.scratch_bytes));
  return [=](KernelContext& c) {
    char* const scratch = c.scratch<char>();
    if (!transposes) return sum.run(c, c.input(0), c.input(kGradient), c.output(), scratch);
    for (int i = 0; i < 2; ++i) copies[i](c, c.input(i * kGradient), scratch + offsets[i]);
    sum.run(c, scratch, scratch + offsets[1], c.output(), scratch + offsets[2]);
  };
}

template <Form kForm>
void DefinePair(OpRegistry& registry, absl::string_view forward, absl::string_view suffix) {
  OpBuilder for_input = registry.Define(Text(forward, "BackpropInput", suffix));
  for_input
      .Doc(Text("Gives the gradient of ", forward,
                " for its input, which is a transposed convolution."))
      .Parameter(kForm == Form::k3D ? "input_sizes: Tshape" : "input_sizes: int32")
      .Input("filter: T")
      .Attr(kForm == Form::k2D ? "T: {floattype, int32}" : "T: {floattype}")
      .Shape(InputShape<kForm>)
      .Kernel([](KernelSetup& s) { return ForInput(kForm, s); });
  OpBuilder for_filter = registry.Define(Text(forward, "BackpropFilter", suffix));
  for_filter.Doc(Text("Gives the gradient of ", forward, " for its filter."))
      .Input("input: T")
      .Parameter("filter_sizes: int32")
      .Attr("T: {floattype}")
      .Shape(FilterShape<kForm>)
      .Kernel([](KernelSetup& s) { return ForFilter(kForm, s); });
  for (OpBuilder* op : {&for_input, &for_filter}) {
    op->Input("out_backprop: T").Output("output: T").ComputesInFloat();
    if (kForm != Form::k3D) op->Attr("strides: list(int)");
    if (kForm == Form::k2D) op->Attr("use_cudnn_on_gpu: bool = true");
    kForm == Form::k3D ? AddVolumeAttrs(*op) : AddPlanarAttrs(*op);
  }
  if (kForm == Form::k3D) for_input.Attr("Tshape: {int32, int64} = DT_INT32");
}

}  // namespace

void RegisterBackwardConvolutionOps(OpRegistry& registry) {
  DefinePair<Form::k2D>(registry, "Conv2D", "");
  DefinePair<Form::kDepthwise>(registry, "DepthwiseConv2dNative", "");
  DefinePair<Form::k3D>(registry, "Conv3D", "V2");
  AddPlanarAttrs(
      registry.Define("_Bfloat16Conv2DBackpropInput")
          .Doc("Is Conv2DBackpropInput with channels last, and rounds its filter to bfloat16.")
          .Parameter("input_sizes: int32")
          .Input("filter: float")
          .Input("out_backprop: bfloat16")
          .Output("output: float")
          .Attr("strides: list(int)")
          .Shape(InputShape<Form::k2D>)
          .Kernel([](KernelSetup& s) { return ForInput(Form::k2D, s); }));
}

}  // namespace runnel::internal
