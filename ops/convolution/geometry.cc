#include "runnel/ops/convolution/geometry.h"

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

absl::StatusOr<ConvolutionGeometry> MeasureConvolution(ConvolutionForm form, const AttrMap& attrs,
                                                       const PartialShape& image,
                                                       const PartialShape& given_filter) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape filter,
                          WithRank(given_filter, form == ConvolutionForm::k3D ? 5 : 4, "filter"));
  ConvolutionGeometry geometry;
  RUNNEL_ASSIGN_OR_RETURN(
      geometry.window,
      SlideWindow(attrs, image, filter.Subshape(0, -2).dim_sizes(), attrs["strides"].Ints()));
  const int64_t channels = geometry.window.channels;
  const int64_t filter_inputs = filter.dim(-2);
  const auto refuse = [&](const auto&... rule) {
    return InvalidArgument(rule..., ": input is ", image, ", filter is ", filter);
  };
  if (form == ConvolutionForm::kDepthwise) {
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

double ConvolutionFlops(const simd::ConvolutionShape& shape) {
  return 2.0 * shape.output_pixels() * shape.taps() * shape.group_inputs() * shape.output_channels;
}

void AddPlanarAttrs(OpBuilder& op) {
  op.Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}")
      .Attr("explicit_paddings: list(int) = []")
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'")
      .Attr("dilations: list(int) = [1, 1, 1, 1]");
}

void AddVolumeAttrs(OpBuilder& op) {
  op.Attr("strides: list(int) >= 5")
      .Attr("padding: {'SAME', 'VALID'}")
      .Attr("data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'")
      .Attr("dilations: list(int) = [1, 1, 1, 1, 1]");
}

}  // namespace runnel::internal
