// The Levenshtein distance between the innermost rows of two sparse tensors.

#include <algorithm>
#include <string>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/sparse/innermost_rows.h"
#include "runnel/ops/sparse/register.h"

namespace runnel::internal {
namespace {

constexpr int64_t kStrip = 64;  // The bits of a word.

absl::Status EditDistanceShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t rank, CheckSparsePair(c));
  if (rank == kUnknownDim) return absl::OkStatus();
  if (rank < 2 || rank > kMaxRank) {
    return InvalidArgument("the sparse tensors must have a rank from 2 to ", kMaxRank, ", got ",
                           rank);
  }
  RUNNEL_ASSIGN_OR_RETURN(const Dims a, SparseShapeOf(c, 2, rank));
  RUNNEL_ASSIGN_OR_RETURN(const Dims b, SparseShapeOf(c, 5, rank));
  Dims sizes(rank - 1);
  for (int64_t i = 0; i < rank - 1; ++i) {
    sizes[i] = a[i] == kUnknownDim || b[i] == kUnknownDim ? kUnknownDim : std::max(a[i], b[i]);
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

// Bit i is set if symbol `at` of `a` equals symbol `first + i` of `b`.
template <typename T>
uint64_t Matches(const void* a, int64_t at, const void* b, int64_t first, int64_t count) {
  const T& symbol = static_cast<const T*>(a)[at];
  const T* const others = static_cast<const T*>(b) + first;
  uint64_t bits = 0;
  for (int64_t i = count - 1; i >= 0; --i) bits = 2 * bits + (symbol == others[i]);
  return bits;
}
using MatchLoop = decltype(&Matches<float>);

MatchLoop MatchLoopFor(DataType type) {
  const auto pick = []<typename T>() -> MatchLoop { return &Matches<T>; };
  if (const MatchLoop loop = ForType(InexactTypes::With<std::string>(), type, pick)) return loop;
  const int size = DataTypeSize(type);
  if (size <= 2) return size == 1 ? &Matches<uint8_t> : &Matches<uint16_t>;
  return size == 4 ? &Matches<uint32_t> : &Matches<uint64_t>;
}

// Myers's algorithm, which holds the differences between 64 neighbouring cells of the usual table
// in two words. `steps` carries those along the edge from one strip of b to the next.
int64_t Distance(MatchLoop matches, const void* a, const void* b, const InnermostRowPair& pair,
                 int8_t* steps) {
  WatchedFill(steps, pair.a.size, 1);
  for (int64_t first = 0; first < pair.b.size; first += kStrip) {
    const int64_t count = std::min(kStrip, pair.b.size - first);
    uint64_t rises = ~uint64_t{0}, falls = 0;
    for (const int64_t i : Watched(pair.a.size, 5 + static_cast<double>(count))) {
      const uint64_t equal = matches(a, pair.a.begin + i, b, pair.b.begin + first, count);
      const uint64_t rise_in = steps[i] > 0, fall_in = steps[i] < 0;
      const uint64_t seeds = equal | fall_in;
      const uint64_t reached = (((seeds & rises) + rises) ^ rises) | seeds;
      uint64_t gains = falls | ~(reached | rises), losses = rises & reached;
      steps[i] = static_cast<int8_t>((gains >> (count - 1) & 1) - (losses >> (count - 1) & 1));
      gains = gains << 1 | rise_in;
      losses = losses << 1 | fall_in;
      rises = losses | ~(equal | falls | gains);
      falls = gains & (equal | falls);
    }
  }
  int64_t distance = pair.b.size;
  for (const int64_t i : Watched(pair.a.size)) distance += steps[i];
  return distance;
}

absl::StatusOr<Kernel> EditDistance(KernelSetup& s) {
  s.ReserveScratch(s.input(1).num_elements());
  Dims shape = s.output(0).dim_sizes();
  shape.push_back(std::max(s.ints(2).back(), s.ints(5).back()));
  return [hypothesis = IndicesInput(s, 0), truth = IndicesInput(s, 3), shape,
          count = s.output(0).num_elements(), type = s.input_type(1),
          normalizes = s.attr("normalize").Bool()](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const InnermostRows a,
                            InnermostRows::OfSparse(hypothesis.Of(c), shape, type, c.input(1)));
    RUNNEL_ASSIGN_OR_RETURN(const InnermostRows b,
                            InnermostRows::OfSparse(truth.Of(c), shape, type, c.input(4)));
    const CountedVector<InnermostRowPair> pairs = PairInnermostRows(a, b);
    WatchedFill(c.output<float>(), count);
    const MatchLoop matches = MatchLoopFor(type);
    const double rows = static_cast<double>(std::max<size_t>(pairs.size(), 1));
    const double each = 20 + static_cast<double>(hypothesis.count) / rows *
                                 (5 + static_cast<double>(truth.count) / rows);
    c.ParallelFor(std::ssize(pairs), each, [&](int64_t begin, int64_t end) {
      for (const InnermostRowPair& pair : absl::MakeSpan(pairs).subspan(begin, end - begin)) {
        const auto distance = static_cast<float>(
            Distance(matches, a.values, b.values, pair, c.scratch<int8_t>() + pair.a.begin));
        c.output<float>()[pair.number] =
            normalizes ? distance / static_cast<float>(pair.b.size) : distance;
      }
    });
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterEditDistanceOp(OpRegistry& registry) {
  registry.Define("EditDistance")
      .Doc("Gives the Levenshtein distance between the innermost rows of two sparse tensors.")
      .Input("hypothesis_indices: int64")
      .Input("hypothesis_values: T")
      .Parameter("hypothesis_shape: int64")
      .Input("truth_indices: int64")
      .Input("truth_values: T")
      .Parameter("truth_shape: int64")
      .Output("output: float")
      .Attr("normalize: bool = true")
      .Attr("T: type")
      .ComputesInFloat()
      .Shape(EditDistanceShape)
      .Kernel(EditDistance);
}

}  // namespace runnel::internal
