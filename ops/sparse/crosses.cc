// Feature crosses: for each row, every way to take one value from each of several matrices.

#include <farmhash.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/ops/sparse/sparse_tensor.h"

namespace runnel::internal {
namespace {

// The inputs are the indices of each sparse matrix, their values, their shapes, then the dense
// ones.
int SparseCount(const AttrMap& attrs) { return static_cast<int>(attrs["N"].Int()); }
int DenseCount(const AttrMap& attrs) { return static_cast<int>(attrs["dense_types"].list_size()); }

absl::Status CrossShape(ShapeContext& c) {
  const int sparse = SparseCount(c.attrs());
  if (c.attr("sparse_types").list_size() != sparse) {
    return InvalidArgument("there are ", sparse, " indices inputs, but ",
                           c.attr("sparse_types").list_size(), " values inputs");
  }
  for (int i = 0; i < sparse; ++i) {
    RUNNEL_ASSIGN_OR_RETURN(
        const SparseSize size,
        CheckSparseTensor(c.input(i), c.input(sparse + i), c.input(2 * sparse + i)));
    if (DimsAgree(size.rank, 2)) continue;
    return InvalidArgument("sparse input ", i, " must have rank 2, got ", size.rank);
  }
  const int end = 3 * sparse + DenseCount(c.attrs());
  for (int i = 3 * sparse; i < end; ++i) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(i), 2, "a dense input"));
  }
  if (end < c.num_inputs()) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(end), 0, "sep"));
  const DataType type = c.attr("hashed_output").Bool() ? DT_INT64 : DT_STRING;
  if (c.output_type(1) != type) {
    return InvalidArgument("hashed_output makes out_type ", type, ", got ", c.output_type(1));
  }
  c.set_output(0, {kUnknownDim, 2});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {2});
  return absl::OkStatus();
}

// TensorFlow's way to combine two fingerprints.
uint64_t CombineFingerprints(uint64_t a, uint64_t b) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t x) { return x ^ (x >> 47); };
  return fold(fold((a ^ kMultiplier ^ (fold(b * kMultiplier) * kMultiplier)) * kMultiplier) *
              kMultiplier);
}

// One of the matrices, and a place in it.
struct Column {
  int values_input;
  bool has_strings;
  int indices_input = -1;  // -1 if it is dense.
  int64_t size;            // Its entries, or if it is dense its width.
  int64_t rows = 0;
  int64_t begin = 0;  // The values of the current row.
  int64_t end = 0;
  int64_t at = 0;
};

class Crosser {
 public:
  explicit Crosser(const KernelSetup& s)
      : sparse_(SparseCount(s.attrs())),
        hashes_(s.attr("hashed_output").Bool()),
        key_(s.attr("hash_key").Int()),
        buckets_(s.attr("num_buckets").Int() > 0 ? s.attr("num_buckets").Int()
                                                 : std::numeric_limits<int64_t>::max()) {
    const int end = 3 * sparse_ + DenseCount(s.attrs());
    for (int i = 0; i < sparse_; ++i) {
      columns_.push_back(
          {sparse_ + i, s.input_type(sparse_ + i) == DT_STRING, i, s.input(i).dim(0)});
    }
    for (int i = 3 * sparse_; i < end; ++i) {
      columns_.push_back(
          {i, s.input_type(i) == DT_STRING, -1, s.input(i).dim(1), s.input(i).dim(0)});
    }
    if (end < s.num_inputs()) separator_input_ = end;
  }

