// Reductions over runs of rows that share an id.

#include <algorithm>
#include <cstring>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/reducer.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/register.h"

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
absl::StatusOr<int64_t> CountSegments(IntegerView ids, int64_t rows) {
  if (rows == 0) return 0;
  if (ids[0] < 0) return InvalidArgument("segment_ids must not be negative, got ", ids[0]);
  for (const int64_t i : Watched(1, rows, kStepNanoseconds)) {
    if (ids[i] >= ids[i - 1]) continue;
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
    const IntegerView ids(c.input(1), id_type);
    const int64_t rows = data.dim(0);
    RUNNEL_ASSIGN_OR_RETURN(const int64_t segments, CountSegments(ids, rows));
    TensorShape shape = data;
    shape.set_dim(0, segments);
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    if (shape.num_elements() == 0) return absl::OkStatus();

    // A segment, and the empty ones before it, belong to the range that holds its first row.
    c.ParallelFor(rows, 5 + 0.2 * width, [&](int64_t begin, int64_t end) {
      while (begin > 0 && begin < end && ids[begin] == ids[begin - 1]) ++begin;
      while (begin < end) {
        const int64_t id = ids[begin];
        int64_t next = begin + 1;
        while (next < rows && ids[next] == id) NoteStep(next++);
        for (int64_t empty = begin == 0 ? 0 : ids[begin - 1] + 1; empty < id; ++empty) {
          ReduceRows(c, 0, 0, empty);
        }
        ReduceRows(c, begin, next - begin, id);
        begin = next;
      }
    });
    return absl::OkStatus();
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
      FoldColumns(
          {c.input<std::byte>(0) + first * row_bytes + offset, false, count, columns, width}, tile);
      reducer.finish(tile.bytes, output + offset, columns, count);
    }
  }

  // A long segment is folded in parts, between which the run can stop.
  void FoldColumns(Reducer::Block block, TotalsTile& totals) const {
    constexpr size_t kRows = 1024;
    size_t left = block.rows;
    block.rows = std::min(left, kRows);
    reducer.FoldColumns(block, totals.bytes);
    while (true) {
      NoteWork(static_cast<double>((block.rows + 1) * block.width));
      left -= block.rows;
      if (left == 0) return;
      block.data =
          static_cast<const std::byte*>(block.data) + kRows * width * reducer.element_bytes;
      block.rows = std::min(left, kRows);
      TotalsTile terms[2];
      std::memcpy(terms, totals.bytes, block.width * reducer.total_bytes);
      reducer.FoldColumns(block, terms[1].bytes);
      reducer.totals.columns(terms, totals.bytes, 2, block.width,
                             sizeof(TotalsTile) / reducer.total_bytes);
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
