// Ragged tensors in variants, which is how they pass through loops and lists. A batch is a vector
// of variants, with one for each row.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/lists/boxed_tensor.h"
#include "runnel/ops/lists/elements.h"
#include "runnel/ops/sparse/register.h"

namespace runnel::internal {
namespace {

using Boxes = CountedVector<const BoxedTensor*>;

constexpr double kBoxNanoseconds = 100;

IntegerView ViewOf(const Tensor& splits) { return {splits.data(), splits.dtype()}; }

// The number of rows at a level of splits, or below the last level that of values.
int64_t RowsAt(const BoxedTensor& box, size_t level) {
  return level < box.splits.size() ? box.splits[level].NumElements() - 1 : box.values.dim_size(0);
}

absl::Status ToVariantShape(ShapeContext& c) {
  const int levels = c.num_inputs() - 1;
  for (int i = 0; i < levels; ++i) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 1, "row splits"));
    if (c.input(i).dim(0) == 0) return InvalidArgument("row splits must not be empty");
  }
  const int64_t length = c.input(0).dim(0);
  const int64_t rows = levels > 0 && length != kUnknownDim ? length - 1 : length;
  c.set_output(0, c.attr("batched_input").Bool() ? PartialShape({rows}) : PartialShape::Scalar());
  return CheckRankAtLeast(c.input(levels), 1, "the values");
}

// One row of a ragged tensor. It shares the values' memory.
absl::StatusOr<Handle> BoxRow(const BoxedTensor& whole, int64_t row) {
  if (whole.splits.empty()) return BoxedTensor::Make(Row(whole.values, row));
  int64_t begin = ViewOf(whole.splits[0])[row], end = ViewOf(whole.splits[0])[row + 1];
  CountedVector<Tensor> nested(whole.splits.size() - 1);
  for (size_t level = 0; level < nested.size(); ++level) {
    const DataType type = whole.splits[0].dtype();
    const IntegerView splits = ViewOf(whole.splits[level + 1]);
    RUNNEL_ASSIGN_OR_RETURN(nested[level], Tensor::Allocate(type, {end - begin + 1}));
    for (const int64_t i : Watched(end - begin + 1)) {
      StoreIndex(splits[begin + i] - splits[begin], type, nested[level].data(), i);
    }
    begin = splits[begin];
    end = splits[end];
  }
  return BoxedTensor::Make(Rows(whole.values, begin, end - begin), std::move(nested));
}

absl::Status ToVariant(KernelContext& c, const AttrMap& attrs) {
  const auto levels = static_cast<int>(attrs["RAGGED_RANK"].Int());
  BoxedTensor whole;
  whole.values = c.input_tensor(levels);
  for (int i = 0; i < levels; ++i) whole.splits.push_back(c.input_tensor(i));
  for (int i = 0; i < levels; ++i) {
    RUNNEL_RETURN_IF_ERROR(CheckRowSplits(ViewOf(whole.splits[i]), RowsAt(whole, i) + 1,
                                          RowsAt(whole, i + 1), "row splits"));
  }
  if (!attrs["batched_input"].Bool()) {
    return c.set_output(0, MakeHandle(DT_VARIANT, BoxedTensor::Make(whole.values, whole.splits)));
  }
  RUNNEL_RETURN_IF_ERROR(CheckRoomFor("boxing rows", RowsAt(whole, 0), sizeof(BoxedTensor)));
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {RowsAt(whole, 0)}));
  for (const int64_t row : Watched(RowsAt(whole, 0), kBoxNanoseconds * (1 + levels))) {
    RUNNEL_ASSIGN_OR_RETURN(c.output<Handle>()[row], BoxRow(whole, row));
  }
  return absl::OkStatus();
}

// The number of levels of splits that each box must have, given the rank of the variant tensor.
absl::StatusOr<int64_t> BoxedLevels(const AttrMap& attrs, int rank) {
  const int64_t declared = attrs["input_ragged_rank"].Int();
  const int64_t wanted = attrs["output_ragged_rank"].Int();
  const int64_t levels = wanted == 0 ? 0 : wanted - rank;
  if (levels >= 0 && DimsAgree(declared, levels)) return levels;
  return InvalidArgument("output_ragged_rank must be the variant's rank, ", rank,
                         ", plus input_ragged_rank, ", declared, ", got ", wanted);
}

absl::Status FromVariantShape(ShapeContext& c) {
  for (int i = 0; i + 1 < c.num_outputs(); ++i) c.set_output(i, {kUnknownDim});
  if (c.input(0).unknown_rank()) return absl::OkStatus();
  return BoxedLevels(c.attrs(), c.input(0).rank()).status();
}

