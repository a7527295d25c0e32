// Ops that take each innermost row of a dense or a sparse tensor as a set.

#include <algorithm>
#include <optional>
#include <string>
#include <type_traits>

#include "absl/strings/ascii.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/sparse/innermost_rows.h"
#include "runnel/ops/sparse/register.h"

namespace runnel::internal {
namespace {

using Range = InnermostRowPair::Range;
using SetIntegers = IndexTypes::With<int8_t, int16_t, uint8_t, uint16_t>;

// Which members the result has.
struct SetRule {
  bool only_in_a;
  bool only_in_b;
  bool in_both;
};

absl::StatusOr<SetRule> RuleOf(const AttrMap& attrs) {
  const std::string name = absl::AsciiStrToLower(attrs["set_operation"].String());
  if (name == "a-b") return SetRule{true, false, false};
  if (name == "b-a") return SetRule{false, true, false};
  if (name == "intersection") return SetRule{false, false, true};
  if (name == "union") return SetRule{true, true, true};
  return InvalidArgument("set_operation must be a-b, b-a, intersection or union, got ",
                         attrs["set_operation"]);
}

// The rank of the dense or sparse tensor that begins at input `first`.
absl::StatusOr<int64_t> RankOfSets(const ShapeContext& c, int first, bool is_sparse) {
  int64_t rank = c.input(first).rank();
  if (is_sparse) {
    RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, first));
    rank = size.rank;
  }
  if (rank == kUnknownDim || (rank >= 2 && rank <= kMaxRank)) return rank;
  return InvalidArgument("a tensor of sets must have a rank from 2 to ", kMaxRank, ", got ", rank);
}

// A dense tensor takes one input and a sparse one three. The first is sparse only if both are.
int SecondInput(int inputs) { return inputs == 6 ? 3 : 1; }

absl::Status SetOperationShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(RuleOf(c.attrs()).status());
  RUNNEL_ASSIGN_OR_RETURN(const int64_t a, RankOfSets(c, 0, c.num_inputs() == 6));
  RUNNEL_ASSIGN_OR_RETURN(const int64_t b,
                          RankOfSets(c, SecondInput(c.num_inputs()), c.num_inputs() > 2));
  if (!DimsAgree(a, b)) return InvalidArgument("the sets must have one rank, got ", a, " and ", b);
  c.set_output(0, {kUnknownDim, MergeDims(a, b)});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {MergeDims(a, b)});
  return absl::OkStatus();
}

class SetsInput {
 public:
  SetsInput(const KernelSetup& s, int first, bool is_sparse)
      : first_(first),
        shape_(s.input(first)),
        type_(s.input_type(first + is_sparse)),
        validates_(s.attr("validate_indices").Bool()) {
    if (is_sparse) indices_.emplace(s, first);
  }

  IndexSpan Shape(const KernelContext& c) const {
    return indices_ ? indices_->ShapeOf(c) : IndexSpan(shape_.dim_sizes());
  }

  absl::StatusOr<InnermostRows> Read(const KernelContext& c) const {
    if (!indices_) return InnermostRows::OfDense(shape_, c.input(first_));
    RUNNEL_RETURN_IF_ERROR(CheckIndicesInside(indices_->Of(c), Shape(c)));
    if (validates_) RUNNEL_RETURN_IF_ERROR(CheckIndicesRise(indices_->Of(c)));
    return InnermostRows::OfSparse(indices_->Of(c), Shape(c), type_, c.input(first_ + 1));
  }

 private:
  int first_;
  TensorShape shape_;
  DataType type_;
  bool validates_;
  std::optional<IndicesInput> indices_;
};

// The members of all the sets of a tensor. Key is int64_t for any integers, or a view of a string.
template <typename Key>
class Members {
 public:
  Members(const InnermostRows& rows, DataType type)
      : keys_(WatchedZeros<CountedVector<Key>>(rows.starts.back())) {
    if constexpr (std::is_same_v<Key, int64_t>) {
      ForType(SetIntegers(), type, [&]<typename T>() {
        WatchedCopy(static_cast<const T*>(rows.values), std::ssize(keys_), keys_.data());
        return true;
      });
    } else {
      WatchedCopy(static_cast<const std::string*>(rows.values), std::ssize(keys_), keys_.data());
    }
  }

