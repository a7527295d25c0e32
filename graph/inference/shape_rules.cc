#include "runnel/graph/inference/shape_rules.h"

#include <algorithm>

namespace runnel::internal {
namespace {

constexpr int64_t kTooLarge = kMaxElements + 1;

}  // namespace

absl::StatusOr<PartialShape> WithRank(const PartialShape& shape, int rank, absl::string_view name) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(shape, rank, name));
  return shape.unknown_rank() ? PartialShape::OfRank(rank) : shape;
}

absl::Status CheckRank(const PartialShape& shape, int rank, absl::string_view name) {
  if (shape.unknown_rank() || shape.rank() == rank) return absl::OkStatus();
  if (rank == 0) return InvalidArgument(name, " must be a scalar, got shape ", shape);
  return InvalidArgument(name, " must have rank ", rank, ", got shape ", shape);
}

absl::Status CheckRankAtLeast(const PartialShape& shape, int rank, absl::string_view name) {
  if (shape.unknown_rank() || shape.rank() >= rank) return absl::OkStatus();
  return InvalidArgument(name, " must have rank ", rank, " or more, got shape ", shape);
}

absl::Status CheckRankAtMost(const PartialShape& shape, int rank, absl::string_view name) {
  if (shape.rank() <= rank) return absl::OkStatus();
  return InvalidArgument(name, " must have rank ", rank, " or less, got shape ", shape);
}

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank, absl::string_view name) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  return InvalidArgument(name, " ", axis, " is not in [", -rank, ", ", rank, ")");
}

PartialShape MergeShapes(const PartialShape& a, const PartialShape& b) {
  if (a.unknown_rank()) return b;
  Dims sizes = a.dim_sizes();
  for (int i = 0; i < a.rank(); ++i) sizes[i] = MergeDims(sizes[i], b.dim(i));
  return sizes;
}

absl::StatusOr<PartialShape> CommonShape(const ShapeContext& c, int begin, int end) {
  PartialShape common;
  for (int i = begin; i < end; ++i) {
    if (!common.IsCompatibleWith(c.input(i))) {
      return InvalidArgument("inputs must have one shape, got ", common, " and then ", c.input(i),
                             " at input ", i);
    }
    if (!common.IsFullyDefined()) common = MergeShapes(common, c.input(i));
  }
  return common;
}

int64_t AddDims(int64_t a, int64_t b) {
  if (a == kUnknownDim || b == kUnknownDim) return kUnknownDim;
  int64_t sum;
  return __builtin_add_overflow(a, b, &sum) ? kTooLarge : std::min(sum, kTooLarge);
}

int64_t MultiplyDims(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a == kUnknownDim || b == kUnknownDim) return kUnknownDim;
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? kTooLarge : std::min(product, kTooLarge);
}

PartialShape Concatenate(const PartialShape& a, const PartialShape& b) {
  PartialShape joined = a;
  joined.AppendShape(b);
  return joined;
}

}  // namespace runnel::internal
