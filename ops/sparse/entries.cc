#include "runnel/ops/sparse/entries.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runnel/base/watched_algorithms.h"

namespace runnel::internal {
namespace {

absl::Status CheckSizes(IndexSpan shape) {
  if (std::ranges::none_of(shape, [](int64_t size) { return size < 0; })) return absl::OkStatus();
  return InvalidArgument("a shape must not hold a negative size, got ", shape);
}

int CompareOn(IndexSpan axes, const int64_t* a, const int64_t* b) {
  for (const int64_t axis : axes) {
    if (a[axis] != b[axis]) return a[axis] < b[axis] ? -1 : 1;
  }
  return 0;
}

bool IsSortedOn(const SparseIndices& indices, IndexSpan axes) {
  for (const int64_t i : Watched(1, indices.count, indices.nanoseconds())) {
    if (CompareOn(axes, indices[i - 1].data(), indices[i].data()) > 0) return false;
  }
  return true;
}

// A stable radix sort. Most axes have no more places than there are entries, and take one pass.
void SortOnAxis(const SparseIndices& indices, int64_t axis, EntryList& order, EntryList& spare) {
  constexpr int kFewestBits = 6, kMostBits = 16;
  const int64_t* const keys = indices.data + axis;
  const int64_t count = indices.count, step = indices.rank;
  int64_t low = keys[0], high = keys[0];
  for (const int64_t i : Watched(count)) {
    low = std::min(low, keys[i * step]);
    high = std::max(high, keys[i * step]);
  }
  const auto offset = [low](int64_t key) {
    return static_cast<uint64_t>(key) - static_cast<uint64_t>(low);
  };
  const int bits = static_cast<int>(std::bit_width(offset(high)));
  if (bits == 0) return;
  const int widest = std::clamp(static_cast<int>(std::bit_width(static_cast<uint64_t>(count))),
                                kFewestBits, kMostBits);
  const int passes = (bits + widest - 1) / widest;
  const int digit_bits = (bits + passes - 1) / passes;
  const uint64_t mask = (uint64_t{1} << digit_bits) - 1;
  for (int shift = 0; shift < bits; shift += digit_bits) {
    EntryList next = ZeroEntries(static_cast<int64_t>(mask) + 1);
    const auto digit = [=](int64_t entry) { return offset(keys[entry * step]) >> shift & mask; };
    for (const int64_t i : Watched(count)) ++next[digit(i)];
    int64_t total = 0;
    for (int64_t& place : next) total += std::exchange(place, total);
    for (const int64_t i : Watched(count)) spare[next[digit(order[i])]++] = order[i];
    order.swap(spare);
  }
}

}  // namespace

IndicesInput::IndicesInput(const KernelSetup& s, int input)
    : input(input), count(s.input(input).dim(0)), rank(s.input(input).Count(1)) {}

absl::StatusOr<SparseSize> CheckSparseInputs(const ShapeContext& c, int first) {
  return CheckSparseTensor(c.input(first), c.input(first + 1), c.input(first + 2));
}

absl::StatusOr<int64_t> CheckSparsePair(const ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize a, CheckSparseInputs(c, 0));
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize b, CheckSparseInputs(c, 3));
  if (DimsAgree(a.rank, b.rank)) return MergeDims(a.rank, b.rank);
  return InvalidArgument("the sparse tensors must have one rank, got ", a.rank, " and ", b.rank);
}

absl::StatusOr<Dims> SparseShapeOf(ShapeContext& c, int input, int64_t rank) {
  Dims sizes = c.input_partial_ints(input).value_or(Dims(rank, kUnknownValue));
  for (int64_t& size : sizes) {
    if (size >= 0) continue;
    if (size != kUnknownValue || c.input_value(input)) {
      return InvalidArgument("a shape must not hold a negative size, got ", size);
    }
    size = kUnknownDim;
  }
  return sizes;
}

absl::StatusOr<int64_t> CountSparseElements(IndexSpan shape) {
  RUNNEL_RETURN_IF_ERROR(CheckSizes(shape));
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (!__builtin_mul_overflow(count, size, &count)) continue;
    return InvalidArgument("the shape ", shape, " has more elements than int64 can count");
  }
  return count;
}

