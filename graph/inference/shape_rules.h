// The checks and the arithmetic that shape functions share. Each passes what is unknown, and
// `name` is what the message calls the value.
#pragma once

#include "runnel/graph/inference/shape_context.h"

namespace runnel::internal {

// `shape`, with `rank` unknown dimensions if its rank was unknown.
absl::StatusOr<PartialShape> WithRank(const PartialShape& shape, int rank, absl::string_view name);
absl::Status CheckRank(const PartialShape& shape, int rank, absl::string_view name);
absl::Status CheckRankAtLeast(const PartialShape& shape, int rank, absl::string_view name);
absl::Status CheckRankAtMost(const PartialShape& shape, int rank, absl::string_view name);

// `axis` in [0, rank), given one in [-rank, rank). `rank` must be known.
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank, absl::string_view name = "axis");

constexpr bool DimsAgree(int64_t a, int64_t b) {
  return a == b || a == kUnknownDim || b == kUnknownDim;
}
// Whichever of two dimensions that agree is known.
constexpr int64_t MergeDims(int64_t a, int64_t b) { return a == kUnknownDim ? b : a; }
// All that either of two compatible shapes knows.
PartialShape MergeShapes(const PartialShape& a, const PartialShape& b);
// The shape that inputs [begin, end) have in common, or an error that gives two that differ.
absl::StatusOr<PartialShape> CommonShape(const ShapeContext& c, int begin, int end);

// For dimensions that are unknown or not negative. A result past kMaxElements saturates there, just
// above the limit, so the check of the output's shape refuses it.
int64_t AddDims(int64_t a, int64_t b);
int64_t MultiplyDims(int64_t a, int64_t b);

// The dimensions of `a`, then those of `b`.
PartialShape Concatenate(const PartialShape& a, const PartialShape& b);

}  // namespace runnel::internal
