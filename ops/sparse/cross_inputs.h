// The dense, sparse and ragged matrices that a feature cross takes.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// Which inputs of the node make up one matrix.
struct CrossInput {
  enum Kind { kDense, kSparse, kRagged };

  Kind kind;
  int values;
  int rows = -1;  // The indices, or the row splits.
  int shape = -1;
};

// The matrices of a SparseCross or a RaggedCross, in the order in which they are crossed.
absl::StatusOr<std::vector<CrossInput>> CrossInputsOf(const AttrMap& attrs, bool is_ragged_cross);
// Gives the number of rows, if their shapes tell it.
absl::StatusOr<int64_t> CheckCrossInputs(const ShapeContext& c,
                                         absl::Span<const CrossInput> inputs);

// One of the matrices during a run, and a place in it.
class CrossColumn {
 public:
  CrossColumn(const KernelSetup& s, const CrossInput& input);

  // Binds the columns to a run's inputs, checks those, and gives their number of rows.
  static absl::StatusOr<int64_t> Open(const KernelContext& c, absl::Span<CrossColumn> columns);
  // Puts the columns at the start of each row in which the first has a value, and gives `visit` the
  // row and its number of crosses.
  static void ForEachRow(absl::Span<CrossColumn> columns,
                         absl::FunctionRef<void(int64_t, int64_t)> visit);

  // Goes on to the row's next value. False, and back at its first, if there is none.
  bool Advance() {
    if (++at < end_) return true;
    at = begin_;
    return false;
  }

  CrossInput input;
  bool has_strings;
  int64_t num_values;
  int64_t at = 0;  // Among the values.

 private:
  absl::Status Check(const KernelContext& c);
  // The row that holds the first value after the present row.
  int64_t NextRow();
  void MoveToRow(int64_t row);

  DataType rows_type_;
  int64_t num_rows_;
  IntegerView rows_{nullptr, DT_INT64};
  int64_t row_ = 0;
  int64_t begin_ = 0;  // The values of the present row.
  int64_t end_ = 0;
};

}  // namespace runnel::internal