  absl::Status operator()(KernelContext& c) const {
    std::vector<Column> columns = columns_;
    RUNNEL_RETURN_IF_ERROR(CheckRows(c, columns));
    int64_t total = 0;
    int64_t widest = 0;
    ForEachRow(c, columns, [&](int64_t, int64_t count) {
      total = AddDims(total, count);
      widest = std::max(widest, count);
      NoteWork(kColumnNanoseconds * columns.size());
    });
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {total, 2}));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {total}));
    c.output<int64_t>(2)[0] = columns.empty() ? 0 : columns[0].rows;
    c.output<int64_t>(2)[1] = widest;
    int64_t next = 0;
    ForEachRow(c, columns, [&](int64_t row, int64_t count) {
      NoteWork(kColumnNanoseconds * columns.size());
      for (int64_t i = 0; i < count; ++i, ++next) {
        NoteWork(kColumnNanoseconds * columns.size());
        c.output<int64_t>(0)[2 * next] = row;
        c.output<int64_t>(0)[2 * next + 1] = i;
        if (hashes_) {
          c.output<int64_t>(1)[next] = Hash(c, columns);
        } else {
          Join(c, columns, c.output<std::string>(1)[next]);
        }
        for (auto column = columns.rbegin(); column != columns.rend(); ++column) {
          if (++column->at < column->end) break;
          column->at = column->begin;
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  static constexpr double kColumnNanoseconds = 10;  // For one column's part in a row or a cross.

  static int64_t RowOf(const KernelContext& c, const Column& column, int64_t entry) {
    return c.input<int64_t>(column.indices_input)[2 * entry];
  }

  absl::Status CheckRows(const KernelContext& c, std::vector<Column>& columns) const {
    for (int i = 0; i < std::ssize(columns); ++i) {
      Column& column = columns[i];
      if (i < sparse_) column.rows = *c.input<int64_t>(2 * sparse_ + i);
      if (column.rows < 0 || column.rows != columns[0].rows) {
        return InvalidArgument("the inputs must have one batch size, which is not negative, got ",
                               columns[0].rows, " and ", column.rows);
      }
      for (int64_t entry = 0, last = 0; i < sparse_ && entry < column.size; ++entry) {
        NoteStep(entry);
        const int64_t row = RowOf(c, column, entry);
        if (row < last || row >= column.rows) {
          return InvalidArgument("the rows of sparse input ", i, " must be sorted and in [0, ",
                                 column.rows, "), got ", row, " at entry ", entry);
        }
        last = row;
      }
    }
    return absl::OkStatus();
  }

  // Puts the columns at the start of each row in which the first has a value, and gives `visit` the
  // row and its number of crosses.
  static void ForEachRow(const KernelContext& c, std::vector<Column>& columns,
                         absl::FunctionRef<void(int64_t, int64_t)> visit) {
    if (columns.empty()) return;
    for (Column& column : columns) column.end = 0;
    const Column& first = columns[0];
    const bool is_dense = first.indices_input < 0;
    while (first.end < (is_dense ? first.rows * first.size : first.size)) {
      const int64_t row = is_dense ? first.end / first.size : RowOf(c, first, first.end);
      int64_t count = 1;
      for (Column& column : columns) {
        MoveToRow(c, row, column);
        count = MultiplyDims(count, column.end - column.begin);
      }
      visit(row, count);
    }
  }

  static void MoveToRow(const KernelContext& c, int64_t row, Column& column) {
    if (column.indices_input < 0) {
      column.begin = row * column.size;
      column.end = column.begin + column.size;
    } else {
      while (column.end < column.size && RowOf(c, column, column.end) < row) NoteStep(column.end++);
      column.begin = column.end;
      while (column.end < column.size && RowOf(c, column, column.end) == row)
        NoteStep(column.end++);
    }
    column.at = column.begin;
  }

  int64_t Hash(const KernelContext& c, const std::vector<Column>& columns) const {
    uint64_t hash = key_;
    for (const Column& column : columns) {
      if (column.has_strings) {
        const std::string& value = c.input<std::string>(column.values_input)[column.at];
        hash = CombineFingerprints(hash, util::Fingerprint64(value));
        NoteWork(0.1 * value.size());
      } else {
        hash = CombineFingerprints(hash, c.input<uint64_t>(column.values_input)[column.at]);
      }
    }
    return static_cast<int64_t>(hash % buckets_);
  }

  void Join(const KernelContext& c, const std::vector<Column>& columns, std::string& text) const {
    absl::string_view separator = "_X_";
    if (separator_input_ >= 0) separator = *c.input<std::string>(separator_input_);
    for (const Column& column : columns) {
      const size_t before = text.size();
      if (&column != columns.data()) absl::StrAppend(&text, separator);
      if (column.has_strings) {
        text += c.input<std::string>(column.values_input)[column.at];
      } else {
        absl::StrAppend(&text, c.input<int64_t>(column.values_input)[column.at]);
      }
      AnnounceText(text.size() - before);
    }
  }

  int sparse_;
  bool hashes_;
  uint64_t key_;
  uint64_t buckets_;
  int separator_input_ = -1;
  std::vector<Column> columns_;
};

OpBuilder DefineCross(OpRegistry& registry, absl::string_view name, absl::string_view values) {
  OpBuilder op = registry.Define(name);
  op.Input("indices: N * int64")
      .Input("values: sparse_types")
      .Input("shapes: N * int64")
      .Input("dense_inputs: dense_types")
      .Output("output_indices: int64")
      .Output(values)
      .Output("output_shape: int64")
      .Attr("N: int >= 0")
      .Attr("sparse_types: list({int64, string}) >= 0")
      .Attr("dense_types: list({int64, string}) >= 0")
      .Shape(CrossShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return Crosser(s); });
  return op;
}

}  // namespace

void RegisterCrossOps(OpRegistry& registry) {
  DefineCross(registry, "SparseCross", "output_values: out_type")
      .Doc("Combines each row's values of several matrices in every way, hashed or joined by _X_.")
      .Attr("hashed_output: bool")
      .Attr("num_buckets: int >= 0")
      .Attr("hash_key: int")
      .Attr("out_type: {int64, string}")
      .Attr("internal_type: {int64, string}");
  DefineCross(registry, "SparseCrossV2", "output_values: string")
      .Doc("Combines each row's values of several matrices in every way, joined by sep.")
      .Input("sep: string");
}

}  // namespace runnel::internal
