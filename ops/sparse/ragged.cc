// A ragged tensor is a dense tensor of values, and a partition for each ragged dimension, outermost
// first, that cuts the next one's rows, or the values, into rows.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/ops/sparse/sparse_tensor.h"

namespace runnel::internal {
namespace {

// Row splits, or else the row of each element.
struct Partition {
  IntegerView entries;
  int64_t size;
  bool is_splits = true;

  int64_t elements() const { return is_splits ? entries[size - 1] : size; }
};

// The row of an element, and its place in that row. Elements must be asked for in rising order.
class RowFinder {
 public:
  explicit RowFinder(const Partition& partition) : partition_(partition) {}

  int64_t row() const { return row_; }

  int64_t PlaceOf(int64_t element) {
    const IntegerView& entries = partition_.entries;
    if (partition_.is_splits) {
      while (entries[row_ + 1] <= element) NoteStep(row_++);
      return element - entries[row_];
    }
    row_ = entries[element];
    while (entries[first_in_row_] < row_) NoteStep(first_in_row_++);
    return element - first_in_row_;
  }

 private:
  Partition partition_;
  int64_t row_ = 0;
  int64_t first_in_row_ = 0;
};

// Calls visit(row, begin, end) for the elements of each row that has some, in order.
template <typename Visit>
void ForEachRow(const Partition& partition, Visit visit) {
  const IntegerView entries = partition.entries;
  if (partition.is_splits) {
    for (const int64_t row : Watched(partition.size - 1)) {
      if (entries[row] < entries[row + 1]) visit(row, entries[row], entries[row + 1]);
    }
    return;
  }
  int64_t begin = 0;
  for (const int64_t i : Watched(partition.size)) {
    if (i + 1 < partition.size && entries[i + 1] == entries[i]) continue;
    visit(entries[i], std::exchange(begin, i + 1), i + 1);
  }
}

absl::Status CheckRowIds(const Partition& ids, int64_t rows) {
  for (int64_t i = 0, last = 0; i < ids.size; last = ids.entries[i++]) {
    NoteStep(i);
    if (ids.entries[i] >= last && ids.entries[i] < rows) continue;
    return InvalidArgument("row ids must be sorted and in [0, ", rows, "), got ", ids.entries[i],
                           " at position ", i);
  }
  return absl::OkStatus();
}

// An error unless the partitions lead from `rows` rows to `values` values.
absl::Status CheckPartitions(absl::Span<const Partition> partitions, int64_t rows, int64_t values) {
  for (const Partition& partition : partitions) {
    if (!partition.is_splits) {
      RUNNEL_RETURN_IF_ERROR(CheckRowIds(partition, rows));
    } else if (partition.size == 0 || partition.size - 1 != rows) {
      return InvalidArgument("row splits must be one more than the ", std::max<int64_t>(rows, 0),
                             " rows, got ", partition.size);
    } else {
      RUNNEL_RETURN_IF_ERROR(
          CheckRowSplits(partition.entries, partition.size, partition.elements(), "row splits"));
    }
    rows = partition.elements();
  }
  if (rows == values) return absl::OkStatus();
  return InvalidArgument("the rows hold ", rows, " values, but ", values, " are given");
}

int64_t WidestRow(const Partition& partition) {
  int64_t widest = 0;
  ForEachRow(partition,
             [&](int64_t, int64_t begin, int64_t end) { widest = std::max(widest, end - begin); });
  return widest;
}

using Partitions = absl::InlinedVector<Partition, 2>;

// The first `levels` inputs are row splits, and the next is the values.
absl::Status CheckNestedSplits(const ShapeContext& c, int levels) {
  for (int i = 0; i < levels; ++i) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 1, "row splits"));
  return CheckRankAtLeast(c.input(levels), 1, "the values");
}

class NestedSplits {
 public:
  NestedSplits(const KernelSetup& s, int levels)
      : type_(s.input_type(0)), values_(s.input(levels)) {
    for (int i = 0; i < levels; ++i) sizes_.push_back(s.input(i).dim(0));
  }

