// Arithmetic on two sparse tensors, whose result has an entry wherever either has one. The entries
// of each must be in row-major order; otherwise equal indices may fail to meet.

#include <cmath>
#include <complex>
#include <type_traits>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/ops/state/combiner.h"

namespace runnel::internal {
namespace {

// Where the entries of two lists stand in their union.
struct Union {
  Union(const SparseIndices& a, const SparseIndices& b)
      : of_a(ZeroEntries(a.count)), of_b(ZeroEntries(b.count)), in_a(ZeroEntries(b.count)) {
    int64_t i = 0, j = 0, next = 0;
    // Which list goes on cannot be predicted, so each step writes for both.
    for (; i < a.count && j < b.count; ++next) {
      NoteWork(a.nanoseconds());
      int order = 0;
      for (int64_t axis = a.rank - 1; axis >= 0; --axis) {
        const int here = (a[i][axis] > b[j][axis]) - (a[i][axis] < b[j][axis]);
        order = here + (order & (here * here - 1));
      }
      of_a[i] = of_b[j] = next;
      in_a[j] = i | -static_cast<int64_t>(order != 0);
      i += order <= 0;
      j += order >= 0;
    }
    for (const int64_t rest : Watched(i, a.count, kStepNanoseconds)) of_a[rest] = next++;
    for (const int64_t rest : Watched(j, b.count, kStepNanoseconds)) {
      of_b[rest] = next++;
      in_a[rest] = -1;
    }
    size = next;
  }

  EntryList of_a;
  EntryList of_b;
  EntryList in_a;  // For each entry of b, the entry of a with its index, or -1.
  int64_t size;
};

absl::Status UnionShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t rank, CheckSparsePair(c));
  c.set_output(0, {kUnknownDim, rank});
  c.set_output(1, {kUnknownDim});
  if (c.num_outputs() == 2) return absl::OkStatus();
  c.set_output(2, {rank});
  const DataType type = c.input_type(1);
  const DataType real = PartType(type);
  if (c.input_type(6) != real) {
    return InvalidArgument("thresh must be of type ", real, ", got ", c.input_type(6));
  }
  return CheckRank(c.input(6), 0, "thresh");
}

absl::Status CheckSameShape(IndexSpan a, IndexSpan b) {
  if (a == b) return absl::OkStatus();
  return InvalidArgument("the sparse tensors must have one shape, got ", a, " and ", b);
}

// Whether the magnitude of sum `i` reaches the threshold. That of a NaN does not.
template <typename T>
bool Reaches(const void* sums, int64_t i, const void* threshold) {
  const T sum = static_cast<const T*>(sums)[i];
  if constexpr (std::is_integral_v<T>) {
    const T least = *static_cast<const T*>(threshold);
    return sum >= least || (std::is_signed_v<T> && (least <= 0 || sum <= -least));
  } else {
    return std::abs(sum) >= *static_cast<const decltype(std::abs(sum))*>(threshold);
  }
}

// Closes the gaps that dropped entries leave in a union. `places` has -1 for those, and 0 for the
// others.
void DropMarked(EntryList& places, Union& all) {
  all.size = 0;
  for (const int64_t i : Watched(std::ssize(places))) {
    if (places[i] == 0) places[i] = all.size++;
  }
  for (EntryList* list : {&all.of_a, &all.of_b}) {
    for (const int64_t i : Watched(std::ssize(*list))) (*list)[i] = places[(*list)[i]];
  }
}

absl::StatusOr<Kernel> SparseAdd(KernelSetup& s) {
  const DataType type = s.input_type(1);
  s.ReserveScratch(s.input(1).num_elements() * ElementBytes(type));
  return [a = IndicesInput(s, 0), b = IndicesInput(s, 3), type,
          add = Combiner(Combiner::kAdd, type, false),
          reaches = ForType(NumberTypes(), type, []<typename T>() { return &Reaches<T>; })](
             KernelContext& c) -> absl::Status {
    RUNNEL_RETURN_IF_ERROR(CheckSameShape(a.ShapeOf(c), b.ShapeOf(c)));
    WatchedCopy(c.input<int64_t>(2), a.rank, c.output<int64_t>(2));
    Union all(a.Of(c), b.Of(c));
    WatchedCopy(c.input<char>(1), a.count * ElementBytes(type), c.scratch<char>());
    add({c.input(4), all.in_a.data(), b.count, 1, c.scratch()});
    EntryList dropped;
    for (const int64_t j : Watched(b.count)) {
      if (all.in_a[j] < 0 || reaches(c.scratch(), all.in_a[j], c.input(6))) continue;
      if (dropped.empty()) dropped = ZeroEntries(all.size);
      dropped[all.of_b[j]] = -1;
    }
    if (!dropped.empty()) DropMarked(dropped, all);
    const EntryMover mover(a.rank, type);
    RUNNEL_ASSIGN_OR_RETURN(const EntryMover::Target sum, mover.Allocate(c, all.size));
    mover.Scatter({c.input(3), c.input(4)}, all.of_b, sum);
    mover.Scatter({c.input(0), c.scratch()}, all.of_a, sum);
    return absl::OkStatus();
  };
}

