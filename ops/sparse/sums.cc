// Sums that a sparse or a ragged tensor directs: of embeddings, in a product, and into histograms.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/ops/sparse/sparse_tensor.h"

namespace runnel::internal {
namespace {

// Integers are added as unsigned ones, which wrap.
template <typename T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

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

// The rows of a matrix that one segment adds.
struct Segment {
  const void* data;
  int64_t width;
  absl::Span<const int64_t> rows;
  double divisor;
};

// The sums of kColumns columns stay in registers. Every few rows they are added to wide ones, so
// that a long segment loses no precision.
template <typename T, int kColumns>
void SumColumns(const Segment& segment, int64_t column, T* sums) {
  constexpr size_t kRowsAtOnce = 64;
  WideSum<T> totals[kColumns] = {};
  for (size_t first = 0; first < segment.rows.size(); first += kRowsAtOnce) {
    if (first > 0) NoteWork(kRowsAtOnce * kStepNanoseconds);
    T parts[kColumns] = {};
    for (const int64_t row : segment.rows.subspan(first, kRowsAtOnce)) {
      const T* values = static_cast<const T*>(segment.data) + row * segment.width + column;
#pragma GCC unroll 16
      for (int i = 0; i < kColumns; ++i) parts[i] += values[i];
    }
    for (int i = 0; i < kColumns; ++i) totals[i] += parts[i];
  }
  for (int i = 0; i < kColumns; ++i) {
    if constexpr (std::is_floating_point_v<T>) totals[i] /= segment.divisor;
    sums[column + i] = static_cast<T>(totals[i]);
  }
}

template <typename T>
void SumSegment(const Segment& segment, void* output) {
  T* sums = static_cast<T*>(output);
  const int64_t width = segment.width;
  constexpr int kWide = 16;  // A cache line of floats.
  if (width < kWide) {
    int64_t column = 0;
    for (; column + 4 <= width; column += 4) SumColumns<T, 4>(segment, column, sums);
    for (; column < width; ++column) SumColumns<T, 1>(segment, column, sums);
    return;
  }
  // The last block may overlap the one before, whose sums it makes again.
  for (int64_t column = 0; column < width; column += kWide) {
    SumColumns<T, kWide>(segment, std::min(column, width - kWide), sums);
    NoteWork(0.2 * kWide * segment.rows.size());
  }
}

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
        sum_(ForType(SummedTypes(), s.input_type(0),
                     []<typename T>() { return &SumSegment<Wrapping<T>>; })) {
    s.ReserveScratch(2 * count_ * sizeof(int64_t));
  }

  absl::Status operator()(KernelContext& c) const {
    int64_t* rows = c.scratch<int64_t>();
    int64_t* ids = rows + count_;
    RUNNEL_RETURN_IF_ERROR(ReadIndices(c, rows, ids));
    TensorShape shape = shape_;
    if (!shape.IsFullyDefined()) {
      shape.set_dim(0, count_ > 0 ? ids[count_ - 1] + 1 : 0);
      RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    }
    if (shape.num_elements() == 0) return absl::OkStatus();
    const int64_t segments = shape.dim(0);
    const double rows_each = static_cast<double>(count_) / static_cast<double>(segments);
    c.ParallelFor(segments, 10 + width_ * (1 + 0.2 * rows_each), [&](int64_t begin, int64_t end) {
      int64_t next = std::lower_bound(ids, ids + count_, begin) - ids;
      for (int64_t id = begin; id < end; ++id) {
        const int64_t first = next;
        while (next < count_ && ids[next] == id) NoteStep(next++);
        sum_({c.input(0), width_, absl::MakeSpan(rows + first, rows + next), Divisor(next - first)},
             c.output<char>() + id * width_ * element_bytes_);
      }
    });
    return absl::OkStatus();
  }

 private:
  absl::Status ReadIndices(const KernelContext& c, int64_t* rows, int64_t* ids) const {
    const IntegerView given_rows(c.input(1), index_type_);
    const IntegerView given_ids(c.input(2), id_type_);
    const int64_t segments = shape_.IsFullyDefined() ? shape_.dim(0) : kMaxElements;
    for (const int64_t i : Watched(count_)) {
      rows[i] = given_rows[i];
      ids[i] = given_ids[i];
      if (!IsBelow(rows[i], data_rows_)) {
        return InvalidArgument("indices[", i, "] must be in [0, ", data_rows_, "), got ", rows[i]);
      }
      if (!IsBelow(ids[i], segments)) {
        return InvalidArgument("segment_ids[", i, "] must be in [0, ", segments, "), got ", ids[i]);
      }
      if (i > 0 && ids[i] < ids[i - 1]) {
        return InvalidArgument("segment_ids must be sorted, got ", ids[i], " after ", ids[i - 1],
                               " at position ", i);
      }
    }
    return absl::OkStatus();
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
  void (*sum_)(const Segment&, void*);
};

absl::Status SparseProductShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size,
                          CheckSparseTensor(c.input(0), c.input(1), c.input(2)));
  if (!DimsAgree(size.rank, 2)) return InvalidArgument("a must have rank 2, got ", size.rank);
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape a, c.input_as_shape(2, "a_shape"));
  const PartialShape& b = c.input(3);
  RUNNEL_RETURN_IF_ERROR(CheckRank(b, 2, "b"));
  const int a_rows = c.attr("adjoint_a").Bool() ? 1 : 0;
  const int b_rows = c.attr("adjoint_b").Bool() ? 1 : 0;
  if (!DimsAgree(a.dim(1 - a_rows), b.dim(b_rows))) {
    return InvalidArgument("inner dimensions differ: a is ", a, a_rows ? " transposed" : "",
                           ", b is ", b, b_rows ? " transposed" : "");
  }
  c.set_output(0, {a.dim(a_rows), b.dim(1 - b_rows)});
  return absl::OkStatus();
}

