// A sparse tensor is three inputs: indices [entries, rank], values [entries] and its shape [rank].
#pragma once

#include <cstdint>

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

// Either may be kUnknownDim.
struct SparseSize {
  int64_t entries;
  int64_t rank;
};

inline absl::StatusOr<SparseSize> CheckSparseTensor(const PartialShape& indices,
                                                    const PartialShape& values,
                                                    const PartialShape& shape) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(indices, 2, "the indices"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(values, 1, "the values"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(shape, 1, "the dense shape"));
  if (!DimsAgree(indices.dim(0), values.dim(0))) {
    return InvalidArgument("there are ", indices.dim(0), " indices, but ", values.dim(0),
                           " values");
  }
  if (!DimsAgree(indices.dim(1), shape.dim(0))) {
    return InvalidArgument("the indices are for rank ", indices.dim(1),
                           ", but the dense shape has rank ", shape.dim(0));
  }
  return SparseSize{MergeDims(indices.dim(0), values.dim(0)),
                    MergeDims(indices.dim(1), shape.dim(0))};
}

// Whether `index` is in [0, size), where `size` is not negative.
constexpr bool IsBelow(int64_t index, int64_t size) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
}

inline absl::Status IndexOutside(int64_t entry, absl::Span<const int64_t> index,
                                 absl::Span<const int64_t> shape) {
  return InvalidArgument("index ", index, " (entry ", entry, ") is outside the shape ", shape);
}

inline absl::Status IndexOutOfOrder(int64_t entry, absl::Span<const int64_t> index,
                                    bool is_repeated) {
  return InvalidArgument(
      "index ", index, " (entry ", entry, ") is ",
      is_repeated ? "repeated" : "out of order; SparseReorder sorts a sparse tensor");
}

}  // namespace runnel::internal
