// Feature crosses: for each row, every way to take one value from each of several matrices.

#include <farmhash.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/compute/text_hashes.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/sparse/cross_inputs.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/simd/cpu/modulus.h"

namespace runnel::internal {
namespace {

using Columns = std::vector<CrossColumn>;

constexpr double kColumnNanoseconds = 10;  // For one column's part in a cross.

// The input after the matrices. It is `sep`, or the first of `num_buckets`, `strong_hash` and
// `salt`.
int FirstOption(absl::Span<const CrossInput> inputs) {
  int first = 0;
  for (const CrossInput& input : inputs)
    first = std::max({first, input.values + 1, input.rows + 1, input.shape + 1});
  return first;
}

absl::Status CrossShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<CrossInput> inputs, CrossInputsOf(c.attrs(), false));
  RUNNEL_RETURN_IF_ERROR(CheckCrossInputs(c, inputs).status());
  const int option = FirstOption(inputs);
  if (c.num_inputs() == option + 3) {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(option), 0, "num_buckets"));
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(option + 1), 0, "strong_hash"));
    if (const PartialShape& salt = c.input(option + 2); !DimsAgree(salt.num_elements(), 2)) {
      return InvalidArgument("salt must have 2 elements, got shape ", salt);
    }
  } else {
    if (option < c.num_inputs()) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(option), 0, "sep"));
    const DataType type = c.attr("hashed_output").Bool() ? DT_INT64 : DT_STRING;
    if (c.output_type(1) != type) {
      return InvalidArgument("hashed_output makes out_type ", type, ", got ", c.output_type(1));
    }
  }
  c.set_output(0, {kUnknownDim, 2});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {2});
  return absl::OkStatus();
}

// As in TensorFlow, out_values_type alone decides whether the crosses are hashed.
absl::Status RaggedCrossShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<CrossInput> inputs, CrossInputsOf(c.attrs(), true));
  RUNNEL_ASSIGN_OR_RETURN(const int64_t rows, CheckCrossInputs(c, inputs));
  c.set_output(0, {kUnknownDim});
  c.set_output(1, {AddDims(rows, 1)});
  return absl::OkStatus();
}

// TensorFlow's way to combine two fingerprints.
uint64_t CombineFingerprints(uint64_t a, uint64_t b) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t x) { return x ^ (x >> 47); };
  return fold(fold((a ^ kMultiplier ^ (fold(b * kMultiplier) * kMultiplier)) * kMultiplier) *
              kMultiplier);
}

// Hashes the crosses of one run. Each value is hashed once, however many crosses it is in.
class CrossHasher {
 public:
  struct Options {
    int64_t buckets;
    uint64_t key = 0;
    const uint64_t* salt = nullptr;  // Only SparseCrossHashed has one, in place of a key.
    bool is_strong = false;
  };

  CrossHasher(const KernelContext& c, const Columns& columns, const Options& options)
      : options_(options),
        buckets_(options.buckets > 0 ? options.buckets : LargestIndex(DT_INT64)) {
    for (const CrossColumn& column : columns) {
      auto& hashes = hashes_.emplace_back(WatchedZeros<CountedVector<uint64_t>>(column.num_values));
      for (const int64_t i : Watched(column.num_values, kColumnNanoseconds)) {
        hashes[i] = column.has_strings
                        ? OfBytes(c.input<std::string>(column.input.values)[i])
                        : OfNumber(c.input<uint64_t>(column.input.values)[i], column);
      }
    }
  }

  int64_t Hash(const Columns& columns) const {
    uint64_t hash = hashes_[0][columns[0].at];
    if (!options_.salt) hash = CombineFingerprints(options_.key, hash);
    for (size_t i = 1; i < columns.size(); ++i) {
      hash = CombineFingerprints(hash, hashes_[i][columns[i].at]);
    }
    return static_cast<int64_t>(buckets_.Remainder(hash));
  }

 private:
  uint64_t OfBytes(absl::string_view bytes) const {
    NoteWork(0.1 * static_cast<double>(bytes.size()));
    return options_.is_strong ? SipHashOf(options_.salt[0], options_.salt[1], bytes)
                              : util::Fingerprint64(bytes.data(), bytes.size());
  }

  // Where TensorFlow hashes a number, it takes only the low four bytes.
  uint64_t OfNumber(uint64_t number, const CrossColumn& column) const {
    const bool is_dense = column.input.kind == CrossInput::kDense;
    if (!options_.salt || (is_dense && !options_.is_strong)) return number;
    return OfBytes({reinterpret_cast<const char*>(&number), 4});
  }

  Options options_;
  simd::Modulus<uint64_t> buckets_;
  std::vector<CountedVector<uint64_t>> hashes_;
};

void Join(const KernelContext& c, const Columns& columns, absl::string_view separator,
          std::string& text) {
  for (const CrossColumn& column : columns) {
    const size_t before = text.size();
    if (&column != columns.data()) text.append(separator.data(), separator.size());
    if (column.has_strings) {
      text += c.input<std::string>(column.input.values)[column.at];
    } else {
      absl::StrAppend(&text, c.input<int64_t>(column.input.values)[column.at]);
    }
    AnnounceText(text.size() - before);
  }
}

