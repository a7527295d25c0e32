// XLA's general product, which names the axes that it contracts and those of its batch.
#pragma once

#include "runnel/ops/products/einsum_equation.h"

namespace runnel::internal {

// The equation that `serialized`, an xla.DotDimensionNumbers, stands for. The result has the axes
// of the batch, then the others of `lhs`, then the others of `rhs`.
absl::StatusOr<EinsumEquation> DotEquation(absl::string_view serialized, const PartialShape& lhs,
                                           const PartialShape& rhs);

}  // namespace runnel::internal
