// The k largest elements of each row.

#include <algorithm>
#include <bit>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/rank_key.h"
#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/candidates.h"
#include "runnel/ops/reduction/register.h"
#include "runnel/simd/reduction/ranking.h"

namespace runnel::internal {
namespace {

absl::Status TopKShape(ShapeContext& c) {
  std::optional<int64_t> k;
  if (c.num_inputs() == 1) {
    k = c.attr("k").Int();
  } else {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "k"));
    if (const Tensor* value = c.input_value(1)) k = IntegerView(value->data(), value->dtype())[0];
  }
  PartialShape shape = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "input"));
  const int64_t columns = shape.dim(-1);
  if (k && *k < 0) return InvalidArgument("k must not be negative, got ", *k);
  if (k && columns != kUnknownDim && *k > columns) {
    return InvalidArgument("k is ", *k, ", but the last dimension of ", shape, " is smaller");
  }
  if (columns - 1 > LargestIndex(c.output_type(1))) {
    return InvalidArgument("the positions in the last dimension of ", shape, " do not fit in ",
                           c.output_type(1));
  }
  shape.set_dim(shape.rank() - 1, k.value_or(kUnknownDim));
  c.set_output(0, shape);
  c.set_output(1, shape);
  return absl::OkStatus();
}

// Appends a candidate for the `count` elements from `first` on, or for those at `offsets` from it.
template <typename T>
Candidate* Nominate(const void* row, int64_t first, const int32_t* offsets, int64_t count,
                    Candidate* candidates) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t position = first + (offsets ? offsets[i] : i);
    candidates[i] = {RankKey(static_cast<const T*>(row)[position]), position};
  }
  return candidates + count;
}

template <typename T>
void Announce(const void* row, const Candidate* best, int64_t k, void* values, DataType index_type,
              void* indices) {
  for (const int64_t i : Watched(k)) {
    static_cast<T*>(values)[i] = static_cast<const T*>(row)[best[i].position];
    StoreIndex(best[i].position, index_type, indices, i);
  }
}

// Where the rows and their results lie.
struct Rows {
  const std::byte* input;
  std::byte* values;
  std::byte* indices;
};

struct TopKKernel {
  static constexpr int64_t kBatch = 2048;
  static constexpr int64_t kMaxGroups = 512;

  // The row is dealt out to this many groups. Few enough of their maxima are quick to sort, and
  // with twice k of them only about 1.4 k elements reach the k-th.
  // A long row has enough to fill a vector.
  int64_t Groups() const { return std::max<int64_t>((2 * k + 7) / 8 * 8, columns >= 256 ? 16 : 0); }
  bool Estimates() const { return Groups() <= kMaxGroups && 3 * Groups() <= columns; }

  // Writes the groups' maxima, and returns one that at least k elements reach.
  const std::byte* Estimate(const std::byte* row, std::byte* maxima, Candidate* room) const {
    constexpr int64_t kMaxRows = 1024;
    const int64_t groups = Groups();
    folds.columns(row, maxima, std::min(kMaxRows, columns / groups), groups, groups);
    nominate(maxima, 0, nullptr, groups, room);
    SortCandidates(room, groups, room + groups);
    return maxima + room[k - 1].position * element_bytes;
  }

  // Elements are gathered a batch at a time, if they pass a bar. Whenever twice k have done so, the
  // k best set a new bar. Few pass it unless the row rises, and even then the work is linear.
  const Candidate* Select(const std::byte* row, Candidate* best, Candidate* spare) const {
    alignas(64) std::byte maxima[kMaxGroups * sizeof(double)];
    const std::byte* bar = Estimates() ? Estimate(row, maxima, best) : nullptr;
    bool is_estimate = true;
    Candidate* end = best;
    for (int64_t first = 0; first < columns; first += kBatch) {
      const int64_t count = std::min(kBatch, columns - first);
      int32_t offsets[kBatch];
      if (bar == nullptr) {
        end = nominate(row, first, nullptr, count, end);
      } else {
        end = nominate(row, first, offsets,
                       list(row + first * element_bytes, count, bar, is_estimate, offsets), end);
      }
      NoteWork(static_cast<double>(count));
      if (end - best < 2 * k || first + count == columns) continue;
      SortCandidates(best, end - best, spare);
      end = best + k;
      bar = row + best[k - 1].position * element_bytes;
      is_estimate = false;
    }
    SortCandidates(best, end - best, spare);
    return best;
  }

  const std::byte* Row(const Rows& all, int64_t r) const {
    return all.input + r * columns * element_bytes;
  }

