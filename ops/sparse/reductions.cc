// Sums, maxima and softmax over the entries of a sparse tensor. Absent elements take no part.

#include <algorithm>
#include <optional>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/simd/reduction/softmax.h"

namespace runnel::internal {
namespace {

// The axes that are not among `reduced`, in order.
absl::StatusOr<Dims> KeptAxes(IndexSpan reduced, int64_t rank) {
  EntryList is_reduced = ZeroEntries(rank);
  for (const int64_t i : Watched(std::ssize(reduced))) {
    const int64_t axis = reduced[i];
    if (axis < -rank || axis >= rank) {
      return InvalidArgument("reduction_axes must be in [", -rank, ", ", rank, "), got ", axis);
    }
    is_reduced[axis < 0 ? axis + rank : axis] = 1;
  }
  Dims kept;
  for (const int64_t axis : Watched(rank)) {
    if (is_reduced[axis] == 0) kept.push_back(axis);
  }
  return kept;
}

// Writes the elements of an index or a shape that a reduction leaves. With `keeps_dims` they stay
// where they are, and the others are not written.
void Project(IndexSpan from, IndexSpan kept, bool keeps_dims, int64_t* to) {
  for (size_t i = 0; i < kept.size(); ++i) to[keeps_dims ? kept[i] : i] = from[kept[i]];
}

absl::Status ReduceShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(3), 1, "reduction_axes"));
  if (size.rank > kMaxRank) {
    return InvalidArgument("the rank must be at most ", kMaxRank, ", got ", size.rank);
  }
  const bool keeps_dims = c.attr("keep_dims").Bool();
  std::optional<Dims> kept;
  if (const std::optional<Dims> axes = c.input_ints(3); axes && size.rank != kUnknownDim) {
    RUNNEL_ASSIGN_OR_RETURN(kept, KeptAxes(*axes, size.rank));
  }
  const int64_t rank = keeps_dims ? size.rank : kept ? std::ssize(*kept) : kUnknownDim;
  if (c.num_outputs() > 1) {
    c.set_output(0, {kUnknownDim, rank});
    c.set_output(1, {kUnknownDim});
    c.set_output(2, {rank});
    return absl::OkStatus();
  }
  c.set_output(0, PartialShape::OfRank(rank));
  if (!kept) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const Dims sizes, SparseShapeOf(c, 2, size.rank));
  Dims shape(rank, 1);
  Project(sizes, *kept, keeps_dims, shape.data());
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> ReduceToDense(KernelSetup& s, ReductionKind kind) {
  const IndicesInput input(s, 0);
  RUNNEL_ASSIGN_OR_RETURN(const Dims kept, KeptAxes(s.ints(3), input.rank));
  Dims sizes(input.rank, kIgnoredAxis);
  Project(s.ints(2), kept, true, sizes.data());
  return [input, kind, strides = StridesOver(sizes), type = s.input_type(1),
          size = s.output(0).num_elements()](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const EntryList positions,
                            FindPositions(input.Of(c), input.ShapeOf(c), strides));
    FoldAtPositions(kind, type, c.input(1), positions, c.output(), size);
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> ReduceToSparse(KernelSetup& s, ReductionKind kind) {
  const IndicesInput input(s, 0);
  RUNNEL_ASSIGN_OR_RETURN(const Dims kept, KeptAxes(s.ints(3), input.rank));
  return [input, kind, kept, type = s.input_type(1), rank = s.output(2).dim(0),
          keeps_dims = s.attr("keep_dims").Bool()](KernelContext& c) {
    const SparseIndices indices = input.Of(c);
    const EntryGroups groups(indices, kept);
    RUNNEL_RETURN_IF_ERROR(EntryMover(rank, type).Allocate(c, groups.size()).status());
    WatchedFill(c.output<int64_t>(0), groups.size() * rank);
    for (const int64_t i : Watched(groups.size(), indices.nanoseconds())) {
      Project(indices[groups.FirstOf(i)], kept, keeps_dims, c.output<int64_t>(0) + i * rank);
    }
    FoldAtPositions(kind, type, c.input(1), groups.Memberships(), c.output(1), groups.size());
    std::fill_n(c.output<int64_t>(2), rank, 1);
    Project(input.ShapeOf(c), kept, keeps_dims, c.output<int64_t>(2));
    return absl::OkStatus();
  };
}

absl::Status SoftmaxShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  if (size.rank == 0 || size.rank == 1) {
    return InvalidArgument("the sparse tensor must have rank 2 or more, got ", size.rank);
  }
  c.set_output(0, {size.entries});
  return absl::OkStatus();
}

