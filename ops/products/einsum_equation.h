// Reading an Einsum equation against the shapes of its operands.
#pragma once

#include <vector>

#include "runnel/tensor/tensor_shape.h"

namespace runnel::internal {

// Every axis has a label, which is an index into `sizes`. The axes under an ellipsis get labels
// too, lined up from the right; only they may have size 1 in an operand and another size in
// `sizes`.
struct EinsumEquation {
  // If an operand's rank is unknown and decides the output's, `output_rank_known` is false and the
  // rest means nothing.
  static absl::StatusOr<EinsumEquation> Parse(absl::string_view text,
                                              absl::Span<const PartialShape> operands);

  PartialShape OutputShape() const;

  std::vector<Dims> operands;
  Dims output;
  Dims sizes;
  bool output_rank_known = true;
};

}  // namespace runnel::internal