  int levels() const { return static_cast<int>(sizes_.size()); }
  int64_t rows() const { return sizes_[0] - 1; }
  DataType type() const { return type_; }
  const TensorShape& values() const { return values_; }

  absl::StatusOr<Partitions> Read(const KernelContext& c) const {
    Partitions partitions;
    for (int i = 0; i < levels(); ++i) partitions.push_back({{c.input(i), type_}, sizes_[i]});
    RUNNEL_RETURN_IF_ERROR(CheckPartitions(partitions, rows(), values_.dim(0)));
    return partitions;
  }

 private:
  DataType type_;
  TensorShape values_;
  Dims sizes_;
};

constexpr int kFirstPartition = 3;

bool HasFirstDimSize(const std::vector<std::string>& kinds) { return kinds[0] == "FIRST_DIM_SIZE"; }

// The number of ragged dimensions.
absl::StatusOr<int> CheckPartitionKinds(const ShapeContext& c) {
  const Attribute& attr = c.attr("row_partition_types");
  const std::vector<std::string>& kinds = attr.Strings();
  const int count = c.num_inputs() - kFirstPartition;
  if (std::ssize(kinds) != count) {
    return InvalidArgument("there are ", count, " row partitions, but their types are ", attr);
  }
  const int levels = count - HasFirstDimSize(kinds);
  if (kinds[0] == "VALUE_ROWIDS" || levels == 0 ||
      std::count(kinds.begin() + 1, kinds.end(), "FIRST_DIM_SIZE") > 0) {
    return InvalidArgument("row_partition_types must begin with ROW_SPLITS, or with the only ",
                           "FIRST_DIM_SIZE and then a partition, got ", attr);
  }
  for (int i = 0; i < count; ++i) {
    const int rank = i < count - levels ? 0 : 1;
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(kFirstPartition + i), rank, kinds[i]));
  }
  return levels;
}

// The `shape` input: the scalar -1, or a vector with -1 for each size that the rows decide.
absl::StatusOr<PartialShape> WantedShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(0), 1, "shape"));
  std::optional<Dims> sizes = c.input_partial_ints(0);
  if (!sizes) return PartialShape();
  if (!c.input_value(0)) std::ranges::replace(*sizes, kUnknownValue, kUnknownDim);
  if (c.input(0).rank() == 0) {
    if (sizes->front() == -1) return PartialShape();
    return InvalidArgument("a scalar shape must be -1, got ", sizes->front());
  }
  PartialShape shape(*sizes);
  RUNNEL_RETURN_IF_ERROR(shape.Validate());
  return shape;
}

absl::Status RaggedToDenseShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int levels, CheckPartitionKinds(c));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(1), 1, "values"));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape wanted, WantedShape(c));
  const PartialShape element = c.input(1).Subshape(1);
  const PartialShape natural = Concatenate(PartialShape::OfRank(levels + 1), element);
  if (!wanted.IsCompatibleWith(natural)) {
    return InvalidArgument("shape is ", wanted, ", but the ragged tensor has shape ", natural);
  }
  const PartialShape& fallback = c.input(2);
  for (int i = 1; i <= fallback.rank() && !element.unknown_rank(); ++i) {
    if (i <= element.rank() &&
        (fallback.dim(-i) == 1 || DimsAgree(fallback.dim(-i), element.dim(-i)))) {
      continue;
    }
    return InvalidArgument("default_value must broadcast to the shape of a value, ", element,
                           ", got ", fallback);
  }
  c.set_output(0, MergeShapes(wanted, natural));
  return absl::OkStatus();
}

class RaggedToDense {
 public:
  explicit RaggedToDense(KernelSetup& s)
      : shape_(s.output(0)),
        default_shape_(s.input(2)),
        type_(s.output_type(0)),
        index_type_(s.input_type(kFirstPartition)),
        values_(s.input(1).dim(0)),
        mover_(type_, s.input(1).Count(1)) {
    const std::vector<std::string>& kinds = s.attr("row_partition_types").Strings();
    first_input_ = kFirstPartition + HasFirstDimSize(kinds);
    for (int i = first_input_; i < s.num_inputs(); ++i) {
      partitions_.push_back(
          {{nullptr, index_type_}, s.input(i).dim(0), kinds[i - kFirstPartition] == "ROW_SPLITS"});
    }
    if (mover_.bytes() > 0) s.ReserveScratch(values_ * sizeof(int64_t));
  }

