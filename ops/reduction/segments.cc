// Reductions over runs of rows that share an id.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/index_lists.h"
#include "runnel/ops/compute/reducer.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/register.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

absl::Status SegmentShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "data"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "segment_ids"));
  if (!DimsAgree(shape.dim(0), c.input(1).dim(0))) {
    return InvalidArgument("segment_ids must have an entry for each row of data, got shapes ",
                           c.input(1), " and ", shape);
  }
  shape.set_dim(0, kUnknownDim);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// One more than the last id.
absl::StatusOr<int64_t> CountSegments(const IndexList& ids) {
  const int64_t rows = ids.count;
  if (rows == 0) return 0;
  if (ids[0] < 0) return InvalidArgument("segment_ids must not be negative, got ", ids[0]);
  if (const int64_t i = ids.FirstUnsorted(); i < rows) {
    return InvalidArgument("segment_ids must be sorted, but segment_ids[", i, "] is ", ids[i],
                           " after ", ids[i - 1]);
  }
  if (ids[rows - 1] >= kMaxElements) {
    return InvalidArgument("segment id ", ids[rows - 1], " is too large");
  }
  return ids[rows - 1] + 1;
}

struct SegmentKernel {
  absl::Status operator()(KernelContext& c) const {
    const int64_t rows = data.dim(0);
    const IndexList ids{c.input(1), id_type, rows};
    RUNNEL_ASSIGN_OR_RETURN(const int64_t segments, CountSegments(ids));
    TensorShape shape = data;
    shape.set_dim(0, segments);
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    if (shape.num_elements() == 0) return absl::OkStatus();

    const double row_bytes = static_cast<double>(width * reducer.element_bytes);
    c.ParallelFor(rows, 2 + row_bytes / simd::Core().bytes_per_nanosecond,
                  [&](int64_t begin, int64_t end) { ReduceSegments(c, ids, begin, end); });
    return absl::OkStatus();
  }

  // A segment, and the empty ones before it, belong to the range of rows that holds its first.
  // Small segments take so little time that the totals of neighbours are finished together.
  void ReduceSegments(const KernelContext& c, const IndexList& ids, int64_t begin,
                      int64_t end) const {
    // Longer segments of narrow rows gain from the rearranging in Reducer::FoldColumns.
    const int64_t small_rows = width > Reducer::kTile ? 0 : width == 1 ? 16 : 127;
    const size_t row_bytes = width * reducer.element_bytes;
    TotalsTile tile;
    size_t held = 0;  // The totals of the segments just before `segment`.
    while (begin > 0 && begin < end && ids[begin] == ids[begin - 1]) ++begin;
    int64_t segment = begin == 0 ? 0 : ids[begin - 1] + 1;
    const auto finish = [&](int64_t terms) {
      reducer.Finish(tile.bytes,
                     c.output<std::byte>() + segment * row_bytes - held * reducer.element_bytes,
                     held, terms);
      NoteWork(static_cast<double>(small_rows * held));
      held = 0;
    };
    while (begin < end) {
      const int64_t count = ids[begin] == segment ? ids.EndOfRun(begin) - begin : 0;
      const bool is_small = count > 0 && count <= small_rows;
      if (held > 0 && (!is_small || held + width > Reducer::kTile)) finish(0);
      if (is_small) {
        reducer.elements.columns(c.input<std::byte>(0) + begin * row_bytes,
                                 tile.bytes + held * reducer.total_bytes, count, width, width);
        held += width;
      } else {
        ReduceRows(c, begin, count, segment);
      }
      ++segment;
      begin += count;
      if (held > 0 && (kind == ReductionKind::kMean || begin >= end)) finish(count);
    }
  }

  void ReduceRows(const KernelContext& c, size_t first, size_t count, size_t segment) const {
    const size_t row_bytes = width * reducer.element_bytes;
    std::byte* output = c.output<std::byte>() + segment * row_bytes;
    if (count == 0 && kind != ReductionKind::kProduct) {
      WatchedFill(output, row_bytes);
      return;
    }
    TotalsTile tile;
    for (size_t column = 0; column < width; column += Reducer::kTile) {
      const size_t offset = column * reducer.element_bytes;
      const size_t columns = std::min(Reducer::kTile, width - column);
      void* const totals = reducer.totals_are_results ? output + offset : tile.bytes;
      FoldColumns(c, {first * width + column, count, columns, width}, totals);
      if (!reducer.totals_are_results) reducer.Finish(totals, output + offset, columns, count);
    }
  }

  // A long segment is folded in parts, between which the run can stop.
  void FoldColumns(const KernelContext& c, Reducer::Block block, void* totals) const {
    constexpr size_t kRows = 1024;
    size_t left = block.rows;
    block.rows = std::min(left, kRows);
    reducer.FoldColumns({c.input(0)}, block, totals);
    while (true) {
      NoteWork(static_cast<double>((block.rows + 1) * block.width));
      left -= block.rows;
      if (left == 0) return;
      block.first += kRows * width;
      block.rows = std::min(left, kRows);
      TotalsTile part;
      reducer.FoldColumns({c.input(0)}, block, part.bytes);
      reducer.totals.more_columns(part.bytes, totals, 1, block.width, block.width,
                                  /*resumes=*/true);
    }
  }

  ReductionKind kind;
  Reducer reducer;
  TensorShape data;
  size_t width;
  DataType id_type;
};

void Define(OpRegistry& registry, absl::string_view name, ReductionKind kind,
            absl::string_view doc) {
  const bool is_extreme = kind == ReductionKind::kMax || kind == ReductionKind::kMin;
  registry.Define(name)
      .Doc(doc)
      .Input("data: T")
      .Input("segment_ids: Tindices")
      .Output("output: T")
      .Attr(is_extreme ? "T: {realnumbertype}" : "T: {numbertype}")
      .Attr("Tindices: {int32, int64}")
      .ComputesInFloat()
      .Shape(SegmentShape)
      .Kernel([kind](KernelSetup& s) -> absl::StatusOr<Kernel> {
        return SegmentKernel{kind, Reducer::For(kind, s.input_type(0)), s.input(0),
                             static_cast<size_t>(s.input(0).Count(1)), s.input_type(1)};
      });
}

}  // namespace

void RegisterSegmentOps(OpRegistry& registry) {
  using enum ReductionKind;
  Define(registry, "SegmentSum", kSum,
         "Adds the rows that share an id, given sorted ids; an unused id gets 0.");
  Define(registry, "SegmentMean", kMean,
         "Averages the rows that share an id, given sorted ids; an unused id gets 0.");
  Define(registry, "SegmentProd", kProduct,
         "Multiplies the rows that share an id, given sorted ids; an unused id gets 1.");
  Define(registry, "SegmentMax", kMax,
         "Gives the maximum of the rows that share an id, given sorted ids; an unused id gets 0.");
  Define(registry, "SegmentMin", kMin,
         "Gives the minimum of the rows that share an id, given sorted ids; an unused id gets 0.");
}

}  // namespace runnel::internal
