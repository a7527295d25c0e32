#include "runnel/ops/sparse/cross_inputs.h"

#include <algorithm>
#include <string>

#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/sparse/sparse_tensor.h"

namespace runnel::internal {

// The inputs are the values of the ragged matrices and their splits; the indices of the sparse
// ones, their values and their shapes; and the dense ones.
absl::StatusOr<std::vector<CrossInput>> CrossInputsOf(const AttrMap& attrs, bool is_ragged_cross) {
  const auto count = [&](const char* name) { return static_cast<int>(attrs[name].list_size()); };
  const Attribute& given_order = attrs["input_order"];
  const int ragged = is_ragged_cross ? count("ragged_values_types") : 0;
  const int dense = count("dense_types");
  const int sparse = count(is_ragged_cross ? "sparse_values_types" : "sparse_types");
  if (const int64_t indices = attrs[is_ragged_cross ? "Nsparse" : "N"].Int(); indices != sparse) {
    return InvalidArgument("there are ", indices, " indices inputs, but ", sparse,
                           " values inputs");
  }
  if (is_ragged_cross && count("ragged_splits_types") != ragged) {
    return InvalidArgument("there are ", count("ragged_splits_types"), " row splits inputs, but ",
                           ragged, " values inputs");
  }
  const std::string order =
      is_ragged_cross ? given_order.String() : std::string(sparse, 'S') + std::string(dense, 'D');
  if (std::ranges::count(order, 'R') != ragged || std::ranges::count(order, 'S') != sparse ||
      std::ranges::count(order, 'D') != dense || std::ssize(order) != ragged + sparse + dense) {
    return InvalidArgument("input_order must have an R, S or D for each of ", ragged, " ragged, ",
                           sparse, " sparse and ", dense, " dense inputs, got ", given_order);
  }
  std::vector<CrossInput> inputs;
  int r = 0, s = 2 * ragged, d = s + 3 * sparse;
  for (const char letter : order) {
    inputs.push_back(letter == 'R' ? CrossInput{CrossInput::kRagged, r, r + ragged}
                     : letter == 'S'
                         ? CrossInput{CrossInput::kSparse, s + sparse, s, s + 2 * sparse}
                         : CrossInput{CrossInput::kDense, d});
    ++(letter == 'R' ? r : letter == 'S' ? s : d);
  }
  return inputs;
}

absl::StatusOr<int64_t> CheckCrossInputs(const ShapeContext& c,
                                         absl::Span<const CrossInput> inputs) {
  int64_t rows = kUnknownDim;
  for (const CrossInput& input : inputs) {
    const PartialShape& values = c.input(input.values);
    if (input.kind == CrossInput::kDense) {
      RUNNEL_RETURN_IF_ERROR(CheckRank(values, 2, "a dense input"));
      rows = MergeDims(rows, values.dim(0));
    } else if (input.kind == CrossInput::kRagged) {
      RUNNEL_RETURN_IF_ERROR(CheckRank(values, 1, "a ragged input's values"));
      RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(input.rows), 1, "row splits"));
      if (const int64_t splits = c.input(input.rows).dim(0); splits > 0) rows = splits - 1;
    } else {
      RUNNEL_ASSIGN_OR_RETURN(const SparseSize size,
                              CheckSparseTensor(c.input(input.rows), values, c.input(input.shape)));
      if (DimsAgree(size.rank, 2)) continue;
      return InvalidArgument("a sparse input must have rank 2, got ", size.rank);
    }
  }
  return rows;
}

CrossColumn::CrossColumn(const KernelSetup& s, const CrossInput& input)
    : input(input),
      has_strings(s.input_type(input.values) == DT_STRING),
      num_values(s.input(input.values).num_elements()),
      rows_type_(input.kind == CrossInput::kRagged ? s.input_type(input.rows) : DT_INT64),
      num_rows_(input.kind == CrossInput::kRagged ? s.input(input.rows).dim(0) - 1
                                                  : s.input(input.values).dim(0)) {}

absl::Status CrossColumn::Check(const KernelContext& c) {
  if (input.kind == CrossInput::kDense) return absl::OkStatus();
  rows_ = {c.input(input.rows), rows_type_};
  if (input.kind == CrossInput::kRagged) {
    return CheckRowSplits(rows_, num_rows_ + 1, num_values, "row splits");
  }
  num_rows_ = *c.input<int64_t>(input.shape);
  int64_t last = 0;
  for (const int64_t entry : Watched(num_values)) {
    const int64_t row = rows_[2 * entry];
    if (row < last || row >= num_rows_) {
      return InvalidArgument("the rows of a sparse input must be sorted and in [0, ", num_rows_,
                             "), got ", row, " at entry ", entry);
    }
    last = row;
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CrossColumn::Open(const KernelContext& c, absl::Span<CrossColumn> columns) {
  for (CrossColumn& column : columns) {
    RUNNEL_RETURN_IF_ERROR(column.Check(c));
    if (column.num_rows_ >= 0 && column.num_rows_ == columns[0].num_rows_) continue;
    return InvalidArgument("the inputs must have one batch size, which is not negative, got ",
                           columns[0].num_rows_, " and ", column.num_rows_);
  }
  return columns.empty() ? 0 : columns[0].num_rows_;
}

void CrossColumn::ForEachRow(absl::Span<CrossColumn> columns,
                             absl::FunctionRef<void(int64_t, int64_t)> visit) {
  if (columns.empty()) return;
  for (CrossColumn& column : columns) {
    column.row_ = -1;
    column.end_ = 0;
  }
  while (columns[0].end_ < columns[0].num_values) {
    const int64_t row = columns[0].NextRow();
    int64_t count = 1;
    for (CrossColumn& column : columns) {
      column.MoveToRow(row);
      count = MultiplyDims(count, column.end_ - column.begin_);
    }
    NoteWork(10 * static_cast<double>(columns.size()));
    visit(row, count);
  }
}

int64_t CrossColumn::NextRow() {
  if (input.kind == CrossInput::kSparse) return rows_[2 * end_];
  int64_t row = row_ + 1;
  while (input.kind == CrossInput::kRagged && rows_[row + 1] == end_) NoteStep(row++);
  return row;
}

void CrossColumn::MoveToRow(int64_t row) {
  if (input.kind == CrossInput::kDense) {
    const int64_t width = num_values / num_rows_;
    begin_ = row * width;
    end_ = begin_ + width;
  } else if (input.kind == CrossInput::kRagged) {
    begin_ = rows_[row];
    end_ = rows_[row + 1];
  } else {
    while (end_ < num_values && rows_[2 * end_] < row) NoteStep(end_++);
    begin_ = end_;
    while (end_ < num_values && rows_[2 * end_] == row) NoteStep(end_++);
  }
  row_ = row;
  at = begin_;
}

}  // namespace runnel::internal
