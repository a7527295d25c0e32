// _UnpackWeights, the internal op that stands for a variable which keeps only its packed weights. A
// rewrite has the products read those instead, so it seldom runs.
#pragma once

#include "runnel/graph/attr.h"
#include "runnel/ops/kernel/packed_weights.h"

namespace runnel::internal {

inline constexpr char kUnpackWeightsOp[] = "_UnpackWeights";

AttrMap UnpackWeightsAttrs(const PackedWeights& weights);
MatrixForm MatrixFormOf(const AttrMap& attrs);

}  // namespace runnel::internal