  void Give(const Rows& all, int64_t r, const Candidate* best) const {
    announce(Row(all, r), best, k, all.values + r * k * element_bytes, index_type,
             all.indices + r * k * index_bytes);
  }

  // For k = 1 on many short rows, which vectors take together. ArgMax passes over NaN, so a row
  // whose maximum has the key of NaN goes the usual way.
  void FindBest(const Rows& all, int64_t first, int64_t count, Candidate* room) const {
    int32_t positions[kMaxGroups];
    alignas(64) std::byte maxima[kMaxGroups * sizeof(double)];
    Candidate best[kMaxGroups];
    find_largest(Row(all, first), count, columns, positions);
    folds.runs(Row(all, first), maxima, count, columns);
    nominate(maxima, 0, nullptr, count, best);
    for (int64_t i = 0; i < count; ++i) {
      best[i].position = positions[i];
      Give(all, first + i,
           best[i].key != 0 ? &best[i] : Select(Row(all, first + i), room, room + columns));
    }
  }

  void operator()(KernelContext& c) const {
    Run(c, {c.input<std::byte>(0), c.output<std::byte>(0), c.output<std::byte>(1)});
  }

  void Run(const KernelContext& c, const Rows& all) const {
    constexpr int64_t kShortRow = 256;
    const int64_t room = std::min(columns, 2 * k + kBatch);
    const double sorted = static_cast<double>(k == 1 ? 0 : Estimates() ? 2 * Groups() : room);
    c.ParallelFor(rows, 10 + 0.03 * static_cast<double>(columns * element_bytes) + 5 * sorted,
                  [&](int64_t begin, int64_t end) {
                    auto* const candidates =
                        static_cast<Candidate*>(ThreadScratch(2 * room * sizeof(Candidate)));
                    if (k == 1 && columns <= kShortRow) {
                      for (; begin < end; begin += kMaxGroups)
                        FindBest(all, begin, std::min(kMaxGroups, end - begin), candidates);
                    }
                    for (int64_t r = begin; r < end; ++r)
                      Give(all, r, Select(Row(all, r), candidates, candidates + room));
                  });
  }

  simd::FoldLoops folds;
  decltype(simd::ArgExtremeLoops::runs) find_largest;
  simd::BarLoop list;
  decltype(&Nominate<float>) nominate;
  decltype(&Announce<float>) announce;
  int64_t rows;
  int64_t columns;
  int64_t k;
  int element_bytes;
  DataType index_type;
  int index_bytes = DataTypeSize(index_type);
};

// The input has been arranged so that its dimension `axis` is the last.
TopKKernel KernelAlong(const KernelSetup& s, int axis) {
  const DataType type = s.input_type(0);
  return TopKKernel{
      .folds = simd::FoldLoopsFor(Fold::kMax, RealLaneOf(type)),
      .find_largest = simd::ArgExtremeLoopsFor(Fold::kMax, RealLaneOf(type)).runs,
      .list = simd::BarLoopFor(RealLaneOf(type)),
      .nominate = ForType(RealTypes(), type, []<typename T>() { return &Nominate<T>; }),
      .announce = simd::ForWord(
          DataTypeSize(type), []<typename Word>() { return &Announce<RawElement<sizeof(Word)>>; }),
      .rows = s.input(0).num_elements() / s.input(0).dim(axis),
      .columns = s.input(0).dim(axis),
      .k = s.output(0).dim(axis),
      .element_bytes = DataTypeSize(type),
      .index_type = s.output_type(1)};
}

absl::StatusOr<Kernel> TopK(KernelSetup& s) { return KernelAlong(s, -1); }

// How many candidates XLA leaves of a row of `length`, where it is not asked to pick the best k of
// them: a number of TPU tiles, which is halved while the recall still meets its target.
absl::StatusOr<int64_t> CandidateCount(const AttrMap& attrs, int64_t length, int rank) {
  const int64_t tile = rank == 1 ? 1024 : 128, k = attrs["k"].Int();
  const double recall = attrs["recall_target"].Float();
  if (length <= tile) return length;
  if (k == 1) return tile;
  if (recall == 1) return length;
  const int64_t declared = attrs["reduction_input_size_override"].Int();
  if (declared >= 0 && declared < length) {
    return InvalidArgument("reduction_input_size_override must be at least ", length, ", got ",
                           declared);
  }
  const auto needed =
      static_cast<int64_t>(std::clamp(static_cast<double>(1 - k) / std::log(recall),
                                      static_cast<double>(tile), static_cast<double>(length)));
  const auto share =
      static_cast<int64_t>(std::min(std::bit_floor<uint64_t>(std::max(declared, length) / needed),
                                    std::bit_ceil<uint64_t>(length / tile)));
  if (std::max(declared, length) / needed < 2) return length;
  return std::min(length, ((length + tile - 1) / tile + share - 1) / share * tile);
}

