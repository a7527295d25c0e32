// Sums that a sparse or a ragged tensor directs: of embeddings, and into histograms.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/index_lists.h"
#include "runnel/ops/compute/reducer.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/ops/sparse/sparse_tensor.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/movement/positions.h"

namespace runnel::internal {
namespace {

using simd::Wrapping;

using SummedTypes = IndexTypes::With<float, double>;

absl::StatusOr<int64_t> SizeParameter(ShapeContext& c, int input, absl::string_view name) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(input), 0, name));
  const std::optional<int64_t> size = c.input_int(input);
  if (size && *size < 0) return InvalidArgument(name, " must not be negative, got ", *size);
  return size.value_or(kUnknownDim);
}

absl::Status SparseSegmentShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "data"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "indices"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 1, "segment_ids"));
  if (!DimsAgree(c.input(1).dim(0), c.input(2).dim(0))) {
    return InvalidArgument("there are ", c.input(1).dim(0), " indices, but ", c.input(2).dim(0),
                           " segment_ids");
  }
  int64_t segments = kUnknownDim;
  if (c.num_inputs() > 3) {
    RUNNEL_ASSIGN_OR_RETURN(segments, SizeParameter(c, 3, "num_segments"));
  }
  c.set_output(0, Concatenate({segments}, c.input(0).Subshape(1)));
  return absl::OkStatus();
}

enum class Combiner { kSum, kMean, kSqrtN };

class SegmentSummer {
 public:
  SegmentSummer(KernelSetup& s, Combiner combiner)
      : shape_(s.output(0)),
        data_rows_(s.input(0).dim(0)),
        width_(s.input(0).Count(1)),
        count_(s.input(1).dim(0)),
        index_type_(s.input_type(1)),
        id_type_(s.input_type(2)),
        element_bytes_(ElementBytes(s.input_type(0))),
        combiner_(combiner),
        widen_(simd::WideningLoopFor(RealLaneOf(index_type_))),
        add_(simd::RowSumLoopsFor(RealLaneOf(s.input_type(0))).add_listed),
        divide_(DataTypeIsFloating(s.input_type(0))
                    ? simd::QuotientLoopFor(RealLaneOf(s.input_type(0)))
                    : nullptr) {}

  absl::Status operator()(KernelContext& c) const {
    const IndexList ids{c.input(2), id_type_, count_};
    RUNNEL_RETURN_IF_ERROR(Check({c.input(1), index_type_, count_}, ids));
    TensorShape shape = shape_;
    if (!shape.IsFullyDefined()) {
      shape.set_dim(0, count_ > 0 ? ids[count_ - 1] + 1 : 0);
      RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    }
    if (shape.num_elements() == 0) return absl::OkStatus();
    const int64_t segments = shape.dim(0);
    const double rows_each = static_cast<double>(count_) / static_cast<double>(segments);
    const double row_nanoseconds =
        1 + static_cast<double>(width_ * element_bytes_) / simd::Core().bytes_per_nanosecond;
    c.ParallelFor(segments, 10 + (1 + rows_each) * row_nanoseconds,
                  [&](int64_t begin, int64_t end) {
                    int64_t next = id_type_ == DT_INT32 ? CountBelow(c.input<int32_t>(2), begin)
                                                        : CountBelow(c.input<int64_t>(2), begin);
                    for (int64_t id = begin; id < end; ++id) {
                      const int64_t first = next;
                      if (next < count_ && ids[next] == id) next = ids.EndOfRun(next);
                      Sum(c, first, next, c.output<char>() + id * width_ * element_bytes_);
                    }
                  });
    return absl::OkStatus();
  }

 private:
  absl::Status Check(const IndexList& rows, const IndexList& ids) const {
    const int64_t segments = shape_.IsFullyDefined() ? shape_.dim(0) : kMaxElements;
    const int64_t i =
        std::min({rows.FirstOutside(data_rows_), ids.FirstOutside(segments), ids.FirstUnsorted()});
    if (i == count_) return absl::OkStatus();
    if (!IsBelow(rows[i], data_rows_)) {
      return InvalidArgument("indices[", i, "] must be in [0, ", data_rows_, "), got ", rows[i]);
    }
    if (!IsBelow(ids[i], segments)) {
      return InvalidArgument("segment_ids[", i, "] must be in [0, ", segments, "), got ", ids[i]);
    }
    return InvalidArgument("segment_ids must be sorted, got ", ids[i], " after ", ids[i - 1],
                           " at position ", i);
  }

  template <typename T>
  int64_t CountBelow(const T* ids, int64_t id) const {
    return std::lower_bound(ids, ids + count_, id) - ids;
  }