  // The distinct keys of a row, in rising order. Call it once for each.
  absl::Span<const Key> SetAt(Range row) {
    Key* const first = keys_.data() + row.begin;
    uint64_t steps = 0;
    std::sort(first, first + row.size, [&steps](const Key& a, const Key& b) {
      NoteStep(steps++);
      return a < b;
    });
    NoteWork(static_cast<double>(1 + row.size) * kStepNanoseconds);
    return absl::Span<const Key>(first, std::unique(first, first + row.size) - first);
  }

 private:
  CountedVector<Key> keys_;
};

void WriteMembers(absl::Span<const int64_t> keys, DataType type, void* output) {
  ForType(SetIntegers(), type, [&]<typename T>() {
    WatchedCopy(keys.data(), std::ssize(keys), static_cast<std::make_unsigned_t<T>*>(output));
    return true;
  });
}

void WriteMembers(absl::Span<const absl::string_view> keys, DataType, void* output) {
  for (const int64_t i : Watched(std::ssize(keys), 30)) {
    AnnounceText(keys[i].size());
    static_cast<std::string*>(output)[i].assign(keys[i].data(), keys[i].size());
  }
}

// Makes output 1, and gives the size of the result for each pair.
template <typename Key>
absl::StatusOr<EntryList> CombineSets(KernelContext& c, const InnermostRows& a,
                                      const InnermostRows& b,
                                      absl::Span<const InnermostRowPair> pairs, SetRule rule,
                                      DataType type) {
  Members<Key> all_a(a, type), all_b(b, type);
  auto results = WatchedZeros<CountedVector<Key>>(a.starts.back() + b.starts.back());
  EntryList sizes = ZeroEntries(std::ssize(pairs));
  int64_t next = 0;
  for (size_t row = 0; row < pairs.size(); ++row) {
    const absl::Span<const Key> x = all_a.SetAt(pairs[row].a), y = all_b.SetAt(pairs[row].b);
    const int64_t first = next;
    for (size_t i = 0, j = 0; i < x.size() || j < y.size();) {
      NoteStep(i + j);
      const bool in_a = j == y.size() || (i < x.size() && x[i] <= y[j]);
      const bool in_b = i == x.size() || (j < y.size() && y[j] <= x[i]);
      results[next] = in_a ? x[i] : y[j];
      next += !in_b ? rule.only_in_a : in_a ? rule.in_both : rule.only_in_b;
      i += in_a;
      j += in_b;
    }
    sizes[row] = next - first;
  }
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {next}));
  WriteMembers(absl::Span<const Key>(results).first(next), type, c.output(1));
  return sizes;
}

// Makes outputs 0 and 2. `outer` is the shape without its last axis.
absl::Status WritePlaces(KernelContext& c, IndexSpan outer,
                         absl::Span<const InnermostRowPair> pairs, const EntryList& sizes) {
  const int64_t last = std::ssize(outer);
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {c.output_tensor(1).NumElements(), last + 1}));
  int64_t* output = c.output<int64_t>(0);
  int64_t widest = 0;
  Dims index(last);
  for (const int64_t row : Watched(std::ssize(pairs), 10)) {
    index[0] = pairs[row].number;
    for (int64_t axis = last - 1; axis > 0; --axis) {
      index[axis] = index[0] % outer[axis];
      index[0] /= outer[axis];
    }
    for (const int64_t i : Watched(sizes[row])) {
      for (const int64_t place : index) *output++ = place;
      *output++ = i;
    }
    widest = std::max(widest, sizes[row]);
  }
  *std::ranges::copy(outer, c.output<int64_t>(2)).out = widest;
  return absl::OkStatus();
}

