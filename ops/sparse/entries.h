// Checking, ordering and grouping the entries of a sparse tensor, whatever the type of its values.
// A deadline can stop all of these.
#pragma once

#include <cstdint>

#include "runnel/ops/compute/reducer.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sparse/sparse_tensor.h"

namespace runnel::internal {

using IndexSpan = absl::Span<const int64_t>;
using EntryList = CountedVector<int64_t>;

// A matrix with a row for each entry.
struct SparseIndices {
  IndexSpan operator[](int64_t entry) const { return IndexSpan(data + entry * rank, rank); }
  // A rough time to work on one index.
  double nanoseconds() const { return 3 + static_cast<double>(rank); }

  const int64_t* data;
  int64_t count;
  int64_t rank;
};

// The input that holds a sparse tensor's indices. A vector counts as a matrix of one column.
struct IndicesInput {
  IndicesInput(const KernelSetup& s, int input);

  SparseIndices Of(const KernelContext& c) const { return {c.input<int64_t>(input), count, rank}; }
  // The dense shape, which comes two inputs later.
  IndexSpan ShapeOf(const KernelContext& c) const {
    return IndexSpan(c.input<int64_t>(input + 2), rank);
  }

  int input;
  int64_t count;
  int64_t rank;
};

// CheckSparseTensor for the inputs from `first` on.
absl::StatusOr<SparseSize> CheckSparseInputs(const ShapeContext& c, int first);
// The same for two sparse tensors of one rank, in inputs 0 to 5. Gives the rank.
absl::StatusOr<int64_t> CheckSparsePair(const ShapeContext& c);
// The dense shape that an input holds, with kUnknownDim for what is not known yet. Unlike a
// tensor's shape, it may have any number of elements.
absl::StatusOr<Dims> SparseShapeOf(ShapeContext& c, int input, int64_t rank);

// Negative, zero or positive as `a` comes before `b` in row-major order, is `b`, or comes after it.
inline int CompareIndices(IndexSpan a, IndexSpan b) {
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis]) return a[axis] < b[axis] ? -1 : 1;
  }
  return 0;
}

// A sparse tensor's shape may be far larger than a dense one's.
absl::StatusOr<int64_t> CountSparseElements(IndexSpan shape);
absl::Status CheckIndicesInside(const SparseIndices& indices, IndexSpan shape);
// An error unless the indices are in row-major order, with no repeats.
absl::Status CheckIndicesRise(const SparseIndices& indices);

EntryList ZeroEntries(int64_t count);
// 0, 1, ..., count - 1.
EntryList FirstEntries(int64_t count);

// The stride of an axis whose indices may have any value, and do not count.
inline constexpr int64_t kIgnoredAxis = -1;
// Row-major strides for the axes of `shape` that are not kIgnoredAxis. Their sizes' product must
// fit int64.
Dims StridesOver(IndexSpan shape);
// Each index's dot product with `strides`, after a check that it is inside `shape`.
absl::StatusOr<EntryList> FindPositions(const SparseIndices& indices, IndexSpan shape,
                                        IndexSpan strides);

// The entries in the order of their indices on `axes`, of which the first counts most. Entries that
// agree on those keep their order.
EntryList SortEntries(const SparseIndices& indices, IndexSpan axes);

// Runs of entries that agree on some axes.
struct EntryGroups {
  // `order` must put the entries of each group side by side.
  EntryGroups(const SparseIndices& indices, IndexSpan axes, EntryList order);
  // Sorts the entries first.
  EntryGroups(const SparseIndices& indices, IndexSpan axes);

  int64_t size() const { return std::ssize(starts) - 1; }
  int64_t FirstOf(int64_t group) const { return order[starts[group]]; }
  // The group of each entry.
  EntryList Memberships() const;

  EntryList order;
  EntryList starts;  // Group i is order[starts[i]] to order[starts[i + 1] - 1].
};

// Sets each of `size` results to the sum or the maximum of the values that have its position, or to
// zero if none has. A value whose position is -1 is left out.
void FoldAtPositions(ReductionKind kind, DataType type, const void* values, IndexSpan positions,
                     void* results, int64_t size);

// Moves entries, which are rows of indices and their values, between arrays.
class EntryMover {
 public:
  EntryMover(int64_t rank, DataType type)
      : rank_(rank), indices_(DT_INT64, rank), values_(type, 1) {}

  struct Source {
    const void* indices;
    const void* values;
  };
  struct Target {
    void* indices;
    void* values;
  };

  // Gives two outputs room for `count` entries.
  absl::StatusOr<Target> Allocate(KernelContext& c, int64_t count, int indices = 0,
                                  int values = 1) const;
  // Entry i of `to` is entry sources[i] of `from`.
  void Gather(Source from, IndexSpan sources, Target to) const;
  // Entry i of `from` becomes entry targets[i] of `to`, unless that is -1.
  void Scatter(Source from, IndexSpan targets, Target to) const;

 private:
  int64_t rank_;
  RunMover indices_;
  RunMover values_;
};

}  // namespace runnel::internal