  // Adds the rows that the indices [begin, end) pick.
  void Sum(const KernelContext& c, int64_t begin, int64_t end, char* output) const {
    // The rows of one call are read once for each vector of columns, and stay in L1 meanwhile.
    constexpr int64_t kRows = 64;
    constexpr int64_t kTile = Reducer::kTile;
    int64_t rows[kRows];
    alignas(64) double tile[kTile];
    for (int64_t column = 0; column < width_; column += kTile) {
      const int64_t columns = std::min(kTile, width_ - column);
      char* const results = output + column * element_bytes_;
      int64_t first = begin;
      do {
        const int64_t count = std::min(kRows, end - first);
        widen_(c.input<char>(1) + first * DataTypeSize(index_type_), count, data_rows_, rows);
        add_(c.input<char>(0) + column * element_bytes_, rows, count, columns, width_,
             divide_ ? static_cast<void*>(tile) : results, first > begin);
        NoteWork(static_cast<double>((count + 1) * columns));
      } while ((first += kRows) < end);
      if (divide_) divide_(tile, Divisor(end - begin), results, columns);
    }
  }

  double Divisor(int64_t rows) const {
    if (combiner_ == Combiner::kSum || rows == 0) return 1;
    return combiner_ == Combiner::kMean ? static_cast<double>(rows) : std::sqrt(rows);
  }

  TensorShape shape_;
  int64_t data_rows_;
  int64_t width_;
  int64_t count_;
  DataType index_type_;
  DataType id_type_;
  int element_bytes_;
  Combiner combiner_;
  simd::WideningLoop widen_;
  decltype(simd::RowSumLoops::add_listed) add_;
  simd::QuotientLoop divide_;  // Null for integers, whose totals are the results.
};

// Both bincounts have their values as input 1, and end with the size and the weights.
absl::StatusOr<int64_t> CountBins(ShapeContext& c) {
  const PartialShape& weights = c.input(c.num_inputs() - 1);
  if (weights.num_elements() > 0 && !DimsAgree(weights.num_elements(), c.input(1).num_elements())) {
    return InvalidArgument("there are ", c.input(1).num_elements(), " values, but ",
                           weights.num_elements(), " weights");
  }
  return SizeParameter(c, c.num_inputs() - 2, "size");
}

absl::Status RaggedBincountShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "splits"));
  RUNNEL_ASSIGN_OR_RETURN(const int64_t bins, CountBins(c));
  const int64_t splits = c.input(0).dim(0);
  if (splits == 0) return InvalidArgument("splits must not be empty");
  c.set_output(0, {splits == kUnknownDim ? kUnknownDim : splits - 1, bins});
  return absl::OkStatus();
}

absl::Status SparseBincountShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size,
                          CheckSparseTensor(c.input(0), c.input(1), c.input(2)));
  RUNNEL_ASSIGN_OR_RETURN(const int64_t bins, CountBins(c));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, c.input_as_shape(2, "dense_shape"));
  if (size.rank == kUnknownDim) return absl::OkStatus();
  if (size.rank != 1 && size.rank != 2) {
    return InvalidArgument("the sparse tensor must have rank 1 or 2, got ", size.rank);
  }
  c.set_output(0, size.rank == 1 ? PartialShape({bins}) : PartialShape({shape.dim(0), bins}));
  return absl::OkStatus();
}

// A histogram for each row.
class Histograms {
 public:
  explicit Histograms(KernelSetup& s)
      : rows(s.output(0).Count(0, -1)),
        values(s.input(1).num_elements()),
        bins_(s.output(0).dim(-1)),
        value_type_(s.input_type(1)),
        weights_input_(s.input(s.num_inputs() - 1).num_elements() > 0 ? s.num_inputs() - 1 : -1),
        is_binary_(s.attr("binary_output").Bool()),
        add_(ForType(SummedTypes(), s.output_type(0),
                     []<typename T>() { return &Histograms::Add<Wrapping<T>>; })) {
    s.ReserveScratch(values * sizeof(int64_t));
  }

  // The scratch memory must hold each value's row.
  absl::Status Count(const KernelContext& c) const {
    const IntegerView bins(c.input(1), value_type_);
    for (const int64_t i : Watched(values)) {
      if (bins[i] < 0) return InvalidArgument("values[", i, "] is negative: ", bins[i]);
    }
    (this->*add_)(c);
    return absl::OkStatus();
  }

  const int64_t rows;
  const int64_t values;