absl::StatusOr<Boxes> ReadBoxes(const Tensor& variants, int64_t levels, const AttrMap& attrs) {
  const DataType type = attrs["Tvalues"].Type(), splits_type = attrs["Tsplits"].Type();
  auto boxes = WatchedZeros<Boxes>(variants.NumElements());
  for (const int64_t i : Watched(variants.NumElements(), kBoxNanoseconds)) {
    RUNNEL_ASSIGN_OR_RETURN(boxes[i], BoxedTensor::In(static_cast<Handle*>(variants.data())[i]));
    const BoxedTensor& box = *boxes[i];
    if (std::ssize(box.splits) != levels) {
      return InvalidArgument("element ", i, " has ragged rank ", box.splits.size(), ", not ",
                             levels);
    }
    RUNNEL_RETURN_IF_ERROR(CheckElement(box.values.dtype(), {}, type));
    if (levels > 0 && box.splits[0].dtype() != splits_type) {
      return InvalidArgument("the row splits are of type ", box.splits[0].dtype(), ", not ",
                             splits_type);
    }
  }
  return boxes;
}

// Returns the end of the copy.
char* Append(const Tensor& values, char* to) {
  CopyElements(values.dtype(), values.data(), values.NumElements(), to);
  NoteWork(kBoxNanoseconds);
  return to + values.TotalBytes();
}

// The boxes' values, stacked or else joined along their first axis.
absl::Status GiveValues(KernelContext& c, int output, const Boxes& boxes, bool stacks) {
  PartialShape row;
  int64_t rows = 0;
  for (const int64_t i : Watched(std::ssize(boxes), kBoxNanoseconds)) {
    const TensorShape& shape = boxes[i]->values.shape();
    RUNNEL_RETURN_IF_ERROR(Refine(row, shape.Subshape(stacks ? 0 : 1)));
    rows = AddDims(rows, stacks ? 1 : shape.dim(0));
  }
  if (boxes.empty()) return c.AllocateOutput(output, {0});
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(output, TensorShape(Concatenate({rows}, row))));
  char* next = c.output<char>(output);
  for (const BoxedTensor* box : boxes) next = Append(box->values, next);
  return absl::OkStatus();
}

// Makes an output of splits for `rows` rows, whose lengths `length` gives in order.
absl::Status GiveSplits(KernelContext& c, int output, int64_t rows,
                        absl::FunctionRef<int64_t(int64_t row)> length) {
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(output, {rows + 1}));
  const DataType type = c.output_tensor(output).dtype();
  int64_t total = 0;
  StoreIndex(0, type, c.output(output), 0);
  for (const int64_t row : Watched(rows, 10)) {
    total = AddDims(total, length(row));
    StoreIndex(total, type, c.output(output), row + 1);
  }
  return CheckSplitsHold(total, type);
}

// One level of the boxes' splits, end to end.
absl::Status JoinSplits(KernelContext& c, int output, const Boxes& boxes, int64_t level) {
  int64_t rows = 0;
  for (const int64_t i : Watched(std::ssize(boxes))) rows = AddDims(rows, RowsAt(*boxes[i], level));
  int64_t box = 0, first_row = 0;
  return GiveSplits(c, output, rows, [&](int64_t row) {
    while (row - first_row >= RowsAt(*boxes[box], level)) {
      NoteStep(box);
      first_row += RowsAt(*boxes[box++], level);
    }
    const IntegerView splits = ViewOf(boxes[box]->splits[level]);
    return splits[row - first_row + 1] - splits[row - first_row];
  });
}

absl::Status FromVariant(KernelContext& c, const AttrMap& attrs) {
  const Tensor& variants = c.input_tensor(0);
  const int rank = variants.dims();
  const auto values = static_cast<int>(attrs["output_ragged_rank"].Int());
  RUNNEL_ASSIGN_OR_RETURN(const int64_t levels, BoxedLevels(attrs, rank));
  RUNNEL_ASSIGN_OR_RETURN(const Boxes boxes, ReadBoxes(variants, levels, attrs));
  if (rank == 0) {
    for (int i = 0; i < values; ++i) RUNNEL_RETURN_IF_ERROR(c.set_output(i, boxes[0]->splits[i]));
    return c.set_output(values, boxes[0]->values);
  }
  if (values == 0) return GiveValues(c, 0, boxes, true);
  for (const int64_t i : Watched(std::ssize(boxes))) {
    RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(boxes[i]->values.shape(), 1, "a row's values"));
  }
  for (int axis = 0; axis < rank; ++axis) {
    RUNNEL_RETURN_IF_ERROR(GiveSplits(c, axis, variants.shape().Count(0, axis + 1), [&](int64_t i) {
      return axis + 1 < rank ? variants.dim_size(axis + 1) : RowsAt(*boxes[i], 0);
    }));
  }
  for (int level = 0; level < levels; ++level) {
    RUNNEL_RETURN_IF_ERROR(JoinSplits(c, rank + level, boxes, level));
  }
  return GiveValues(c, values, boxes, false);
}

