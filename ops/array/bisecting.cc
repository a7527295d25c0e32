// Binary searches in sorted rows. They probe the elements that std::lower_bound and
// std::upper_bound would, and so give TensorFlow's answers even on a row that holds NaN or is not
// sorted.

#include <algorithm>
#include <bit>
#include <cmath>

#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/rank_key.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

absl::Status BoundShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape sorted, WithRank(c.input(0), 2, "sorted_inputs"));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape values, WithRank(c.input(1), 2, "values"));
  if (!DimsAgree(sorted.dim(0), values.dim(0))) {
    return InvalidArgument("sorted_inputs and values must have as many rows, got ", sorted, " and ",
                           values);
  }
  RUNNEL_RETURN_IF_ERROR(CheckCountFits(sorted.dim(1), c.output_type(0), "out_type"));
  c.set_output(0, {MergeDims(sorted.dim(0), values.dim(0)), values.dim(1)});
  return absl::OkStatus();
}

// A probe waits for the one before it, so this many searches take their steps in turn.
constexpr int64_t kAbreast = 8;
// The probes of so many steps stay in L1.
constexpr int kMaxTreeDepth = 11;

// The places [first, first + length] that a value may still have.
struct Interval {
  int64_t middle() const { return first + (length >> 1); }
  // Without a branch, which could not be predicted. An interval of length 0 stays as it is.
  Interval Half(bool upper) const {
    const int64_t mask = -static_cast<int64_t>(upper & (length > 0));
    return {first + (((length >> 1) + 1) & mask), (length + mask) >> 1};
  }

  int64_t first;
  int64_t length;
};

template <bool kUpper, typename T>
bool GoesUp(T probe, T value) {
  return kUpper ? !(value < probe) : probe < value;
}

// Integers compare faster than floating-point numbers. Of the keys of a probe and a value, the
// search goes up if the probe's is greater, or for the upper bound at least as great.
template <bool kUpper, typename T>
uint64_t ProbeKey(T probe) {
  return kUpper && std::isnan(probe) ? ~uint64_t{0} : RankKey(probe);
}
template <bool kUpper, typename T>
uint64_t ValueKey(T value) {
  return !kUpper && std::isnan(value) ? ~uint64_t{0} : RankKey(value);
}

// The first steps of every search in a row. Node i has the children 2 i and 2 i + 1, so a step is a
// load, a comparison and an addition.
template <bool kUpper, typename T>
struct ProbeTree {
  ProbeTree(const T* row, int64_t length, int depth, Interval* room)
      : depth(depth), intervals(room) {
    intervals[1] = {0, length};
    for (int64_t node = 1; node < int64_t{1} << depth; ++node) {
      probes[node] = ProbeKey<kUpper>(row[std::min(intervals[node].middle(), length - 1)]);
      intervals[2 * node] = intervals[node].Half(false);
      intervals[2 * node + 1] = intervals[node].Half(true);
    }
  }

  // Takes the first steps for up to kAbreast values.
  void Descend(const T* values, int64_t count, Interval* places) const {
    uint64_t keys[kAbreast];
    size_t nodes[kAbreast];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kAbreast; ++i) {
      keys[i] = ValueKey<kUpper>(values[std::min(i, count - 1)]);
      nodes[i] = 1;
    }
    for (int step = 0; step < depth; ++step) {
#pragma GCC unroll 8
      for (int64_t i = 0; i < kAbreast; ++i) {
        const uint64_t probe = probes[nodes[i]];
        nodes[i] += nodes[i] + (kUpper ? probe >= keys[i] : probe > keys[i]);
      }
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < kAbreast; ++i) places[i] = intervals[nodes[i]];
  }

  int depth;
  Interval* intervals;  // For each node, and each leaf below them.
  uint64_t probes[1 << kMaxTreeDepth];
};

// Writes the places of `count` values to the output, from position `at` on.
template <bool kUpper, typename T>
void SearchRow(const T* row, int64_t length, const T* values, int64_t count, DataType index_type,
               void* output, int64_t at) {
  const int steps = std::bit_width(static_cast<uint64_t>(length));
  // A node costs about as much as it saves four searches.
  const int depth = std::min<int>(
      {steps, kMaxTreeDepth, static_cast<int>(std::bit_width(static_cast<uint64_t>(count / 4)))});
  Interval root[2];
  const ProbeTree<kUpper, T> tree(
      row, length, depth,
      depth == 0 ? root : static_cast<Interval*>(ThreadScratch(sizeof(Interval) << (depth + 1))));
  for (int64_t first = 0; first < count; first += kAbreast) {
    const int64_t size = std::min(kAbreast, count - first);
    Interval places[kAbreast];
    if (depth > 0) {
      tree.Descend(values + first, size, places);
    } else {
      std::fill_n(places, size, Interval{0, length});
    }
    for (int step = depth; step < steps; ++step) {
      for (int64_t i = 0; i < size; ++i) {
        places[i] = places[i].Half(
            GoesUp<kUpper>(row[std::min(places[i].middle(), length - 1)], values[first + i]));
      }
    }
    for (int64_t i = 0; i < size; ++i)
      StoreIndex(places[i].first, index_type, output, at + first + i);
  }
}

struct Search {
  int64_t row_length;
  int64_t values_in_row;
  DataType index_type;
};

template <bool kUpper, typename T>
void SearchValues(const KernelContext& c, Search search, int64_t begin, int64_t end) {
  for (int64_t row = begin / search.values_in_row; begin < end; ++row) {
    const int64_t count = std::min(end, (row + 1) * search.values_in_row) - begin;
    SearchRow<kUpper>(c.input<T>(0) + row * search.row_length, search.row_length,
                      c.input<T>(1) + begin, count, search.index_type, c.output(), begin);
    begin += count;
  }
}

Kernel Bound(KernelSetup& s, bool upper) {
  const Search search = {s.input(0).dim(1), s.input(1).dim(1), s.output_type(0)};
  const auto loop = ForType(RealTypes(), s.input_type(0), [upper]<typename T>() {
    return upper ? &SearchValues<true, T> : &SearchValues<false, T>;
  });
  const double nanoseconds =
      1 + 0.5 * static_cast<double>(std::bit_width(static_cast<uint64_t>(search.row_length)));
  return [search, loop, nanoseconds, count = s.input(1).num_elements()](KernelContext& c) {
    c.ParallelFor(count, nanoseconds,
                  [&](int64_t begin, int64_t end) { loop(c, search, begin, end); });
  };
}

void DefineBound(OpRegistry& registry, absl::string_view name, bool upper) {
  registry.Define(name)
      .Doc(Text("Finds the ", upper ? "last" : "first",
                " place at which each value could join its sorted row."))
      .Input("sorted_inputs: T")
      .Input("values: T")
      .Output("output: out_type")
      .Attr("T: realnumbertype")
      .Attr("out_type: {int32, int64} = DT_INT32")
      .ComputesInFloat()
      .Shape(BoundShape)
      .Kernel([upper](KernelSetup& s) { return Bound(s, upper); });
}

}  // namespace

void RegisterBisectingOps(OpRegistry& registry) {
  DefineBound(registry, "LowerBound", /*upper=*/false);
  DefineBound(registry, "UpperBound", /*upper=*/true);
}

}  // namespace runnel::internal