struct SparseProduct {
  int64_t entries;
  DataType index_type;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool adjoint_a;
  bool adjoint_b;
};

template <typename T>
T ConjugateIf(bool condition, T value) {
  if constexpr (std::is_same_v<T, complex64>) return condition ? std::conj(value) : value;
  return value;
}

// Makes the product's rows [begin, end).
template <typename T>
void MultiplyRows(const KernelContext& c, const SparseProduct p, int64_t begin, int64_t end) {
  const IntegerView indices(c.input(0), p.index_type);
  WatchedFill(c.output<T>() + begin * p.columns, (end - begin) * p.columns);
  const double row_nanoseconds = 2 + 0.2 * p.columns;
  for (const int64_t i : Watched(p.entries)) {
    const int64_t row = indices[2 * i + p.adjoint_a];
    if (row < begin || row >= end) continue;
    NoteWork(row_nanoseconds);
    const int64_t k = indices[2 * i + !p.adjoint_a];
    const T a = ConjugateIf(p.adjoint_a, c.input<T>(1)[i]);
    T* sums = c.output<T>() + row * p.columns;
    const T* b = c.input<T>(3) + (p.adjoint_b ? k : k * p.columns);
    const int64_t step = p.adjoint_b ? p.depth : 1;
    int64_t j = 0;
    // With all of a block loaded before any is stored, the compiler uses vectors.
    for (constexpr int kBlock = 8; !p.adjoint_b && j + kBlock <= p.columns; j += kBlock) {
      T block[kBlock];
      for (int n = 0; n < kBlock; ++n) block[n] = sums[j + n] + a * b[j + n];
      std::copy_n(block, kBlock, sums + j);
    }
    for (; j < p.columns; ++j) sums[j] += a * ConjugateIf(p.adjoint_b, b[j * step]);
  }
}

absl::StatusOr<Kernel> SparseTensorDenseMatMul(KernelSetup& s) {
  const bool adjoint_b = s.attr("adjoint_b").Bool();
  const SparseProduct p{.entries = s.input(0).dim(0),
                        .index_type = s.input_type(0),
                        .rows = s.output(0).dim(0),
                        .depth = s.input(3).dim(adjoint_b ? 1 : 0),
                        .columns = s.output(0).dim(1),
                        .adjoint_a = s.attr("adjoint_a").Bool(),
                        .adjoint_b = adjoint_b};
  const auto multiply = ForType(FloatTypes::With<int32_t, complex64>(), s.output_type(0),
                                []<typename T>() { return &MultiplyRows<Wrapping<T>>; });
  const double flops = 2.0 * static_cast<double>(p.entries) * static_cast<double>(p.columns);
  s.set_flops(flops);
  return [p, multiply, flops, sizes = s.ints(2)](KernelContext& c) {
    const IntegerView indices(c.input(0), p.index_type);
    for (const int64_t i : Watched(p.entries)) {
      const int64_t index[] = {indices[2 * i], indices[2 * i + 1]};
      if (IsBelow(index[0], sizes[0]) && IsBelow(index[1], sizes[1])) continue;
      return IndexOutside(i, index, sizes);
    }
    // Each part reads all the indices, so there is only one for each thread.
    const int64_t parts = std::min<int64_t>(c.num_threads(), p.rows);
    const int64_t rows_each = (p.rows + parts - 1) / parts;
    c.ParallelFor(parts, 0.1 * flops / parts, [&](int64_t begin, int64_t end) {
      multiply(c, p, std::min(begin * rows_each, p.rows), std::min(end * rows_each, p.rows));
    });
    return absl::OkStatus();
  };
}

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
    for (const int64_t i : Watched(values)) {
      if (bins[i] >= bins_) continue;
      T& count = c.output<T>()[c.scratch<int64_t>()[i] * bins_ + bins[i]];
      count = is_binary_ ? 1 : count + (weights_input_ < 0 ? 1 : c.input<T>(weights_input_)[i]);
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
  registry.Define("SparseTensorDenseMatMul")
      .Doc("Multiplies a sparse matrix by a dense one.")
      .Input("a_indices: Tindices")
      .Input("a_values: T")
      .Parameter("a_shape: int64")
      .Input("b: T")
      .Output("product: T")
      .Attr("T: {floattype, int32, complex64}")
      .Attr("Tindices: {int32, int64} = DT_INT64")
      .Attr("adjoint_a: bool = false")
      .Attr("adjoint_b: bool = false")
      .ComputesInFloat()
      .Shape(SparseProductShape)
      .Kernel(SparseTensorDenseMatMul);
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
