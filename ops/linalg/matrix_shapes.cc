#include "runnel/ops/linalg/matrix_shapes.h"

#include <algorithm>

#include "runnel/ops/compute/broadcast.h"

namespace runnel::internal::linalg {

int64_t MatrixShape::shorter() const {
  // An unknown size is negative.
  return rows == 0 || columns == 0 ? 0 : std::min(rows, columns);
}

absl::StatusOr<MatrixShape> Matrices(const ShapeContext& c, int input, absl::string_view name) {
  const PartialShape& shape = c.input(input);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 2, name));
  return MatrixShape{shape.Subshape(0, -2), shape.dim(-2), shape.dim(-1)};
}

absl::StatusOr<MatrixShape> SquareMatrices(const ShapeContext& c, int input,
                                           absl::string_view name) {
  RUNNEL_ASSIGN_OR_RETURN(MatrixShape shape, Matrices(c, input, name));
  if (!DimsAgree(shape.rows, shape.columns)) {
    return InvalidArgument(name, " must hold square matrices, got shape ", c.input(input));
  }
  shape.rows = shape.columns = MergeDims(shape.rows, shape.columns);
  return shape;
}

absl::StatusOr<MatrixShape> RightHandSides(const ShapeContext& c, int rhs,
                                           const PartialShape& batch, int64_t equations,
                                           Batches batches) {
  RUNNEL_ASSIGN_OR_RETURN(MatrixShape sides, Matrices(c, rhs, "rhs"));
  if (!DimsAgree(sides.rows, equations)) {
    return InvalidArgument("rhs must have ", equations, " rows for matrices of shape ", c.input(0),
                           ", got shape ", c.input(rhs));
  }
  sides.rows = MergeDims(sides.rows, equations);
  if (batches == Batches::kBroadcast) {
    if (absl::StatusOr<PartialShape> both = BroadcastShapes(batch, sides.batch); both.ok()) {
      sides.batch = *std::move(both);
      return sides;
    }
  } else if (batch.IsCompatibleWith(sides.batch)) {
    sides.batch = MergeShapes(batch, sides.batch);
    return sides;
  }
  return InvalidArgument(
      "the batch dimensions must ", batches == Batches::kBroadcast ? "broadcast" : "be equal",
      ", got matrices of shape ", c.input(0), " and rhs of shape ", c.input(rhs));
}

absl::Status SquareMatrixShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const MatrixShape a, SquareMatrices(c, 0, "input"));
  c.set_output(0, a.With({a.rows, a.rows}));
  return absl::OkStatus();
}

}  // namespace runnel::internal::linalg
