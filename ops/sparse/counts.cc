// Histograms that are sparse tensors: how often each value occurs in each row.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"

namespace runnel::internal {
namespace {

// The last input is the weights. `rank` is that of the result.
absl::Status SetCountShapes(ShapeContext& c, int values, int64_t rank) {
  const PartialShape& weights = c.input(c.num_inputs() - 1);
  if (weights.num_elements() > 0 && !weights.IsCompatibleWith(c.input(values))) {
    return InvalidArgument("weights must be empty or have the shape of values, ", c.input(values),
                           ", got ", weights);
  }
  c.set_output(0, {kUnknownDim, rank});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {rank});
  return absl::OkStatus();
}

absl::Status DenseCountShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "values"));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(0), 2, "values"));
  return SetCountShapes(c, 0, c.input(0).rank());
}

// All the entries that share their first index are one row.
absl::Status SparseCountShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  if (size.rank == 0) return InvalidArgument("the sparse tensor must not be a scalar");
  return SetCountShapes(c, 1, std::min<int64_t>(size.rank, 2));
}

absl::Status RaggedCountShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "splits"));
  return SetCountShapes(c, 1, 2);
}

template <typename T>
void WriteCounts(const EntryGroups& bins, int64_t count, bool is_binary, void* counts) {
  for (const int64_t i : Watched(count)) {
    static_cast<T*>(counts)[i] =
        static_cast<T>(is_binary ? 1 : bins.starts[i + 1] - bins.starts[i]);
  }
}

class Counter {
 public:
  Counter(const KernelSetup& s, int values)
      : count(s.input(values).num_elements()),
        values_(values),
        weights_(s.num_inputs() - 1),
        value_type_(s.input_type(values)),
        type_(s.output_type(1)),
        rank_(s.output(2).dim(0)),
        least_(s.attr("minlength").Int()),
        most_(s.attr("maxlength").Int()),
        is_binary_(s.attr("binary_output").Bool()),
        is_weighted_(!is_binary_ && s.input(weights_).num_elements() > 0) {}

  // `keys` has two elements for each value, of which the first is its row.
  absl::Status Count(KernelContext& c, int64_t rows, EntryList& keys) const {
    const IntegerView values(c.input(values_), value_type_);
    int64_t largest = 0;
    bool cuts = false;
    for (const int64_t i : Watched(count)) {
      if (values[i] < 0) return InvalidArgument("values[", i, "] is negative: ", values[i]);
      if (most_ >= 0 && values[i] >= most_) {
        // All that are cut off form one last bin.
        keys[2 * i] = rows;
        cuts = true;
      } else {
        keys[2 * i + 1] = values[i];
        largest = std::max(largest, values[i]);
      }
    }
    if (largest == LargestIndex(DT_INT64)) {
      return InvalidArgument("int64 cannot count the bins up to the value ", largest);
    }
    const SparseIndices indices{keys.data(), count, 2};
    const EntryGroups bins(indices, {0, 1});
    const int64_t size = bins.size() - cuts;
    RUNNEL_RETURN_IF_ERROR(EntryMover(rank_, type_).Allocate(c, size).status());
    for (const int64_t i : Watched(size)) {
      int64_t* const index = c.output<int64_t>(0) + i * rank_;
      index[0] = indices[bins.FirstOf(i)][0];
      index[rank_ - 1] = indices[bins.FirstOf(i)][1];
    }
    c.output<int64_t>(2)[0] = rows;
    c.output<int64_t>(2)[rank_ - 1] = most_ >= 0 ? most_ : std::max(largest + 1, least_);
    if (!is_weighted_) {
      ForType(IndexTypes::With<float, double>(), type_,
              []<typename T>() { return &WriteCounts<T>; })(bins, size, is_binary_, c.output(1));
      return absl::OkStatus();
    }
    EntryList positions = bins.Memberships();
    for (const int64_t i : Watched(bins.starts[size], count, kStepNanoseconds)) {
      positions[bins.order[i]] = -1;
    }
    FoldAtPositions(ReductionKind::kSum, type_, c.input(weights_), positions, c.output(1), size);
    return absl::OkStatus();
  }

  const int64_t count;

 private:
  int values_;
  int weights_;
  DataType value_type_;
  DataType type_;
  int64_t rank_;
  int64_t least_;
  int64_t most_;
  bool is_binary_;
  bool is_weighted_;
};

absl::StatusOr<Kernel> DenseCount(KernelSetup& s) {
  return [counter = Counter(s, 0), rows = s.input(0).Count(0, -1),
          width = s.input(0).dim(-1)](KernelContext& c) {
    EntryList keys = ZeroEntries(2 * counter.count);
    for (const int64_t row : Watched(width == 0 ? 0 : rows)) {
      for (const int64_t i : Watched(width)) keys[2 * (row * width + i)] = row;
    }
    return counter.Count(c, rows, keys);
  };
}

absl::StatusOr<Kernel> SparseCount(KernelSetup& s) {
  return [counter = Counter(s, 1), input = IndicesInput(s, 0)](KernelContext& c) {
    const SparseIndices indices = input.Of(c);
    RUNNEL_RETURN_IF_ERROR(CheckIndicesInside(indices, input.ShapeOf(c)));
    EntryList keys = ZeroEntries(2 * counter.count);
    if (input.rank == 1) return counter.Count(c, 1, keys);
    for (const int64_t i : Watched(counter.count)) keys[2 * i] = indices[i][0];
    return counter.Count(c, input.ShapeOf(c)[0], keys);
  };
}

absl::StatusOr<Kernel> RaggedCount(KernelSetup& s) {
  return [counter = Counter(s, 1), rows = s.input(0).dim(0) - 1](KernelContext& c) {
    const int64_t* const splits = c.input<int64_t>(0);
    RUNNEL_RETURN_IF_ERROR(CheckRowSplits({splits, DT_INT64}, rows + 1, counter.count, "splits"));
    EntryList keys = ZeroEntries(2 * counter.count);
    int64_t row = 0;
    for (const int64_t i : Watched(counter.count)) {
      while (splits[row + 1] <= i) NoteStep(row++);
      keys[2 * i] = row;
    }
    return counter.Count(c, rows, keys);
  };
}

void FinishCount(OpBuilder& op, absl::string_view kind) {
  op.Doc(Text("Counts or weighs each value in each row of a ", kind, " tensor, as a sparse one."))
      .Input("weights: output_type")
      .Output("output_indices: int64")
      .Output("output_values: output_type")
      .Output("output_dense_shape: int64")
      .Attr("T: {int32, int64}")
      .Attr("minlength: int >= -1 = -1")
      .Attr("maxlength: int >= -1 = -1")
      .Attr("binary_output: bool")
      .Attr("output_type: {int32, int64, float, double}");
}

}  // namespace

void RegisterSparseCountOps(OpRegistry& registry) {
  FinishCount(registry.Define("DenseCountSparseOutput")
                  .Input("values: T")
                  .Shape(DenseCountShape)
                  .Kernel(DenseCount),
              "dense");
  FinishCount(registry.Define("SparseCountSparseOutput")
                  .Input("indices: int64")
                  .Input("values: T")
                  .Input("dense_shape: int64")
                  .Shape(SparseCountShape)
                  .Kernel(SparseCount),
              "sparse");
  FinishCount(registry.Define("RaggedCountSparseOutput")
                  .Input("splits: int64")
                  .Input("values: T")
                  .Shape(RaggedCountShape)
                  .Kernel(RaggedCount),
              "ragged");
}

}  // namespace runnel::internal