  absl::Status operator()(KernelContext& c) const {
    Partitions partitions = partitions_;
    const int levels = static_cast<int>(partitions.size());
    for (int i = 0; i < levels; ++i)
      partitions[i].entries = {c.input(first_input_ + i), index_type_};
    const int64_t rows = first_input_ == kFirstPartition
                             ? partitions[0].size - 1
                             : IntegerView(c.input(kFirstPartition), index_type_)[0];
    RUNNEL_RETURN_IF_ERROR(CheckPartitions(partitions, rows, values_));
    if (rows < 0) return InvalidArgument("the number of rows must not be negative, got ", rows);

    TensorShape shape = shape_;
    for (int i = 0; i <= levels; ++i) {
      if (shape.dim(i) == kUnknownDim)
        shape.set_dim(i, i == 0 ? rows : WidestRow(partitions[i - 1]));
    }
    if (!shape_.IsFullyDefined()) RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    if (shape.num_elements() == 0) return absl::OkStatus();
    FillWithDefault(c, shape);
    FindPositions(partitions, shape, c.scratch<int64_t>());
    mover_.Scatter(c.input(1), c.scratch<int64_t>(), values_, c.output());
    return absl::OkStatus();
  }

 private:
  void FillWithDefault(const KernelContext& c, const TensorShape& shape) const {
    const BroadcastRuns runs(shape, {default_shape_});
    const int bytes = ElementBytes(type_);
    runs.ForEach(0, shape.num_elements(), [&](const int64_t* from, int64_t to, int64_t count) {
      (runs.repeats(0) ? FillElements : CopyElements)(type_, c.input<char>(2) + from[0] * bytes,
                                                      count, c.output<char>() + to * bytes);
    });
  }

  // Each value's position in the output, or -1 if it is cut off.
  void FindPositions(const Partitions& partitions, const TensorShape& shape,
                     int64_t* positions) const {
    absl::InlinedVector<RowFinder, 2> finders(partitions.begin(), partitions.end());
    const Dims& sizes = shape.dim_sizes();
    const int64_t width = sizes[finders.size()];
    ForEachRow(partitions.back(), [&](int64_t element, int64_t begin, int64_t end) {
      int64_t position = 0;
      int64_t stride = width;
      size_t axis = finders.size() - 1;
      for (; axis > 0; --axis) {
        const int64_t place = finders[axis - 1].PlaceOf(element);
        if (place >= sizes[axis]) break;
        position += place * stride;
        stride *= sizes[axis];
        element = finders[axis - 1].row();
      }
      const int64_t kept = axis == 0 && element < sizes[0] ? width : 0;
      if (kept > 0) position += element * stride;
      for (const int64_t i : Watched(end - begin))
        positions[begin + i] = i < kept ? position + i : -1;
    });
  }

  TensorShape shape_;
  TensorShape default_shape_;
  DataType type_;
  DataType index_type_;
  int64_t values_;
  RunMover mover_;
  int first_input_;  // Of the partitions, after any FIRST_DIM_SIZE.
  Partitions partitions_;
};

absl::Status RaggedToSparseShape(ShapeContext& c) {
  const int levels = c.num_inputs() - 1;
  RUNNEL_RETURN_IF_ERROR(CheckNestedSplits(c, levels));
  const PartialShape& values = c.input(levels);
  const int64_t rank = values.unknown_rank() ? kUnknownDim : levels + values.rank();
  c.set_output(0, {values.num_elements(), rank});
  c.set_output(1, {values.num_elements()});
  c.set_output(2, {rank});
  return absl::OkStatus();
}

