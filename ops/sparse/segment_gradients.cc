// The backward kernels of SparseSegmentSum, SparseSegmentMean and SparseSegmentSqrtN.

#include <cmath>
#include <optional>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/index_lists.h"
#include "runnel/ops/compute/lane_of.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

// What a segment's gradient is divided by, given the segment's size.
using Divisor = double (*)(double size);

absl::Status SegmentGradShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "grad"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "indices"));
  RUNNEL_RETURN_IF_ERROR(CommonShape(c, 1, 3).status());
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(3), 0, "output_dim0"));
  const std::optional<int64_t> rows = c.input_int(3);
  if (rows && *rows < 0) return InvalidArgument("output_dim0 must not be negative, got ", *rows);
  const bool is_dense = c.num_outputs() == 1;
  c.set_output(0, Concatenate({is_dense && rows ? *rows : kUnknownDim}, c.input(0).Subshape(1)));
  if (!is_dense) c.set_output(1, {kUnknownDim});
  return absl::OkStatus();
}

absl::Status CheckBelow(const IndexList& list, int64_t limit, absl::string_view name) {
  const int64_t i = list.FirstOutside(limit);
  if (i == list.count) return absl::OkStatus();
  return InvalidArgument(name, "[", i, "] must be in [0, ", limit, "), got ", list[i]);
}

// Each index adds a multiple of its segment's gradient to a row of the output, in order.
struct Spreader {
  absl::Status operator()(KernelContext& c) const {
    IndexList targets{c.input(1), index_type, count};
    const IndexList ids{c.input(2), id_type, count};
    int64_t rows = *c.input<int32_t>(3);
    RUNNEL_RETURN_IF_ERROR(CheckBelow(targets, rows, "indices"));
    RUNNEL_RETURN_IF_ERROR(CheckBelow(ids, gradient.dim(0), "segment_ids"));
    EntryList ranks;
    if (!is_dense) {
      RUNNEL_ASSIGN_OR_RETURN(ranks, RankIndices(c, targets, rows));
      targets = {ranks.data(), DT_INT64, count};
    }
    const int64_t width = gradient.Count(1), row_bytes = width * ElementBytes(type);
    if (width == 0 || rows == 0) return absl::OkStatus();
    const CountedVector<double> scales = Scales(ids);
    const int64_t parts = PartsForRows(c.num_threads(), rows, 2 * row_bytes);
    const double each = 3 + static_cast<double>(row_bytes) / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(parts, each * static_cast<double>(count + rows) / static_cast<double>(parts),
                  [&](int64_t begin, int64_t end) {
                    Spread(c, targets, ids, scales.data(), RowsOfParts(rows, begin, end, parts));
                  });
    return absl::OkStatus();
  }

  // Makes both outputs, with one of `rows` for each distinct index, and gives each index's row.
  absl::StatusOr<EntryList> RankIndices(KernelContext& c, const IndexList& indices,
                                        int64_t& rows) const {
    EntryList wide = ZeroEntries(count);
    for (const int64_t i : Watched(count)) wide[i] = indices[i];
    const EntryGroups groups({wide.data(), count, 1}, {0});
    rows = groups.size();
    TensorShape shape = gradient;
    shape.set_dim(0, rows);
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {rows}));
    for (const int64_t i : Watched(rows)) {
      StoreIndex(wide[groups.FirstOf(i)], index_type, c.output(1), i);
    }
    return groups.Memberships();
  }

  CountedVector<double> Scales(const IndexList& ids) const {
    auto scales = WatchedZeros<CountedVector<double>>(gradient.dim(0));
    for (const int64_t i : Watched(count)) ++scales[ids[i]];
    for (const int64_t i : Watched(gradient.dim(0))) scales[i] = 1 / divisor(scales[i]);
    return scales;
  }

  void Spread(const KernelContext& c, const IndexList& targets, const IndexList& ids,
              const double* scales, simd::IndexRange own) const {
    const int64_t width = gradient.Count(1), bytes = ElementBytes(type);
    WatchedFill(c.output<char>() + own.begin * width * bytes,
                static_cast<int64_t>(own.size()) * width * bytes);
    for (const Pieces::Piece piece : Pieces(width, 1)) {
      const auto add = [&](simd::RowPairs picked) {
        int64_t segments[IndexList::kMaxPairs];
        double doubles[IndexList::kMaxPairs];
        float floats[IndexList::kMaxPairs];
        for (size_t i = 0; i < picked.count; ++i) {
          segments[i] = ids[picked.from[i]];
          doubles[i] = scales[segments[i]];
          floats[i] = static_cast<float>(doubles[i]);
        }
        add_scaled(c.input<char>(0) + piece.at * bytes,
                   type == DT_FLOAT ? static_cast<void*>(floats) : doubles,
                   {segments, picked.to, picked.count}, piece.size, width,
                   c.output<char>() + piece.at * bytes);
      };
      targets.ForEachIn(own, kStepNanoseconds + static_cast<double>(piece.size), add);
    }
  }

  Divisor divisor;
  decltype(simd::RowSumLoops::add_scaled) add_scaled;
  TensorShape gradient;
  int64_t count;
  DataType type;
  DataType index_type;
  DataType id_type;
  bool is_dense;
};

void DefineGradients(OpRegistry& registry, absl::string_view forward, Divisor divisor) {
  for (const bool is_dense : {true, false}) {
    OpBuilder op = registry.Define(Text(forward, is_dense ? "Grad" : "GradV2"));
    op.Doc(Text("Gives the gradient of the data of ", forward,
                is_dense ? "." : ", for the rows that were picked only."))
        .Input("grad: T")
        .Input("indices: Tidx")
        .Input("segment_ids: Tsegmentids")
        .Parameter(is_dense ? "output_dim0: int32" : "dense_output_dim0: int32")
        .Output("output: T")
        .Attr("T: floattype")
        .Attr("Tidx: {int32, int64} = DT_INT32")
        .Attr("Tsegmentids: {int32, int64} = DT_INT32")
        .ComputesInFloat()
        .Shape(SegmentGradShape)
        .Kernel([divisor](KernelSetup& s) -> absl::StatusOr<Kernel> {
          return Spreader{
              .divisor = divisor,
              .add_scaled = simd::RowSumLoopsFor(RealLaneOf(s.input_type(0))).add_scaled,
              .gradient = s.input(0),
              .count = s.input(1).dim(0),
              .type = s.input_type(0),
              .index_type = s.input_type(1),
              .id_type = s.input_type(2),
              .is_dense = s.num_outputs() == 1};
        });
    if (!is_dense) op.Output("sorted_unique_indices: Tidx");
  }
}

}  // namespace

void RegisterSegmentGradientOps(OpRegistry& registry) {
  DefineGradients(registry, "SparseSegmentSum", [](double) { return 1.0; });
  DefineGradients(registry, "SparseSegmentMean", [](double size) { return size; });
  DefineGradients(registry, "SparseSegmentSqrtN", [](double size) { return std::sqrt(size); });
}

}  // namespace runnel::internal