absl::StatusOr<Kernel> SetOperation(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const SetRule rule, RuleOf(s.attrs()));
  return [first = SetsInput(s, 0, s.num_inputs() == 6),
          second = SetsInput(s, SecondInput(s.num_inputs()), s.num_inputs() > 2), rule,
          type = s.output_type(1)](KernelContext& c) -> absl::Status {
    const IndexSpan outer = first.Shape(c).first(first.Shape(c).size() - 1);
    if (outer != second.Shape(c).first(outer.size())) {
      return InvalidArgument("the shapes may differ only on their last axis, got ", first.Shape(c),
                             " and ", second.Shape(c));
    }
    RUNNEL_ASSIGN_OR_RETURN(const InnermostRows a, first.Read(c));
    RUNNEL_ASSIGN_OR_RETURN(const InnermostRows b, second.Read(c));
    const CountedVector<InnermostRowPair> pairs = PairInnermostRows(a, b);
    const auto combine = type == DT_STRING ? CombineSets<absl::string_view> : CombineSets<int64_t>;
    RUNNEL_ASSIGN_OR_RETURN(const EntryList sizes, combine(c, a, b, pairs, rule, type));
    return WritePlaces(c, outer, pairs, sizes);
  };
}

absl::Status SetSizeShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t rank, RankOfSets(c, 0, true));
  if (rank == kUnknownDim) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const Dims sizes, SparseShapeOf(c, 2, rank));
  c.set_output(0, IndexSpan(sizes).first(rank - 1));
  return absl::OkStatus();
}

template <typename Key>
void CountMembers(const InnermostRows& rows, DataType type, int32_t* sizes) {
  Members<Key> members(rows, type);
  for (int64_t i = 0; i < rows.size(); ++i) {
    const Range row = {rows.starts[i], rows.starts[i + 1] - rows.starts[i]};
    sizes[rows.numbers[i]] = static_cast<int32_t>(members.SetAt(row).size());
  }
}

absl::StatusOr<Kernel> SetSize(KernelSetup& s) {
  return [input = SetsInput(s, 0, true), count = s.output(0).num_elements(),
          type = s.input_type(1)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const InnermostRows rows, input.Read(c));
    WatchedFill(c.output<int32_t>(), count);
    (type == DT_STRING ? CountMembers<absl::string_view>
                       : CountMembers<int64_t>)(rows, type, c.output<int32_t>());
    return absl::OkStatus();
  };
}

constexpr char kMemberTypes[] = "T: {int8, int16, int32, int64, uint8, uint16, string}";

void DefineSetOperation(OpRegistry& registry, absl::string_view name, int sparse_inputs) {
  OpBuilder op = registry.Define(name);
  for (const int set : {1, 2}) {
    if (set + sparse_inputs <= 2) {
      op.Input(Text("set", set, ": T"));
      continue;
    }
    for (const char* part : {"_indices: int64", "_values: T", "_shape: int64"}) {
      op.Input(Text("set", set, part));
    }
  }
  op.Doc("Gives the union, the intersection or a difference of each pair of innermost rows.")
      .Output("result_indices: int64")
      .Output("result_values: T")
      .Output("result_shape: int64")
      .Attr("set_operation: string")
      .Attr("validate_indices: bool = true")
      .Attr(kMemberTypes)
      .Shape(SetOperationShape)
      .Kernel(SetOperation);
}

}  // namespace

void RegisterSetOps(OpRegistry& registry) {
  DefineSetOperation(registry, "DenseToDenseSetOperation", 0);
  DefineSetOperation(registry, "DenseToSparseSetOperation", 1);
  DefineSetOperation(registry, "SparseToSparseSetOperation", 2);
  registry.Define("SetSize")
      .Doc("Counts the distinct values in each innermost row of a sparse tensor.")
      .Input("set_indices: int64")
      .Input("set_values: T")
      .Parameter("set_shape: int64")
      .Output("size: int32")
      .Attr("validate_indices: bool = true")
      .Attr(kMemberTypes)
      .Shape(SetSizeShape)
      .Kernel(SetSize);
}

}  // namespace runnel::internal