absl::Status ApproxTopKShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  const float recall = c.attr("recall_target").Float();
  if (!(recall > 0 && recall <= 1)) {
    return InvalidArgument("recall_target must be above 0 and at most 1, got ", recall);
  }
  if (shape.unknown_rank()) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attr("reduction_dimension").Int(),
                                                        shape.rank(), "reduction_dimension"));
  const int64_t length = shape.dim(axis);
  int64_t count = c.attr("k").Int();
  if (length != kUnknownDim && (count > length || length > LargestIndex(DT_INT32))) {
    return InvalidArgument("dimension ", axis, " of ", shape, " must be at least k, which is ",
                           count, ", and fit in int32");
  }
  if (!c.attr("aggregate_to_topk").Bool()) {
    RUNNEL_ASSIGN_OR_RETURN(count, CandidateCount(c.attrs(), length, shape.rank()));
  }
  shape.set_dim(axis, count);
  c.set_output(0, shape);
  c.set_output(1, shape);
  return absl::OkStatus();
}

void Negate(float* values, int64_t count) {
  for (const int64_t i : Watched(count, 1)) values[i] = -values[i];
}

// The result is exact. The smallest floats are the largest of their negatives.
absl::StatusOr<Kernel> ApproxTopK(KernelSetup& s) {
  const TensorShape& shape = s.input(0);
  const int given = static_cast<int>(s.attr("reduction_dimension").Int());
  const int axis = given < 0 ? given + shape.rank() : given;
  const int64_t outer = shape.Count(0, axis), inner = shape.Count(axis + 1);
  const bool negates = !s.attr("is_max_k").Bool();
  const TopKKernel select = KernelAlong(s, axis);
  if (inner == 1 && !negates) return select;
  const int64_t size = shape.num_elements(), kept = s.output(0).num_elements();
  s.ReserveScratch((size + 2 * kept) * sizeof(float));
  return [=, in = StridedCopy::Transpose(DT_FLOAT, {outer, select.columns, inner}, {0, 2, 1}),
          out = StridedCopy::Transpose(DT_FLOAT, {outer, inner, select.k}, {0, 2, 1})](
             KernelContext& c) {
    std::byte* const rows = c.scratch<std::byte>();
    const Rows all{rows, rows + size * sizeof(float), rows + (size + kept) * sizeof(float)};
    in(c, c.input(0), rows);
    if (negates) Negate(c.scratch<float>(), size);
    select.Run(c, all);
    out(c, all.values, c.output(0));
    out(c, all.indices, c.output(1));
    if (negates) Negate(c.output<float>(0), kept);
  };
}

}  // namespace

void RegisterTopKOps(OpRegistry& registry) {
  registry.Define("TopKV2")
      .Doc("Gives the k largest elements along the last dimension, in order, and their positions.")
      .Input("input: T")
      .Parameter("k: Tk")
      .Output("values: T")
      .Output("indices: index_type")
      .Attr("sorted: bool = true")
      .Attr("T: {realnumbertype}")
      .Attr("Tk: {int16, int32, int64} = DT_INT32")
      .Attr("index_type: {int16, int32, int64} = DT_INT32")
      .ComputesInFloat()
      .Shape(TopKShape)
      .Kernel(TopK);
  registry.Define("TopK")
      .Doc("Is TopKV2 with k as an attr.")
      .Input("input: T")
      .Output("values: T")
      .Output("indices: int32")
      .Attr("k: int >= 0")
      .Attr("sorted: bool = true")
      .Attr("T: {realnumbertype}")
      .ComputesInFloat()
      .Shape(TopKShape)
      .Kernel(TopK);
  registry.Define("ApproxTopK")
      .Doc(
          "Gives the k largest or smallest elements along a dimension, and their positions, "
          "exactly.")
      .Input("input: T")
      .Output("values: T")
      .Output("indices: int32")
      .Attr("k: int >= 0")
      .Attr("reduction_dimension: int = -1")
      .Attr("recall_target: float = 0.95")
      .Attr("is_max_k: bool = true")
      .Attr("reduction_input_size_override: int = -1")
      .Attr("aggregate_to_topk: bool = true")
      .Attr("T: {half, bfloat16, float}")
      .ComputesInFloat()
      .Shape(ApproxTopKShape)
      .Kernel(ApproxTopK);
}

}  // namespace runnel::internal