// Softmax in place on the rows [begin, end). Most rows are shorter than a vector, so the
// exponentials of all are taken together.
template <typename T>
void SoftmaxRows(void* data, const int64_t* starts, int64_t begin, int64_t end) {
  T* const values = static_cast<T*>(data);
  for (const int64_t row : Watched(begin, end, kStepNanoseconds)) {
    const Watched places(starts[row], starts[row + 1], kStepNanoseconds);
    T largest = values[starts[row]];
    for (const int64_t i : places) largest = std::max(largest, values[i]);
    for (const int64_t i : places) values[i] -= largest;
  }
  for (const auto [at, size] : Pieces(starts[begin], starts[end], 1)) {
    simd::SoftmaxLoops<T>::Get().weigh(values + at, 0, values + at, size);
  }
  for (const int64_t row : Watched(begin, end, kStepNanoseconds)) {
    const Watched places(starts[row], starts[row + 1], kStepNanoseconds);
    double total = 0;
    for (const int64_t i : places) total += values[i];
    const auto scale = static_cast<T>(1 / total);
    for (const int64_t i : places) values[i] *= scale;
  }
}

// As in TensorFlow, the results are in row-major order even if the entries are not.
absl::StatusOr<Kernel> SparseSoftmax(KernelSetup& s) {
  return [input = IndicesInput(s, 0), mover = RunMover(s.input_type(1), 1),
          loop = ForType(FloatTypes(), s.input_type(1),
                         []<typename T>() { return &SoftmaxRows<T>; })](KernelContext& c) {
    if (input.count == 0) return;
    const EntryList axes = FirstEntries(input.rank);
    const EntryGroups rows(input.Of(c), IndexSpan(axes).first(input.rank - 1),
                           SortEntries(input.Of(c), axes));
    mover.Gather(c.input(1), rows.order.data(), input.count, c.output());
    const double length = static_cast<double>(input.count) / static_cast<double>(rows.size());
    c.ParallelFor(rows.size(), 15 + 3 * length, [&](int64_t begin, int64_t end) {
      loop(c.output(), rows.starts.data(), begin, end);
    });
  };
}

void DefineReductions(OpRegistry& registry, absl::string_view name, ReductionKind kind,
                      absl::string_view verb, absl::string_view types) {
  for (const bool is_sparse : {false, true}) {
    OpBuilder op = registry.Define(Text(name, is_sparse ? "Sparse" : ""));
    op.Doc(Text(verb, " a sparse tensor's entries along some axes, into a ",
                is_sparse ? "sparse" : "dense", " tensor."))
        .Input("input_indices: int64")
        .Input("input_values: T");
    if (is_sparse) {
      op.Input("input_shape: int64")
          .Output("output_indices: int64")
          .Output("output_values: T")
          .Output("output_shape: int64");
    } else {
      op.Parameter("input_shape: int64").Output("output: T");
    }
    op.Parameter("reduction_axes: int32")
        .Attr("keep_dims: bool = false")
        .Attr(types)
        .ComputesInFloat()
        .Shape(ReduceShape)
        .Kernel([kind, make = is_sparse ? ReduceToSparse : ReduceToDense](KernelSetup& s) {
          return make(s, kind);
        });
  }
}

}  // namespace

void RegisterSparseReductionOps(OpRegistry& registry) {
  DefineReductions(registry, "SparseReduceSum", ReductionKind::kSum, "Adds", "T: numbertype");
  DefineReductions(registry, "SparseReduceMax", ReductionKind::kMax, "Takes the largest of",
                   "T: realnumbertype");
  registry.Define("SparseSoftmax")
      .Doc("Takes the softmax of the entries in each innermost row of a sparse tensor.")
      .Input("sp_indices: int64")
      .Input("sp_values: T")
      .Input("sp_shape: int64")
      .Output("output: T")
      .Attr("T: {half, float, double}")
      .ComputesInFloat()
      .Shape(SoftmaxShape)
      .Kernel(SparseSoftmax);
}

}  // namespace runnel::internal
