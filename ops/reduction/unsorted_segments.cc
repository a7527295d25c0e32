// Reductions over the rows that share an id, wherever they lie.

#include <algorithm>
#include <limits>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/finite_limits.h"
#include "runnel/ops/compute/index_lists.h"
#include "runnel/ops/compute/reducer.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/register.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {
namespace {

absl::Status UnsortedSegmentShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "num_segments"));
  const std::optional<int64_t> segments = c.input_int(2);
  if (segments && *segments < 0) {
    return InvalidArgument("num_segments must not be negative, got ", *segments);
  }
  const PartialShape& data = c.input(0);
  const PartialShape& ids = c.input(1);
  if (data.unknown_rank() || ids.unknown_rank()) return absl::OkStatus();
  if (!ids.IsCompatibleWith(data.Subshape(0, ids.rank()))) {
    return InvalidArgument("the shape of data must begin with that of segment_ids, got ", data,
                           " and ", ids);
  }
  c.set_output(0, Concatenate({segments.value_or(kUnknownDim)}, data.Subshape(ids.rank())));
  return absl::OkStatus();
}

template <typename T>
void ReplaceInfinity(void* results, size_t count, double limit) {
  T* first = static_cast<T*>(results);
  std::replace(first, first + count, static_cast<T>(limit * std::numeric_limits<T>::infinity()),
               static_cast<T>(limit));
}

struct UnsortedSegmentKernel {
  absl::Status operator()(KernelContext& c) const {
    const IndexList ids{c.input(1), id_type, rows};
    for (const int64_t i : Watched(ids.Largest() < segments ? 0 : rows)) {
      if (ids[i] < segments) continue;
      return InvalidArgument("segment_ids[", i, "] is ", ids[i], ", but num_segments is ",
                             segments);
    }
    const int64_t row_bytes = width * static_cast<int64_t>(reducer.total_bytes);
    const int64_t parts = PartsForRows(c.num_threads(), segments, row_bytes);
    const double row_nanoseconds =
        1 + static_cast<double>(row_bytes) / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(parts, row_nanoseconds * static_cast<double>(rows + segments) / parts,
                  [&](int64_t begin, int64_t end) {
                    Reduce(c, ids, RowsOfParts(segments, begin, end, parts));
                  });
    return absl::OkStatus();
  }

  void Reduce(const KernelContext& c, const IndexList& ids, simd::IndexRange own) const {
    std::byte* const totals =
        reducer.totals_are_results ? c.output<std::byte>() : c.scratch<std::byte>();
    const Pieces own_pieces(own.begin * width, own.end * width, 1);
    for (const auto [at, size] : own_pieces) {
      reducer.elements.columns(nullptr, totals + at * reducer.total_bytes, 0, size, 0);
    }
    for (const Pieces::Piece columns : Pieces(width, 1)) {
      ids.ForEachIn(
          own, kStepNanoseconds + static_cast<double>(columns.size), [&](simd::RowPairs pairs) {
            reducer.scatter(c.input<std::byte>(0) + columns.at * reducer.element_bytes, pairs,
                            columns.size, width, totals + columns.at * reducer.total_bytes);
          });
    }
    for (const auto [at, size] : own_pieces) {
      std::byte* const results = c.output<std::byte>() + at * reducer.element_bytes;
      if (!reducer.totals_are_results)
        reducer.Finish(totals + at * reducer.total_bytes, results, size, 0);
      if (replace_infinity != nullptr) replace_infinity(results, size, limit);
    }
  }

  Reducer reducer;
  int64_t rows;
  int64_t width;
  int64_t segments;
  DataType id_type;
  // An extreme of floats starts from the finite `limit` where the reducer starts from an infinity.
  decltype(&ReplaceInfinity<float>) replace_infinity = nullptr;
  double limit = 0;
};

bool IsExtreme(ReductionKind kind) {
  return kind == ReductionKind::kMax || kind == ReductionKind::kMin;
}

absl::StatusOr<Kernel> UnsortedSegments(ReductionKind kind, KernelSetup& s) {
  const DataType type = s.input_type(0);
  UnsortedSegmentKernel kernel{.reducer = Reducer::For(kind, type),
                               .rows = s.input(1).num_elements(),
                               .width = s.output(0).Count(1),
                               .segments = s.output(0).dim(0),
                               .id_type = s.input_type(1)};
  if (IsExtreme(kind) && DataTypeIsFloating(type)) {
    kernel.replace_infinity = type == DT_FLOAT ? &ReplaceInfinity<float> : &ReplaceInfinity<double>;
    kernel.limit = (kind == ReductionKind::kMax ? -1 : 1) * LargestFinite(s.attr("T").Type());
  }
  if (!kernel.reducer.totals_are_results) {
    s.ReserveScratch(s.output(0).num_elements() * kernel.reducer.total_bytes);
  }
  return kernel;
}

void Define(OpRegistry& registry, absl::string_view name, ReductionKind kind,
            absl::string_view doc) {
  registry.Define(name)
      .Doc(doc)
      .Input("data: T")
      .Input("segment_ids: Tindices")
      .Parameter("num_segments: Tnumsegments")
      .Output("output: T")
      .Attr(IsExtreme(kind) ? "T: {realnumbertype}" : "T: {numbertype}")
      .Attr(name == "UnsortedSegmentSum" ? "Tindices: {int16, int32, int64}"
                                         : "Tindices: {int32, int64}")
      .Attr("Tnumsegments: {int32, int64} = DT_INT32")
      .ComputesInFloat()
      .ReadsStoredType(IsExtreme(kind))
      .Shape(UnsortedSegmentShape)
      .Kernel([kind](KernelSetup& s) { return UnsortedSegments(kind, s); });
}

}  // namespace

void RegisterUnsortedSegmentOps(OpRegistry& registry) {
  using enum ReductionKind;
  Define(registry, "UnsortedSegmentSum", kSum,
         "Adds the rows that share an id, dropping those with a negative one.");
  Define(registry, "UnsortedSegmentProd", kProduct,
         "Multiplies the rows that share an id, dropping those with a negative one.");
  Define(registry, "UnsortedSegmentMax", kMax,
         "Gives the maximum of the rows that share an id; an unused id gets the lowest number.");
  Define(registry, "UnsortedSegmentMin", kMin,
         "Gives the minimum of the rows that share an id; an unused id gets the highest number.");
  // Their ids are meant to be sorted, which only a GPU gains from.
  Define(registry, "SegmentSumV2", kSum, "Is UnsortedSegmentSum.");
  Define(registry, "SegmentProdV2", kProduct, "Is UnsortedSegmentProd.");
  Define(registry, "SegmentMaxV2", kMax, "Is UnsortedSegmentMax.");
  Define(registry, "SegmentMinV2", kMin, "Is UnsortedSegmentMin.");
}

}  // namespace runnel::internal