absl::Status CheckIndicesInside(const SparseIndices& indices, IndexSpan shape) {
  RUNNEL_RETURN_IF_ERROR(CheckSizes(shape));
  for (const int64_t i : Watched(indices.count, indices.nanoseconds())) {
    for (int64_t axis = 0; axis < indices.rank; ++axis) {
      if (!IsBelow(indices[i][axis], shape[axis])) return IndexOutside(i, indices[i], shape);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckIndicesRise(const SparseIndices& indices) {
  for (const int64_t i : Watched(1, indices.count, indices.nanoseconds())) {
    const int order = CompareIndices(indices[i - 1], indices[i]);
    if (order >= 0) return IndexOutOfOrder(i, indices[i], order == 0);
  }
  return absl::OkStatus();
}

EntryList ZeroEntries(int64_t count) { return WatchedZeros<EntryList>(count); }

EntryList FirstEntries(int64_t count) {
  EntryList entries = ZeroEntries(count);
  for (const int64_t i : Watched(count)) entries[i] = i;
  return entries;
}

Dims StridesOver(IndexSpan shape) {
  Dims strides(shape.size(), kIgnoredAxis);
  // Where some size is 0, no index is inside the shape, and the other sizes may be huge.
  int64_t stride = std::ranges::count(shape, 0) > 0 ? 0 : 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != kIgnoredAxis) strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  return strides;
}

absl::StatusOr<EntryList> FindPositions(const SparseIndices& indices, IndexSpan shape,
                                        IndexSpan strides) {
  RUNNEL_RETURN_IF_ERROR(CheckSizes(shape));
  EntryList positions = ZeroEntries(indices.count);
  const int64_t rank = indices.rank;
  for (const auto [at, size] : Pieces(indices.count, indices.nanoseconds())) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t stride = strides[axis], limit = shape[axis];
      const int64_t* const column = indices.data + axis;
      for (int64_t i = at; stride != kIgnoredAxis && i < at + size; ++i) {
        if (!IsBelow(column[i * rank], limit)) return IndexOutside(i, indices[i], shape);
        positions[i] += column[i * rank] * stride;
      }
    }
  }
  return positions;
}

EntryList SortEntries(const SparseIndices& indices, IndexSpan axes) {
  EntryList order = FirstEntries(indices.count);
  if (IsSortedOn(indices, axes)) return order;
  EntryList spare = ZeroEntries(indices.count);
  for (size_t i = axes.size(); i-- > 0;) SortOnAxis(indices, axes[i], order, spare);
  return order;
}

EntryGroups::EntryGroups(const SparseIndices& indices, IndexSpan axes)
    : EntryGroups(indices, axes, SortEntries(indices, axes)) {}

EntryGroups::EntryGroups(const SparseIndices& indices, IndexSpan axes, EntryList sorted)
    : order(std::move(sorted)), starts(ZeroEntries(indices.count + 1)) {
  int64_t groups = std::min<int64_t>(indices.count, 1);
  // There is no branch on where a group ends, since that cannot be predicted.
  for (const int64_t i : Watched(1, indices.count, indices.nanoseconds())) {
    const IndexSpan before = indices[order[i - 1]], index = indices[order[i]];
    int64_t difference = 0;
    for (const int64_t axis : axes) difference |= before[axis] ^ index[axis];
    starts[groups] = i;
    groups += difference != 0;
  }
  starts[groups] = indices.count;
  starts.resize(groups + 1);
}

EntryList EntryGroups::Memberships() const {
  EntryList groups = ZeroEntries(std::ssize(order));
  int64_t group = 0;
  for (const int64_t i : Watched(std::ssize(order))) {
    group += i == starts[group + 1];
    groups[order[i]] = group;
  }
  return groups;
}

void FoldAtPositions(ReductionKind kind, DataType type, const void* values, IndexSpan positions,
                     void* results, int64_t size) {
  const Reducer reducer = Reducer::For(kind, type);
  const auto total_bytes = static_cast<int64_t>(reducer.total_bytes);
  const bool is_in_place = reducer.totals_are_results;
  auto wider = WatchedZeros<CountedVector<char>>(is_in_place ? 0 : size * total_bytes);
  char* const totals = is_in_place ? static_cast<char*>(results) : wider.data();
  if (is_in_place) WatchedFill(totals, size * total_bytes);
  // A maximum starts from one of its own values.
  if (kind == ReductionKind::kMax) {
    RunMover(type, 1).Scatter(values, positions.data(), std::ssize(positions), totals);
  }
  constexpr int64_t kPairs = 512;
  for (int64_t at = 0, from[kPairs], to[kPairs]; at < std::ssize(positions);) {
    size_t count = 0;
    for (const int64_t end = std::min<int64_t>(at + kPairs, std::ssize(positions)); at < end;
         ++at) {
      from[count] = at;
      to[count] = positions[at];
      count += positions[at] >= 0;
    }
    reducer.scatter(values, {from, to, count}, 1, 1, totals);
    NoteWork(kPairs * kStepNanoseconds);
  }
  for (const auto [at, count] : Pieces(is_in_place ? 0 : size)) {
    reducer.Finish(totals + at * total_bytes, static_cast<char*>(results) + at * ElementBytes(type),
                   count, 1);
  }
}

absl::StatusOr<EntryMover::Target> EntryMover::Allocate(KernelContext& c, int64_t count,
                                                        int indices, int values) const {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(indices, {count, rank_}));
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(values, {count}));
  return Target{c.output(indices), c.output(values)};
}

void EntryMover::Gather(Source from, IndexSpan sources, Target to) const {
  indices_.Gather(from.indices, sources.data(), std::ssize(sources), to.indices);
  values_.Gather(from.values, sources.data(), std::ssize(sources), to.values);
}

void EntryMover::Scatter(Source from, IndexSpan targets, Target to) const {
  indices_.Scatter(from.indices, targets.data(), std::ssize(targets), to.indices);
  values_.Scatter(from.values, targets.data(), std::ssize(targets), to.values);
}

}  // namespace runnel::internal
