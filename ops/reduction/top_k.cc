// The k largest elements of each row.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/rank_key.h"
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

  const std::byte* Row(const KernelContext& c, int64_t r) const {
    return c.input<std::byte>(0) + r * columns * element_bytes;
  }

  void Give(const KernelContext& c, int64_t r, const Candidate* best) const {
    announce(Row(c, r), best, k, c.output<std::byte>(0) + r * k * element_bytes, index_type,
             c.output<std::byte>(1) + r * k * index_bytes);
  }

  // For k = 1 on many short rows, which vectors take together. ArgMax passes over NaN, so a row
  // whose maximum has the key of NaN goes the usual way.
  void FindBest(const KernelContext& c, int64_t first, int64_t count, Candidate* room) const {
    int32_t positions[kMaxGroups];
    alignas(64) std::byte maxima[kMaxGroups * sizeof(double)];
    Candidate best[kMaxGroups];
    find_largest(Row(c, first), count, columns, positions);
    folds.runs(Row(c, first), maxima, count, columns);
    nominate(maxima, 0, nullptr, count, best);
    for (int64_t i = 0; i < count; ++i) {
      best[i].position = positions[i];
      Give(c, first + i,
           best[i].key != 0 ? &best[i] : Select(Row(c, first + i), room, room + columns));
    }
  }

  void operator()(KernelContext& c) const {
    constexpr int64_t kShortRow = 256;
    const int64_t room = std::min(columns, 2 * k + kBatch);
    const double sorted = static_cast<double>(k == 1 ? 0 : Estimates() ? 2 * Groups() : room);
    c.ParallelFor(rows, 10 + 0.03 * static_cast<double>(columns * element_bytes) + 5 * sorted,
                  [&](int64_t begin, int64_t end) {
                    auto* const candidates =
                        static_cast<Candidate*>(ThreadScratch(2 * room * sizeof(Candidate)));
                    if (k == 1 && columns <= kShortRow) {
                      for (; begin < end; begin += kMaxGroups)
                        FindBest(c, begin, std::min(kMaxGroups, end - begin), candidates);
                    }
                    for (int64_t r = begin; r < end; ++r)
                      Give(c, r, Select(Row(c, r), candidates, candidates + room));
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

absl::StatusOr<Kernel> TopK(KernelSetup& s) {
  const DataType type = s.input_type(0);
  return TopKKernel{
      .folds = simd::FoldLoopsFor(Fold::kMax, RealLaneOf(type)),
      .find_largest = simd::ArgExtremeLoopsFor(Fold::kMax, RealLaneOf(type)).runs,
      .list = simd::BarLoopFor(RealLaneOf(type)),
      .nominate = ForType(RealTypes(), type, []<typename T>() { return &Nominate<T>; }),
      .announce = simd::ForWord(
          DataTypeSize(type), []<typename Word>() { return &Announce<RawElement<sizeof(Word)>>; }),
      .rows = s.input(0).Count(0, -1),
      .columns = s.input(0).dim(-1),
      .k = s.output(0).dim(-1),
      .element_bytes = DataTypeSize(type),
      .index_type = s.output_type(1)};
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
}

}  // namespace runnel::internal