 private:
  template <typename T>
  void Add(const KernelContext& c) const {
    WatchedFill(c.output<T>(), rows * bins_);
    const IntegerView bins(c.input(1), value_type_);
    // Local copies, which a store to a count cannot change.
    const int64_t width = bins_;
    const bool is_binary = is_binary_;
    const int64_t* const row_of = c.scratch<int64_t>();
    const T* const weights = weights_input_ < 0 ? nullptr : c.input<T>(weights_input_);
    T* const counts = c.output<T>();
    for (const int64_t i : Watched(values)) {
      if (bins[i] >= width) continue;
      T& count = counts[row_of[i] * width + bins[i]];
      count = is_binary ? 1 : count + (weights == nullptr ? 1 : weights[i]);
    }
  }

  int64_t bins_;
  DataType value_type_;
  int weights_input_;  // -1 if there are none.
  bool is_binary_;
  void (Histograms::*add_)(const KernelContext&) const;
};

absl::StatusOr<Kernel> RaggedBincount(KernelSetup& s) {
  return [h = Histograms(s)](KernelContext& c) {
    const int64_t* splits = c.input<int64_t>(0);
    RUNNEL_RETURN_IF_ERROR(CheckRowSplits({splits, DT_INT64}, h.rows + 1, h.values, "splits"));
    int64_t* rows = c.scratch<int64_t>();
    for (const int64_t row : Watched(h.rows)) {
      WatchedFill(rows + splits[row], splits[row + 1] - splits[row], row);
    }
    return h.Count(c);
  };
}

absl::StatusOr<Kernel> SparseBincount(KernelSetup& s) {
  return [h = Histograms(s), sizes = s.ints(2)](KernelContext& c) {
    for (const int64_t i : Watched(h.values)) {
      const absl::Span<const int64_t> index(c.input<int64_t>(0) + i * sizes.size(), sizes.size());
      const int64_t row = sizes.size() == 2 ? index[0] : 0;
      if (!IsBelow(row, h.rows)) return IndexOutside(i, index, sizes);
      c.scratch<int64_t>()[i] = row;
    }
    return h.Count(c);
  };
}

void DefineSegmentOps(OpRegistry& registry, absl::string_view name, Combiner combiner,
                      absl::string_view doc) {
  for (const bool has_count : {false, true}) {
    OpBuilder op = registry.Define(Text(name, has_count ? "WithNumSegments" : ""));
    op.Doc(has_count ? Text("Is ", name, " with a given number of segments.") : Text(doc))
        .Input("data: T")
        .Input("indices: Tidx")
        .Input("segment_ids: Tsegmentids")
        .Output("output: T")
        .Attr(combiner == Combiner::kSum ? "T: {floattype, int32, int64}" : "T: floattype")
        .Attr("Tidx: {int32, int64} = DT_INT32")
        .Attr("Tsegmentids: {int32, int64} = DT_INT32")
        .Attr("sparse_gradient: bool = false")
        .ComputesInFloat()
        .Shape(SparseSegmentShape)
        .Kernel([combiner](KernelSetup& s) -> absl::StatusOr<Kernel> {
          return SegmentSummer(s, combiner);
        });
    if (!has_count) continue;
    op.Parameter("num_segments: Tnumsegments").Attr("Tnumsegments: {int32, int64} = DT_INT32");
  }
}

void FinishBincount(OpBuilder& op) {
  op.Parameter("size: Tidx")
      .Input("weights: T")
      .Output("output: T")
      .Attr("Tidx: {int32, int64}")
      .Attr("T: {int32, int64, float, double}")
      .Attr("binary_output: bool = false");
}

}  // namespace

void RegisterSparseSumOps(OpRegistry& registry) {
  DefineSegmentOps(registry, "SparseSegmentSum", Combiner::kSum,
                   "Adds the rows of data that indices picks, by their sorted segment ids.");
  DefineSegmentOps(registry, "SparseSegmentMean", Combiner::kMean,
                   "Averages the rows of data that indices picks, by their sorted segment ids.");
  DefineSegmentOps(registry, "SparseSegmentSqrtN", Combiner::kSqrtN,
                   "Is SparseSegmentSum divided by the square root of each segment's size.");
  FinishBincount(registry.Define("RaggedBincount")
                     .Doc("Is DenseBincount for each row of a ragged matrix.")
                     .Input("splits: int64")
                     .Input("values: Tidx")
                     .Shape(RaggedBincountShape)
                     .Kernel(RaggedBincount));
  FinishBincount(registry.Define("SparseBincount")
                     .Doc("Is DenseBincount for a sparse vector, or each row of a sparse matrix.")
                     .Input("indices: int64")
                     .Input("values: Tidx")
                     .Parameter("dense_shape: int64")
                     .Shape(SparseBincountShape)
                     .Kernel(SparseBincount));
}

}  // namespace runnel::internal
