// Giving each empty row of a sparse or a ragged tensor one value, and the gradient of that.

#include <algorithm>
#include <optional>
#include <utility>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"

namespace runnel::internal {
namespace {

// Input 2 begins with the number of rows.
absl::Status SetFilledShapes(ShapeContext& c, PartialShape indices, int64_t entries) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(3), 0, "default_value"));
  const std::optional<Dims> sizes = c.input_partial_ints(2);
  const bool knows_rows = sizes && (sizes->front() != kUnknownValue || c.input_value(2));
  if (knows_rows && sizes->front() < 0) {
    return InvalidArgument("the number of rows must not be negative, got ", sizes->front());
  }
  c.set_output(0, std::move(indices));
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {knows_rows ? sizes->front() : kUnknownDim});
  c.set_output(3, {entries});
  return absl::OkStatus();
}

absl::Status SparseFillShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  if (size.rank == 0) return InvalidArgument("the sparse tensor must have rows, got a scalar");
  return SetFilledShapes(c, {kUnknownDim, size.rank}, size.entries);
}

absl::Status RaggedFillShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "value_rowids"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "nrows"));
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size,
                          CheckSparseTensor({c.input(0).dim(0), 1}, c.input(1), {}));
  return SetFilledShapes(c, {kUnknownDim}, size.entries);
}

absl::StatusOr<Kernel> FillEmptyRows(KernelSetup& s) {
  s.ReserveScratch(s.output(2).dim(0) * sizeof(int64_t));
  return [input = IndicesInput(s, 0), indices_shape = s.input(0), rows = s.output(2).dim(0),
          type = s.input_type(1)](KernelContext& c) {
    const SparseIndices indices = input.Of(c);
    int64_t* next_in_row = c.scratch<int64_t>();  // At first, the number of entries in the row.
    WatchedFill(next_in_row, rows);
    int64_t empty_rows = rows;
    for (const int64_t i : Watched(indices.count)) {
      const int64_t row = indices[i][0];
      if (!IsBelow(row, rows)) return IndexOutside(i, indices[i], input.ShapeOf(c));
      empty_rows -= next_in_row[row]++ == 0;
    }
    TensorShape shape = indices_shape;
    shape.set_dim(0, indices.count + empty_rows);
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {shape.dim(0)}));
    int64_t next = 0;
    for (const int64_t row : Watched(rows, indices.nanoseconds())) {
      const int64_t count = std::exchange(next_in_row[row], next);
      c.output<bool>(2)[row] = count == 0;
      if (count == 0) {
        int64_t* index = c.output<int64_t>(0) + next * indices.rank;
        std::fill_n(index, indices.rank, 0);
        index[0] = row;
        CopyElements(type, c.input(3), 1, c.output<char>(1) + next * ElementBytes(type));
      }
      next += std::max<int64_t>(count, 1);
    }
    int64_t* targets = c.output<int64_t>(3);
    for (const int64_t i : Watched(indices.count)) targets[i] = next_in_row[indices[i][0]]++;
    EntryMover(indices.rank, type)
        .Scatter({c.input(0), c.input(1)}, IndexSpan(targets, indices.count),
                 {c.output(0), c.output(1)});
    return absl::OkStatus();
  };
}

absl::Status FillGradShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "reverse_index_map"));
  c.set_output(0, {c.input(0).dim(0)});
  c.set_output(1, PartialShape::Scalar());
  return CheckRank(c.input(1), 1, "grad_values");
}

absl::StatusOr<Kernel> FillEmptyRowsGrad(KernelSetup& s) {
  const int64_t filled = s.input(1).dim(0);
  s.ReserveScratch(filled + 1);
  return [entries = s.input(0).dim(0), filled, type = s.input_type(1)](KernelContext& c) {
    const int64_t* const places = c.input<int64_t>(0);
    char* const is_given = c.scratch<char>();
    WatchedFill(is_given, filled);
    for (const auto [at, size] : Pieces(entries)) {
      for (int64_t i = at; i < at + size; ++i) {
        if (!IsBelow(places[i], filled)) {
          return InvalidArgument("reverse_index_map[", i, "] must be in [0, ", filled, "), got ",
                                 places[i]);
        }
        is_given[places[i]] = 1;
      }
    }
    const RunMover mover(type, 1);
    mover.Gather(c.input(1), places, entries, c.output(0));
    EntryList defaults;
    for (const auto [at, size] : Pieces(filled)) {
      const absl::string_view piece(is_given + at, size);
      for (size_t i = piece.find('\0'); i != piece.npos; i = piece.find('\0', i + 1)) {
        WatchedPushBack(defaults, at + static_cast<int64_t>(i));
      }
    }
    const int64_t count = std::ssize(defaults);
    auto terms = WatchedZeros<CountedVector<char>>(count * mover.bytes());
    mover.Gather(c.input(1), defaults.data(), count, terms.data());
    FoldAtPositions(ReductionKind::kSum, type, terms.data(), ZeroEntries(count), c.output(1), 1);
    return absl::OkStatus();
  };
}

void FinishFill(OpBuilder& op) {
  op.Input("default_value: T")
      .Output("output_values: T")
      .Output("empty_row_indicator: bool")
      .Output("reverse_index_map: int64")
      .Attr("T: type")
      .Kernel(FillEmptyRows);
}

}  // namespace

void RegisterEmptyRowOps(OpRegistry& registry) {
  FinishFill(registry.Define("SparseFillEmptyRows")
                 .Doc("Puts a default value at the start of each empty row of a sparse tensor.")
                 .Input("indices: int64")
                 .Input("values: T")
                 .Parameter("dense_shape: int64")
                 .Output("output_indices: int64")
                 .Shape(SparseFillShape));
  FinishFill(registry.Define("RaggedFillEmptyRows")
                 .Doc("Puts a default value in each empty row of a ragged tensor.")
                 .Input("value_rowids: int64")
                 .Input("values: T")
                 .Parameter("nrows: int64")
                 .Output("output_value_rowids: int64")
                 .Shape(RaggedFillShape));
  for (const char* op : {"SparseFillEmptyRows", "RaggedFillEmptyRows"}) {
    registry.Define(Text(op, "Grad"))
        .Doc(Text("Gives the gradients of the values and the default value of ", op, "."))
        .Input("reverse_index_map: int64")
        .Input("grad_values: T")
        .Output("d_values: T")
        .Output("d_default_value: T")
        .Attr("T: numbertype")
        .ComputesInFloat()
        .Shape(FillGradShape)
        .Kernel(FillEmptyRowsGrad);
  }
}

}  // namespace runnel::internal
