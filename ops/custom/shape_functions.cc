#include "runnel/ops/custom/shape_functions.h"

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::shape_inference {
namespace {

absl::Status SetOutput(InferenceContext* c, const ShapeHandle& shape) {
  c->set_output(0, shape);
  return absl::OkStatus();
}

absl::Status UnchangedIf(decltype(&InferenceContext::WithRank) rule, InferenceContext* c,
                         int32_t rank) {
  ShapeHandle shape;
  RUNNEL_RETURN_IF_ERROR(rule(c->input(0), rank, &shape));
  return SetOutput(c, shape);
}

}  // namespace

absl::Status UnchangedShape(InferenceContext* c) { return SetOutput(c, c->input(0)); }

absl::Status UnchangedShapeWithRank(InferenceContext* c, int32_t rank) {
  return UnchangedIf(InferenceContext::WithRank, c, rank);
}

absl::Status UnchangedShapeWithRankAtLeast(InferenceContext* c, int32_t rank) {
  return UnchangedIf(InferenceContext::WithRankAtLeast, c, rank);
}

absl::Status UnchangedShapeWithRankAtMost(InferenceContext* c, int32_t rank) {
  return UnchangedIf(InferenceContext::WithRankAtMost, c, rank);
}

absl::Status ScalarShape(InferenceContext* c) { return SetOutput(c, c->Scalar()); }

absl::Status ExplicitShape(InferenceContext* c) {
  PartialShape shape;
  RUNNEL_RETURN_IF_ERROR(c->GetAttr("shape", &shape));
  return SetOutput(c, shape);
}

absl::Status MergeBothInputsShapeFn(InferenceContext* c) {
  ShapeHandle shape;
  RUNNEL_RETURN_IF_ERROR(c->Merge(c->input(0), c->input(1), &shape));
  return SetOutput(c, shape);
}

absl::Status BroadcastBinaryOpShapeFn(InferenceContext* c) {
  const ShapeHandle x = c->input(0), y = c->input(1);
  if (x.unknown_rank() || y.unknown_rank()) return absl::OkStatus();
  Dims sizes(std::max(x.rank(), y.rank()));
  for (int back = 1; back <= std::ssize(sizes); ++back) {
    const int64_t a = back <= x.rank() ? x.dim(-back) : 1;
    const int64_t b = back <= y.rank() ? y.dim(-back) : 1;
    if (a != 1 && b != 1 && !internal::DimsAgree(a, b)) {
      return InvalidArgument("shapes ", x, " and ", y, " do not broadcast");
    }
    sizes[sizes.size() - back] = a == 1 ? b : b == 1 ? a : internal::MergeDims(a, b);
  }
  return SetOutput(c, sizes);
}

absl::Status MatMulShape(InferenceContext* c) {
  const ShapeHandle a = c->input(0), b = c->input(1);
  RUNNEL_RETURN_IF_ERROR(internal::CheckRank(a, 2, "a"));
  RUNNEL_RETURN_IF_ERROR(internal::CheckRank(b, 2, "b"));
  const int rows_axis = c->attrs()["transpose_a"].Bool() ? 1 : 0;
  const int columns_axis = c->attrs()["transpose_b"].Bool() ? 0 : 1;
  if (!internal::DimsAgree(a.dim(1 - rows_axis), b.dim(1 - columns_axis))) {
    return InvalidArgument("inner dimensions differ: a is ", a, ", b is ", b);
  }
  return SetOutput(c, {a.dim(rows_axis), b.dim(columns_axis)});
}

}  // namespace runnel::shape_inference
