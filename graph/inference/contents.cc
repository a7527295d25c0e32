#include "runnel/graph/inference/contents.h"

namespace runnel::internal {

PartialShape JoinShapes(const PartialShape& a, const PartialShape& b) {
  if (a.unknown_rank() || a.rank() != b.rank()) return {};
  Dims sizes = a.dim_sizes();
  for (int i = 0; i < a.rank(); ++i) {
    if (sizes[i] != b.dim(i)) sizes[i] = kUnknownDim;
  }
  return sizes;
}

Contents JoinContents(const Contents& a, const Contents& b) {
  if (a.type != b.type) return {};
  Contents joined{.type = a.type,
                  .shape = JoinShapes(a.shape, b.shape),
                  .stored = a.stored ? a.stored : b.stored,
                  .length = a.length == b.length ? a.length : kUnknownDim};
  // A list's unset elements read as zeros of its own declared shape, which the join may lose.
  if ((a.stored && b.stored) || a.shape != b.shape) {
    joined.stored = JoinShapes(a.stored.value_or(a.shape), b.stored.value_or(b.shape));
  }
  return joined;
}

}  // namespace runnel::internal
