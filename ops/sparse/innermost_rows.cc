#include "runnel/ops/sparse/innermost_rows.h"

#include <algorithm>
#include <utility>

#include "runnel/base/watched_algorithms.h"

namespace runnel::internal {

absl::StatusOr<InnermostRows> InnermostRows::OfSparse(const SparseIndices& indices, IndexSpan shape,
                                                      DataType type, const void* values) {
  RUNNEL_RETURN_IF_ERROR(CountSparseElements(shape.first(shape.size() - 1)).status());
  Dims strides = StridesOver(shape.first(shape.size() - 1));
  strides.push_back(kIgnoredAxis);
  RUNNEL_ASSIGN_OR_RETURN(const EntryList numbers, FindPositions(indices, shape, strides));
  EntryGroups groups({numbers.data(), indices.count, 1}, {0});
  InnermostRows rows{.numbers = ZeroEntries(groups.size()), .values = values};
  for (const int64_t i : Watched(groups.size())) rows.numbers[i] = numbers[groups.FirstOf(i)];
  rows.starts = std::move(groups.starts);
  for (const int64_t i : Watched(indices.count)) {
    if (groups.order[i] == i) continue;
    RUNNEL_ASSIGN_OR_RETURN(rows.sorted_values, Tensor::Allocate(type, {indices.count}));
    RunMover(type, 1).Gather(values, groups.order.data(), indices.count, rows.sorted_values.data());
    rows.values = rows.sorted_values.data();
    break;
  }
  return rows;
}

InnermostRows InnermostRows::OfDense(const TensorShape& shape, const void* values) {
  const int64_t width = shape.dim(-1), count = width == 0 ? 0 : shape.Count(0, -1);
  InnermostRows rows{FirstEntries(count), ZeroEntries(count + 1), values};
  for (const int64_t i : Watched(count + 1)) rows.starts[i] = i * width;
  return rows;
}

CountedVector<InnermostRowPair> PairInnermostRows(const InnermostRows& a, const InnermostRows& b) {
  CountedVector<InnermostRowPair> pairs;
  pairs.reserve(std::max(a.size(), b.size()));
  for (int64_t i = 0, j = 0; i < a.size() || j < b.size();) {
    const bool in_a = j == b.size() || (i < a.size() && a.numbers[i] <= b.numbers[j]);
    const bool in_b = i == a.size() || (j < b.size() && b.numbers[j] <= a.numbers[i]);
    InnermostRowPair pair{in_a ? a.numbers[i] : b.numbers[j]};
    if (in_a) pair.a = {a.starts[i], a.starts[i + 1] - a.starts[i]};
    if (in_b) pair.b = {b.starts[j], b.starts[j + 1] - b.starts[j]};
    WatchedPushBack(pairs, pair);
    i += in_a;
    j += in_b;
  }
  return pairs;
}

}  // namespace runnel::internal
