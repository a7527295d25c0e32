// A convolution of images that are first padded with their reflection, and perhaps resized before
// that. Tools that optimised frozen graphs wrote these ops. They run the kernels of the plain ones.

#include <memory>
#include <vector>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/convolution/geometry.h"
#include "runnel/ops/image/register.h"
#include "runnel/ops/image/resized_batch.h"
#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {
namespace {

// The images come first, and the paddings and the filter last.
constexpr int kSizeInput = 1;
constexpr int kInputsWithSize = 4;

absl::StatusOr<PartialShape> PaddedShape(ShapeContext& c, PartialShape images, int input) {
  if (!c.input(input).IsCompatibleWith({4, 2}))
    return InvalidArgument("paddings must have shape [4,2], got ", c.input(input));
  const std::optional<Dims> pads = c.input_ints(input);
  if (!pads) return PartialShape{images.dim(0), kUnknownDim, kUnknownDim, images.dim(3)};
  const int64_t skipped = c.attr("mode").String() == "REFLECT";
  for (int i = 0; i < 8; ++i) {
    const int64_t pad = (*pads)[i], size = images.dim(i / 2);
    if (pad == 0) continue;
    if (i < 2 || i >= 6)
      return InvalidArgument("paddings must be 0 for the batch and the channels, got ", *pads);
    if (pad < 0 || (size != kUnknownDim && pad > size - skipped)) {
      return InvalidArgument("paddings must be from 0 to what ", c.attr("mode").String(),
                             " can mirror of ", images, ", got ", *pads);
    }
  }
  for (const int i : {1, 2})
    images.set_dim(i, AddDims(images.dim(i), (*pads)[2 * i] + (*pads)[2 * i + 1]));
  return images;
}

absl::Status FusedShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckImageBatch(c.input(0), "input"));
  RUNNEL_ASSIGN_OR_RETURN(PartialShape images, WithRank(c.input(0), 4, "input"));
  if (c.num_inputs() == kInputsWithSize) {
    RUNNEL_ASSIGN_OR_RETURN(const Dims size, HeightAndWidth(c, kSizeInput, "size"));
    images = {images.dim(0), size[0], size[1], images.dim(3)};
  }
  RUNNEL_ASSIGN_OR_RETURN(images, PaddedShape(c, images, c.num_inputs() - 2));
  RUNNEL_RETURN_IF_ERROR(images.Validate());
  RUNNEL_ASSIGN_OR_RETURN(
      const ConvolutionGeometry geometry,
      MeasureConvolution(ConvolutionForm::k2D, c.attrs(), images, c.input(c.num_inputs() - 1)));
  c.set_output(0, geometry.OutputShape());
  return absl::OkStatus();
}

// ResizeBilinear gives only floats.
absl::StatusOr<PreparedKernel> ResizeDoubles(const KernelSetup& s) {
  const TensorShape& from = s.input(0);
  const TensorShape to = {from.dim(0), s.ints(kSizeInput)[0], s.ints(kSizeInput)[1], from.dim(3)};
  for (const TensorShape* shape : {&from, &to}) RUNNEL_RETURN_IF_ERROR(CheckResizedSides(*shape));
  const auto blends = [&](int i) {
    return LinearBlends({from.dim(i), to.dim(i), s.attr("resize_align_corners").Bool(), false});
  };
  PreparedKernel prepared = {.outputs = {{DT_DOUBLE, to}}};
  prepared.kernel = [from, rows = blends(1), columns = blends(2),
                     row_size = to.Count(2)](KernelContext& c) {
    const int64_t height = std::ssize(rows), channels = from.dim(3);
    c.ParallelFor(from.dim(0) * height, 2.0 * row_size, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const Blend row = rows[line % height];
        const double* const image = c.input<double>(0) + line / height * from.Count(1);
        const double *upper = image + row.low * from.Count(2),
                     *lower = image + row.high * from.Count(2);
        double* output = c.output<double>() + line * row_size;
        for (const int64_t x : Watched(std::ssize(columns), 2.0 * channels)) {
          const int64_t left = columns[x].low * channels, right = columns[x].high * channels;
          for (int64_t i = 0; i < channels; ++i) {
            const double a =
                upper[left + i] + (upper[right + i] - upper[left + i]) * columns[x].fraction;
            const double b =
                lower[left + i] + (lower[right + i] - lower[left + i]) * columns[x].fraction;
            *output++ = a + (b - a) * row.fraction;
          }
        }
      }
    });
  };
  return prepared;
}

