// The ops that give the gradients of pooling.

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/nn/pool_gradient_kernel.h"
#include "runnel/ops/nn/pool_window.h"
#include "runnel/ops/nn/register.h"

namespace runnel::internal {
namespace {

using Kind = PoolGradientKind;

Dims ListAttr(const AttrMap& attrs, absl::string_view name) {
  return Dims(attrs[name].Ints().begin(), attrs[name].Ints().end());
}

absl::Status GradientShape(Kind kind, int spatial_rank, ShapeContext& c) {
  PartialShape image = c.input(0);
  if (kind == Kind::kAverage) {
    RUNNEL_ASSIGN_OR_RETURN(image, c.input_as_shape(0, "orig_input_shape"));
    RUNNEL_RETURN_IF_ERROR(image.Validate());
  }
  RUNNEL_ASSIGN_OR_RETURN(image, WithRank(image, spatial_rank + 2, "the original input"));
  std::optional<Dims> ksize = ListAttr(c.attrs(), "ksize"),
                      strides = ListAttr(c.attrs(), "strides");
  if (c.num_inputs() > 3) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(3), 1, "ksize"));
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(4), 1, "strides"));
    ksize = c.input_ints(3);
    strides = c.input_ints(4);
  }
  PartialShape pooled = PartialShape::OfRank(image.rank());
  if (ksize && strides) {
    RUNNEL_ASSIGN_OR_RETURN(const Window window,
                            SlidePoolWindow(c.attrs(), image, spatial_rank, *ksize, *strides));
    pooled = window.OutputShape(window.channels);
  }
  const int gradient = kind == Kind::kAverage ? 1 : 2;
  for (int i = 1; i <= gradient; ++i) {
    const PartialShape& wanted = i == 2 && kind == Kind::kMaxSecondOrder ? image : pooled;
    if (c.input(i).IsCompatibleWith(wanted)) continue;
    return InvalidArgument(i == gradient ? "grad" : "orig_output", " must be ", wanted,
                           " for an input of ", image, ", got ", c.input(i));
  }
  c.set_output(0, kind == Kind::kMaxSecondOrder ? MergeShapes(pooled, c.input(1)) : image);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PoolGradient(Kind kind, int spatial_rank, KernelSetup& s) {
  const TensorShape& image = kind == Kind::kAverage ? s.output(0) : s.input(0);
  RUNNEL_ASSIGN_OR_RETURN(const Window window, SlidePoolWindow(s.attrs(), image, spatial_rank,
                                                               PoolWindowEntries(s, 3, "ksize"),
                                                               PoolWindowEntries(s, 4, "strides")));
  return MakePoolGradientKernel(s, kind, window);
}

template <Kind kKind>
void Define(OpRegistry& registry, absl::string_view name, PoolForm form, absl::string_view doc) {
  // Only MaxPool3DGrad has a type attr of its own for the forward tensors.
  const bool has_two_types = kKind == Kind::kMax && form == PoolForm::k3D;
  OpBuilder op = registry.Define(name);
  if (kKind == Kind::kAverage) {
    op.Parameter("orig_input_shape: int32");
  } else {
    const char* const type = has_two_types ? "TInput" : "T";
    op.Input(Text("orig_input: ", type)).Input(Text("orig_output: ", type));
  }
  op.Doc(doc).Input("grad: T").Output("output: T").ComputesInFloat();
  AddPoolWindow(op, form);
  if (has_two_types) {
    op.Attr("T: {half, bfloat16, float} = DT_FLOAT")
        .Attr("TInput: {half, bfloat16, float} = DT_FLOAT");
  } else {
    op.Attr(kKind == Kind::kMax ? "T: {floattype} = DT_FLOAT" : "T: {floattype}");
  }
  const int rank = SpatialRank(form);
  op.ShapeClosure([=](ShapeContext& c) {
      return GradientShape(kKind, rank, c);
    }).Kernel([=](KernelSetup& s) { return PoolGradient(kKind, rank, s); });
}

}  // namespace

void RegisterBackwardPoolingOps(OpRegistry& registry) {
  using enum Kind;
  using enum PoolForm;
  Define<kMax>(registry, "MaxPoolGrad", k2DWithExplicitPadding,
               "Gives the gradient of MaxPool, which goes to the first maximum of each window.");
  Define<kMax>(registry, "MaxPoolGradV2", k2DFromInputs,
               "Is MaxPoolGrad with the window's size and strides as inputs.");
  Define<kMax>(registry, "MaxPool3DGrad", k3D,
               "Gives the gradient of MaxPool3D, which goes to the first maximum of each window.");
  Define<kMaxSecondOrder>(
      registry, "MaxPoolGradGrad", k2D,
      "Gives the gradient of MaxPoolGrad: the element of `grad` at each window's maximum.");
  Define<kMaxSecondOrder>(registry, "MaxPoolGradGradV2", k2DFromInputs,
                          "Is MaxPoolGradGrad with the window's size and strides as inputs.");
  Define<kMaxSecondOrder>(
      registry, "MaxPool3DGradGrad", k3D,
      "Gives the gradient of MaxPool3DGrad: the element of `grad` at each window's maximum.");
  Define<kAverage>(registry, "AvgPoolGrad", k2D, "Gives the gradient of AvgPool.");
  Define<kAverage>(registry, "AvgPool3DGrad", k3D, "Gives the gradient of AvgPool3D.");
}

}  // namespace runnel::internal