absl::StatusOr<Kernel> RaggedTensorToSparse(KernelSetup& s) {
  return [splits = NestedSplits(s, s.num_inputs() - 1),
          type = s.output_type(1)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Partitions partitions, splits.Read(c));
    const TensorShape& values = splits.values();
    const int levels = splits.levels();
    const int rank = levels + values.rank();
    int64_t* sizes = c.output<int64_t>(2);
    sizes[0] = splits.rows();
    std::ranges::transform(partitions, sizes + 1, WidestRow);
    std::copy(values.dim_sizes().begin() + 1, values.dim_sizes().end(), sizes + levels + 1);

    absl::InlinedVector<RowFinder, 2> finders(partitions.begin(), partitions.end());
    const int64_t inner = values.Count(1);
    Dims counter(rank);  // It counts up through a row, with the last axis fastest.
    int64_t* const index = counter.data();
    int64_t* output = c.output<int64_t>(0);
    ForEachRow(partitions.back(), [&](int64_t element, int64_t begin, int64_t end) {
      std::fill(index + levels, index + rank, 0);
      for (int axis = levels - 1; axis > 0; element = finders[--axis].row()) {
        index[axis] = finders[axis - 1].PlaceOf(element);
      }
      index[0] = element;
      for ([[maybe_unused]] const int64_t i : Watched((end - begin) * inner, 10)) {
        for (int axis = 0; axis < rank; ++axis) *output++ = index[axis];
        int axis = rank - 1;
        while (++index[axis] == sizes[axis] && axis > levels) index[axis--] = 0;
      }
    });
    CopyElements(type, c.input(levels), values.num_elements(), c.output(1));
    return absl::OkStatus();
  };
}

absl::Status RaggedGatherShape(ShapeContext& c) {
  const int levels = c.num_inputs() - 2;
  const int output_levels = c.num_outputs() - 1;
  RUNNEL_RETURN_IF_ERROR(CheckNestedSplits(c, levels));
  if (output_levels < levels) {
    return InvalidArgument("OUTPUT_RAGGED_RANK must be at least ", levels, ", got ", output_levels);
  }
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(levels + 1), output_levels - levels + 1, "indices"));
  for (int i = 0; i < output_levels; ++i) c.set_output(i, {kUnknownDim});
  c.set_output(output_levels, Concatenate({kUnknownDim}, c.input(levels).Subshape(1)));
  return absl::OkStatus();
}

class RaggedGatherer {
 public:
  explicit RaggedGatherer(const KernelSetup& s)
      : splits_(s, s.num_inputs() - 2),
        indices_(s.input(splits_.levels() + 1)),
        index_type_(s.input_type(splits_.levels() + 1)),
        type_(s.input_type(splits_.levels())) {}

  absl::Status operator()(KernelContext& c) const {
    RUNNEL_ASSIGN_OR_RETURN(const Partitions partitions, splits_.Read(c));
    const IntegerView indices(c.input(splits_.levels() + 1), index_type_);
    auto ranges = WatchedZeros<CountedVector<Range>>(indices_.num_elements());
    for (const int64_t i : Watched(std::ssize(ranges))) {
      if (!IsBelow(indices[i], splits_.rows())) {
        return InvalidArgument("indices must be in [0, ", splits_.rows(), "), got ", indices[i],
                               " at position ", i);
      }
      ranges[i] = {indices[i], indices[i] + 1};
    }
    int output = 0;
    for (; output + 1 < indices_.rank(); ++output) {
      RUNNEL_RETURN_IF_ERROR(GiveUniformSplits(c, output));
    }
    for (const Partition& partition : partitions) {
      RUNNEL_RETURN_IF_ERROR(GiveSplits(c, output++, partition.entries, ranges));
    }
    return GiveValues(c, output, ranges);
  }

 private:
  struct Range {
    int64_t begin;
    int64_t end;
  };

  static int64_t TotalSize(const CountedVector<Range>& ranges) {
    int64_t total = 0;
    for (const int64_t i : Watched(ranges.size()))
      total = AddDims(total, ranges[i].end - ranges[i].begin);
    return total;
  }

