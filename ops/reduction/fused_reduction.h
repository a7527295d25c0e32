// _FusedReduction, the internal op that reduces an element-wise formula of its inputs.
#pragma once

#include "runnel/graph/attr.h"
#include "runnel/ops/compute/reducer.h"
#include "runnel/ops/elementwise/formula.h"

namespace runnel::internal {

inline constexpr char kFusedReductionOp[] = "_FusedReduction";

// The attrs of a node that reduces `formula` along valid `axes`, to a result of this shape.
AttrMap FusedReductionAttrs(Formula formula, ReductionKind kind, const Dims& axes,
                            const PartialShape& shape);

}  // namespace runnel::internal
