// The shapes of batches of matrices, whose last two axes are the rows and the columns.
#pragma once

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal::linalg {

struct MatrixShape {
  // The batch's axes, and then these.
  PartialShape With(const PartialShape& last) const { return Concatenate(batch, last); }
  // The lesser of the rows and the columns.
  int64_t shorter() const;

  PartialShape batch;
  int64_t rows;
  int64_t columns;
};

// The shape of an input, which messages call `name`.
absl::StatusOr<MatrixShape> Matrices(const ShapeContext& c, int input, absl::string_view name);
absl::StatusOr<MatrixShape> SquareMatrices(const ShapeContext& c, int input,
                                           absl::string_view name);

// Takes `rhs` to be the right-hand sides of `equations` equations in the matrices of input 0, whose
// batch is `batch`, and gives all that is then known of it.
enum class Batches : uint8_t { kEqual, kBroadcast };
absl::StatusOr<MatrixShape> RightHandSides(const ShapeContext& c, int rhs,
                                           const PartialShape& batch, int64_t equations,
                                           Batches batches);

// The shape function of an op that makes a square matrix from each.
absl::Status SquareMatrixShape(ShapeContext& c);

}  // namespace runnel::internal::linalg