  // Those that stand for a dimension of the indices.
  absl::Status GiveUniformSplits(KernelContext& c, int axis) const {
    const int64_t rows = indices_.Count(0, axis + 1);
    RUNNEL_RETURN_IF_ERROR(CheckSplitsHold(indices_.Count(0, axis + 2), splits_.type()));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(axis, {rows + 1}));
    for (const int64_t i : Watched(rows + 1)) {
      StoreIndex(i * indices_.dim(axis + 1), splits_.type(), c.output(axis), i);
    }
    return absl::OkStatus();
  }

  // Those of the rows in `ranges`, which become the ranges of their elements.
  absl::Status GiveSplits(KernelContext& c, int output, IntegerView splits,
                          CountedVector<Range>& ranges) const {
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(output, {TotalSize(ranges) + 1}));
    int64_t next = 0;
    int64_t elements = 0;
    StoreIndex(0, splits_.type(), c.output(output), next++);
    for (const int64_t i : Watched(ranges.size())) {
      Range& range = ranges[i];
      for (const int64_t row : Watched(range.begin, range.end, kStepNanoseconds)) {
        elements = AddDims(elements, splits[row + 1] - splits[row]);
        StoreIndex(elements, splits_.type(), c.output(output), next++);
      }
      range = {splits[range.begin], splits[range.end]};
    }
    return CheckSplitsHold(elements, splits_.type());
  }

  absl::Status GiveValues(KernelContext& c, int output, const CountedVector<Range>& ranges) const {
    TensorShape shape = splits_.values();
    shape.set_dim(0, TotalSize(ranges));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(output, shape));
    const int64_t width = shape.Count(1);
    const int bytes = ElementBytes(type_);
    char* next = c.output<char>(output);
    for (const int64_t i : Watched(ranges.size())) {
      const Range& range = ranges[i];
      const int64_t count = (range.end - range.begin) * width;
      CopyElements(type_, c.input<char>(splits_.levels()) + range.begin * width * bytes, count,
                   next);
      next += count * bytes;
    }
    return absl::OkStatus();
  }

  NestedSplits splits_;
  TensorShape indices_;
  DataType index_type_;
  DataType type_;
};

constexpr char kSplitsAttr[] = "Tsplits: {int32, int64} = DT_INT64";

}  // namespace

void RegisterRaggedOps(OpRegistry& registry) {
  registry.Define("RaggedTensorToTensor")
      .Doc("Pads or cuts a ragged tensor's rows to a shape, in which -1 is the longest row.")
      .Parameter("shape: Tshape")
      .Input("values: T")
      .Input("default_value: T")
      .Input("row_partition_tensors: num_row_partition_tensors * Tindex")
      .Output("result: T")
      .Attr("T: type")
      .Attr("Tindex: {int32, int64}")
      .Attr("Tshape: {int32, int64}")
      .Attr("num_row_partition_tensors: int >= 1")
      .Attr("row_partition_types: list({'FIRST_DIM_SIZE', 'VALUE_ROWIDS', 'ROW_SPLITS'})")
      .Shape(RaggedToDenseShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return RaggedToDense(s); });
  registry.Define("RaggedTensorToSparse")
      .Doc("Gives a ragged tensor as a sparse one.")
      .Input("rt_nested_splits: RAGGED_RANK * Tsplits")
      .Input("rt_dense_values: T")
      .Output("sparse_indices: int64")
      .Output("sparse_values: T")
      .Output("sparse_dense_shape: int64")
      .Attr("RAGGED_RANK: int >= 1")
      .Attr("T: type")
      .Attr(kSplitsAttr)
      .Shape(RaggedToSparseShape)
      .Kernel(RaggedTensorToSparse);
  registry.Define("RaggedGather")
      .Doc("Takes the rows of a ragged tensor at some indices.")
      .Input("params_nested_splits: PARAMS_RAGGED_RANK * Tsplits")
      .Input("params_dense_values: Tvalues")
      .Input("indices: Tindices")
      .Output("output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits")
      .Output("output_dense_values: Tvalues")
      .Attr("Tvalues: type")
      .Attr("Tindices: {int32, int64}")
      .Attr(kSplitsAttr)
      .Attr("PARAMS_RAGGED_RANK: int >= 1")
      .Attr("OUTPUT_RAGGED_RANK: int >= 0")
      .Shape(RaggedGatherShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return RaggedGatherer(s); });
}

}  // namespace runnel::internal