struct Crosser {
  absl::Status operator()(KernelContext& c) const {
    Columns columns = all_columns;
    RUNNEL_ASSIGN_OR_RETURN(const int64_t rows, CrossColumn::Open(c, absl::MakeSpan(columns)));
    RUNNEL_RETURN_IF_ERROR(is_ragged ? GiveSplits(c, columns, rows)
                                     : GiveIndices(c, columns, rows));
    const int output = is_ragged ? 0 : 1;
    if (hashes) {
      const CrossHasher hasher(c, columns, HashOptions(c));
      int64_t* next = c.output<int64_t>(output);
      ForEachCross(columns, [&] { *next++ = hasher.Hash(columns); });
    } else {
      const absl::string_view separator =
          option >= 0 ? *c.input<std::string>(option) : absl::string_view("_X_");
      std::string* next = c.output<std::string>(output);
      ForEachCross(columns, [&] { Join(c, columns, separator, *next++); });
    }
    return absl::OkStatus();
  }

  CrossHasher::Options HashOptions(const KernelContext& c) const {
    if (option < 0) return from_attrs;
    return {.buckets = *c.input<int64_t>(option),
            .salt = c.input<uint64_t>(option + 2),
            .is_strong = *c.input<bool>(option + 1)};
  }

  // The last column changes fastest.
  template <typename Visit>
  static void ForEachCross(Columns& columns, Visit visit) {
    const double each = kColumnNanoseconds * static_cast<double>(columns.size());
    CrossColumn::ForEachRow(absl::MakeSpan(columns), [&](int64_t, int64_t count) {
      for ([[maybe_unused]] const int64_t i : Watched(count, each)) {
        visit();
        size_t column = columns.size() - 1;
        while (!columns[column].Advance() && column > 0) --column;
      }
    });
  }

  // These two make all outputs, and fill all but the values.
  static absl::Status GiveIndices(KernelContext& c, Columns& columns, int64_t rows) {
    int64_t total = 0, widest = 0;
    CrossColumn::ForEachRow(absl::MakeSpan(columns), [&](int64_t, int64_t count) {
      total = AddDims(total, count);
      widest = std::max(widest, count);
    });
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {total, 2}));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {total}));
    c.output<int64_t>(2)[0] = rows;
    c.output<int64_t>(2)[1] = widest;
    int64_t* next = c.output<int64_t>(0);
    CrossColumn::ForEachRow(absl::MakeSpan(columns), [&](int64_t row, int64_t count) {
      for (const int64_t i : Watched(count)) {
        *next++ = row;
        *next++ = i;
      }
    });
    return absl::OkStatus();
  }

  static absl::Status GiveSplits(KernelContext& c, Columns& columns, int64_t rows) {
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {std::min(rows, kMaxElements) + 1}));
    const DataType type = c.output_tensor(1).dtype();
    int64_t total = 0, next = 0;
    const auto reach = [&](int64_t row, int64_t count) {
      for (; next <= row; NoteStep(next++)) StoreIndex(total, type, c.output(1), next);
      total = AddDims(total, count);
    };
    CrossColumn::ForEachRow(absl::MakeSpan(columns), reach);
    reach(rows, 0);
    RUNNEL_RETURN_IF_ERROR(CheckSplitsHold(total, type));
    return c.AllocateOutput(0, {total});
  }

  bool is_ragged;
  bool hashes;
  int option;  // FirstOption, or -1 if the op has none.
  CrossHasher::Options from_attrs;
  Columns all_columns;
};

absl::StatusOr<Kernel> Cross(KernelSetup& s) {
  const bool is_ragged = s.num_outputs() == 2;
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<CrossInput> inputs,
                          CrossInputsOf(s.attrs(), is_ragged));
  Crosser crosser{
      .is_ragged = is_ragged,
      .hashes = s.output_type(is_ragged ? 0 : 1) == DT_INT64,
      .option = FirstOption(inputs) < s.num_inputs() ? FirstOption(inputs) : -1,
      .from_attrs = {s.attr("num_buckets").Int(), static_cast<uint64_t>(s.attr("hash_key").Int())}};
  for (const CrossInput& input : inputs) crosser.all_columns.emplace_back(s, input);
  return crosser;
}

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
      .Kernel(Cross);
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
  DefineCross(registry, "SparseCrossHashed", "output_values: int64")
      .Doc("Combines each row's values of several matrices in every way, hashed with a salt.")
      .Input("num_buckets: int64")
      .Input("strong_hash: bool")
      .Input("salt: int64");
  registry.Define("RaggedCross")
      .Doc("Is SparseCross for ragged matrices too, with a ragged result.")
      .Input("ragged_values: ragged_values_types")
      .Input("ragged_row_splits: ragged_splits_types")
      .Input("sparse_indices: Nsparse * int64")
      .Input("sparse_values: sparse_values_types")
      .Input("sparse_shape: Nsparse * int64")
      .Input("dense_inputs: dense_types")
      .Output("output_values: out_values_type")
      .Output("output_row_splits: out_row_splits_type")
      .Attr("Nsparse: int >= 0")
      .Attr("input_order: string")
      .Attr("hashed_output: bool")
      .Attr("num_buckets: int >= 0")
      .Attr("hash_key: int")
      .Attr("ragged_values_types: list({int64, string}) >= 0")
      .Attr("ragged_splits_types: list({int32, int64}) >= 0")
      .Attr("sparse_values_types: list({int64, string}) >= 0")
      .Attr("dense_types: list({int64, string}) >= 0")
      .Attr("out_values_type: {int64, string}")
      .Attr("out_row_splits_type: {int32, int64}")
      .Shape(RaggedCrossShape)
      .Kernel(Cross);
}

}  // namespace runnel::internal