absl::Status GradientShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, c.input_as_shape(2, "dense_values_shape"));
  c.set_output(0, shape);
  return CheckRankAtLeast(shape, 1, "the values");
}

// The number of elements that an empty variant stands for: the gradient of a row that nothing read.
absl::StatusOr<int64_t> ZerosOfRow(const KernelContext& c, int64_t row, const TensorShape& shape) {
  if (c.input_tensor(0).NumElements() == 1) return shape.num_elements();
  const Tensor& splits = c.input_tensor(1);
  if (splits.dims() == 0) return shape.Count(1);  // The rows were those of a dense tensor.
  if (row + 1 < splits.NumElements()) {
    const int64_t begin = ViewOf(splits)[row], end = ViewOf(splits)[row + 1];
    if (begin >= 0 && begin <= end && end <= shape.dim(0)) return (end - begin) * shape.Count(1);
  }
  return InvalidArgument("row_splits gives row ", row, " no range within the ", shape.dim(0),
                         " values: it is ", splits.SummarizeValue(10));
}

absl::Status ToVariantGradient(KernelContext& c, const AttrMap& attrs) {
  const TensorShape shape(ReadInts(c.input_tensor(2)));
  const DataType type = attrs["Tvalues"].Type();
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
  int64_t next = 0;
  for (const int64_t row : Watched(c.input_tensor(0).NumElements(), kBoxNanoseconds)) {
    const BoxedTensor* box = nullptr;
    int64_t count;
    if (const Handle& element = c.input<Handle>(0)[row]) {
      RUNNEL_ASSIGN_OR_RETURN(box, BoxedTensor::In(element));
      RUNNEL_RETURN_IF_ERROR(CheckElement(box->values.dtype(), {}, type));
      count = box->values.NumElements();
    } else {
      RUNNEL_ASSIGN_OR_RETURN(count, ZerosOfRow(c, row, shape));
    }
    if (count <= shape.num_elements() - next) {
      char* const to = c.output<char>() + next * ElementBytes(type);
      box ? void(Append(box->values, to)) : FillElements(type, ZeroElement(type), count, to);
    }
    next = AddDims(next, count);
  }
  if (next == shape.num_elements()) return absl::OkStatus();
  return InvalidArgument("the rows hold ", next, " elements, but dense_values_shape is ", shape);
}

constexpr char kSplitsAttr[] = "Tsplits: {int32, int64} = DT_INT64";

}  // namespace

void RegisterRaggedVariantOps(OpRegistry& registry) {
  registry.Define("RaggedTensorToVariant")
      .Doc("Puts a ragged tensor in a variant, or each of its rows in an element of a vector.")
      .Input("rt_nested_splits: RAGGED_RANK * Tsplits")
      .Input("rt_dense_values: Tvalues")
      .Output("encoded_ragged: variant")
      .Attr("RAGGED_RANK: int >= 0")
      .Attr("Tvalues: type")
      .Attr(kSplitsAttr)
      .Attr("batched_input: bool")
      .Shape(ToVariantShape)
      .Kernel(OnTensors(ToVariant));
  registry.Define("RaggedTensorFromVariant")
      .Doc("Stacks the ragged tensors that the elements of a variant tensor hold.")
      .Input("encoded_ragged: variant")
      .Output("output_nested_splits: output_ragged_rank * Tsplits")
      .Output("output_dense_values: Tvalues")
      .Attr("input_ragged_rank: int >= -1")
      .Attr("output_ragged_rank: int >= 0")
      .Attr("Tvalues: type")
      .Attr(kSplitsAttr)
      .Shape(FromVariantShape)
      .Kernel(OnTensors(FromVariant));
  registry.Define("RaggedTensorToVariantGradient")
      .Doc("Gives the gradient of the values of RaggedTensorToVariant.")
      .Input("encoded_ragged_grad: variant")
      .Input("row_splits: Tsplits")
      .Parameter("dense_values_shape: int32")
      .Output("dense_values_grad: Tvalues")
      .Attr("Tvalues: type")
      .Attr(kSplitsAttr)
      .Shape(GradientShape)
      .Kernel(OnTensors(ToVariantGradient));
}

}  // namespace runnel::internal