// Stage i takes the result of the one before, and the node's input i + 1.
absl::StatusOr<Kernel> FusedKernel(const OpRegistry& registry, KernelSetup& s) {
  const DataType type = s.input_type(0);
  std::vector<PreparedKernel> stages;
  const auto prepare = [&](absl::string_view op, AttrMap attrs) {
    const int other = static_cast<int>(stages.size()) + 1;
    attrs.Set("T", type);
    const NodeSpec node = {
        .name = s.node_name(), .schema = registry.Find(op), .attrs = std::move(attrs)};
    const KernelInput inputs[] = {
        {type, stages.empty() ? s.input(0) : stages.back().outputs[0].shape},
        {s.input_type(other), s.input(other), s.constant(other)}};
    return PrepareKernel({&node, inputs, {&type, 1}, s.session()});
  };
  if (s.num_inputs() == kInputsWithSize) {
    RUNNEL_ASSIGN_OR_RETURN(
        PreparedKernel resize,
        type == DT_DOUBLE
            ? ResizeDoubles(s)
            : prepare("ResizeBilinear", {{"align_corners", s.attr("resize_align_corners")}}));
    stages.push_back(std::move(resize));
  }
  RUNNEL_ASSIGN_OR_RETURN(PreparedKernel pad, prepare("MirrorPad", {{"mode", s.attr("mode")}}));
  stages.push_back(std::move(pad));
  RUNNEL_ASSIGN_OR_RETURN(
      PreparedKernel convolve,
      prepare("Conv2D", {{"strides", s.attr("strides")}, {"padding", s.attr("padding")}}));
  stages.push_back(std::move(convolve));
  s.set_flops(stages.back().flops);
  s.UseTensors();
  return [stages = std::move(stages)](KernelContext& c) -> absl::Status {
    Tensor images = c.input_tensor(0);
    for (int i = 0; i < std::ssize(stages); ++i) {
      Tensor result;
      RUNNEL_RETURN_IF_ERROR(
          stages[i].Run({&images, &c.input_tensor(i + 1)}, {&result, 1}, *c.frame().environment));
      images = std::move(result);
    }
    return c.set_output(0, std::move(images));
  };
}

void AddPaddingAndFilter(const OpRegistry& registry, OpBuilder& op) {
  op.Parameter("paddings: int32").Input("filter: T").Output("output: T");
  op.Attr("mode: {'REFLECT', 'SYMMETRIC'}")
      .Attr("strides: list(int)")
      .Attr("padding: {'SAME', 'VALID'}");
  op.ComputesInFloat().Shape(FusedShape);
  op.Kernel([&registry](KernelSetup& s) { return FusedKernel(registry, s); });
}

}  // namespace

void RegisterResizedConvolutionOps(OpRegistry& registry) {
  AddPaddingAndFilter(registry, registry.Define("FusedPadConv2D")
                                    .Doc("Is MirrorPad and then Conv2D.")
                                    .Input("input: T")
                                    .Attr("T: floattype"));
  AddPaddingAndFilter(registry, registry.Define("FusedResizeAndPadConv2D")
                                    .Doc("Is ResizeBilinear, MirrorPad and then Conv2D.")
                                    .Input("input: T")
                                    .Parameter("size: int32")
                                    .Attr("T: {half, float, double}")
                                    .Attr("resize_align_corners: bool = false"));
}

}  // namespace runnel::internal