absl::Status AddGradShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize sum, CheckSparseTensor(c.input(3), c.input(0), {}));
  for (const int i : {0, 1}) {
    RUNNEL_ASSIGN_OR_RETURN(const SparseSize term,
                            CheckSparseTensor(c.input(1 + i), {}, {sum.rank}));
    c.set_output(i, {term.entries});
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> SparseAddGrad(KernelSetup& s) {
  return [a = IndicesInput(s, 1), b = IndicesInput(s, 2), sum = IndicesInput(s, 3),
          mover = RunMover(s.input_type(0), 1)](KernelContext& c) {
    for (const IndicesInput& term : {a, b}) {
      char* const gradient = c.output<char>(term.input - 1);
      WatchedFill(gradient, term.count * mover.bytes());
      mover.Gather(c.input(0), Union(sum.Of(c), term.Of(c)).in_a.data(), term.count, gradient);
    }
  };
}

// An entry that only one tensor has is compared with zero.
absl::StatusOr<Kernel> Extreme(KernelSetup& s, ReductionKind kind) {
  return [a = IndicesInput(s, 0), b = IndicesInput(s, 3), type = s.input_type(1),
          fold = Reducer::For(kind, s.input_type(1)).scatter](KernelContext& c) -> absl::Status {
    RUNNEL_RETURN_IF_ERROR(CheckSameShape(a.ShapeOf(c), b.ShapeOf(c)));
    const Union all(a.Of(c), b.Of(c));
    const EntryMover mover(a.rank, type);
    RUNNEL_ASSIGN_OR_RETURN(const EntryMover::Target result, mover.Allocate(c, all.size));
    const int bytes = ElementBytes(type);
    auto others = WatchedZeros<CountedVector<char>>(all.size * bytes);
    WatchedFill(c.output<char>(1), all.size * bytes);
    mover.Scatter({c.input(0), c.input(1)}, all.of_a, result);
    mover.Scatter({c.input(3), c.input(4)}, all.of_b, {result.indices, others.data()});
    const int64_t row = 0;
    for (const auto [at, size] : Pieces(all.size)) {
      fold(others.data() + at * bytes, {&row, &row, 1}, size, size, c.output<char>(1) + at * bytes);
    }
    return absl::OkStatus();
  };
}

OpBuilder DefineUnion(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("a_indices: int64")
      .Input("a_values: T")
      .Input("a_shape: int64")
      .Input("b_indices: int64")
      .Input("b_values: T")
      .Input("b_shape: int64")
      .ComputesInFloat()
      .Shape(UnionShape);
  return op;
}

}  // namespace

void RegisterSparseUnionOps(OpRegistry& registry) {
  DefineUnion(registry, "SparseAdd")
      .Doc("Adds two sparse tensors, and drops each sum of two entries that is below thresh.")
      .Input("thresh: Treal")
      .Output("sum_indices: int64")
      .Output("sum_values: T")
      .Output("sum_shape: int64")
      .Attr("T: numbertype")
      .Attr("Treal: realnumbertype")
      .Kernel(SparseAdd);
  registry.Define("SparseAddGrad")
      .Doc("Gives the gradients of the values that SparseAdd has added.")
      .Input("backprop_val_grad: T")
      .Input("a_indices: int64")
      .Input("b_indices: int64")
      .Input("sum_indices: int64")
      .Output("a_val_grad: T")
      .Output("b_val_grad: T")
      .Attr("T: numbertype")
      .Shape(AddGradShape)
      .Kernel(SparseAddGrad);
  for (const ReductionKind kind : {ReductionKind::kMax, ReductionKind::kMin}) {
    const bool is_max = kind == ReductionKind::kMax;
    DefineUnion(registry, is_max ? "SparseSparseMaximum" : "SparseSparseMinimum")
        .Doc(Text("Takes the ", is_max ? "larger" : "smaller",
                  " of two sparse tensors' elements, wherever either has an entry."))
        .Output("output_indices: int64")
        .Output("output_values: T")
        .Attr("T: realnumbertype")
        .Kernel([kind](KernelSetup& s) { return Extreme(s, kind); });
  }
}

}  // namespace runnel::internal
