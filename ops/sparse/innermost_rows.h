// A tensor as a list of its innermost rows, for ops that take each as a set or a sequence.
#pragma once

#include <cstdint>

#include "runnel/ops/sparse/entries.h"

namespace runnel::internal {

// The rows that hold a value, in row-major order.
struct InnermostRows {
  // The rows of a sparse tensor, each with its values in the order of their entries. They are
  // numbered within `shape`, whose last size is not looked at.
  static absl::StatusOr<InnermostRows> OfSparse(const SparseIndices& indices, IndexSpan shape,
                                                DataType type, const void* values);
  static InnermostRows OfDense(const TensorShape& shape, const void* values);

  int64_t size() const { return std::ssize(numbers); }

  EntryList numbers;
  EntryList starts;  // Row i is values[starts[i]] to values[starts[i + 1] - 1].
  const void* values;
  Tensor sorted_values;  // Owns the values, if the tensor's own were not in order.
};

// A row of two tensors, which holds a value in at least one of them.
struct InnermostRowPair {
  struct Range {
    int64_t begin = 0;
    int64_t size = 0;
  };

  int64_t number;
  Range a;
  Range b;
};

CountedVector<InnermostRowPair> PairInnermostRows(const InnermostRows& a, const InnermostRows& b);

}  // namespace runnel::internal
