// Ops that move the entries of a sparse tensor. SparseReorder and SparseSlice pass indices that lie
// outside the shape, since feature columns mark unknown words with -1 and then slice them away.

#include <algorithm>
#include <cstdint>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/element_runs.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"

namespace runnel::internal {
namespace {

IndexSpan IntsOf(const KernelContext& c, int input, int64_t count, int64_t row = 0) {
  return IndexSpan(c.input<int64_t>(input) + row * count, count);
}

absl::Status SparseToDenseShape(ShapeContext& c) {
  const PartialShape& indices = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(indices, 2, "sparse_indices"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(3), 0, "default_value"));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, c.input_as_shape(1, "output_shape"));
  PartialShape matrix = indices;  // A scalar is one index, and a vector lists indices of rank 1.
  while (matrix.rank() == 0 || matrix.rank() == 1) matrix.AddDim(1);
  const PartialShape values = c.input(2).rank() == 0 ? PartialShape() : c.input(2);
  RUNNEL_RETURN_IF_ERROR(CheckSparseTensor(matrix, values, c.input(1)).status());
  c.set_output(0, shape);
  return absl::OkStatus();
}

Dims IndexAt(IntegerView indices, int64_t entry, int rank) {
  Dims index(rank);
  for (int axis = 0; axis < rank; ++axis) index[axis] = indices[entry * rank + axis];
  return index;
}

absl::StatusOr<Kernel> SparseToDense(KernelSetup& s) {
  const int64_t entries = s.input(0).rank() > 0 ? s.input(0).dim(0) : 1;
  if (s.output(0).rank() == 0 && entries > 1) {
    return InvalidArgument("a scalar has one element, but there are ", entries, " indices");
  }
  s.ReserveScratch(entries * sizeof(int64_t));
  return [entries, shape = s.output(0), index_type = s.input_type(0), type = s.output_type(0),
          mover = RunMover(s.output_type(0), 1), has_one_value = s.input(2).rank() == 0,
          must_rise = s.attr("validate_indices").Bool()](KernelContext& c) {
    const IntegerView indices(c.input(0), index_type);
    const IndexSpan sizes = shape.dim_sizes();
    const int rank = shape.rank();
    int64_t* positions = c.scratch<int64_t>();
    for (const int64_t i : Watched(entries)) {
      int64_t position = 0;
      for (int axis = 0; axis < rank; ++axis) {
        const int64_t index = indices[i * rank + axis];
        if (!IsBelow(index, sizes[axis])) return IndexOutside(i, IndexAt(indices, i, rank), sizes);
        position = position * sizes[axis] + index;
      }
      if (must_rise && i > 0 && position <= positions[i - 1]) {
        return IndexOutOfOrder(i, IndexAt(indices, i, rank), position == positions[i - 1]);
      }
      positions[i] = position;
    }
    FillElements(type, c.input(3), shape.num_elements(), c.output());
    if (has_one_value) {
      for (const int64_t i : Watched(entries))
        mover.Scatter(c.input(2), positions + i, 1, c.output());
    } else {
      mover.Scatter(c.input(2), positions, entries, c.output());
    }
    return absl::OkStatus();
  };
}

absl::Status SparseReshapeShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseTensor(c.input(0), {}, c.input(1)));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 1, "new_shape"));
  c.set_output(0, {size.entries, c.input(2).dim(0)});
  c.set_output(1, {c.input(2).dim(0)});
  return absl::OkStatus();
}

// Sets `sizes` to `wanted`, with a -1 replaced so that it has as many elements as `old_sizes`.
absl::Status ResolveShape(IndexSpan old_sizes, IndexSpan wanted, absl::Span<int64_t> sizes) {
  if (std::ranges::count(wanted, -1) > 1) {
    return InvalidArgument("new_shape may hold only one -1, got ", wanted);
  }
  std::ranges::replace_copy(wanted, sizes.begin(), -1, 1);
  RUNNEL_ASSIGN_OR_RETURN(const int64_t total, CountSparseElements(old_sizes));
  RUNNEL_ASSIGN_OR_RETURN(const int64_t given, CountSparseElements(sizes));
  const size_t free_axis = std::ranges::find(wanted, -1) - wanted.begin();
  if (free_axis == wanted.size() ? given != total : given == 0 || total % given != 0) {
    return InvalidArgument("cannot reshape ", old_sizes, " to ", wanted);
  }
  if (free_axis < wanted.size()) sizes[free_axis] = total / given;
  return absl::OkStatus();
}

absl::StatusOr<Kernel> SparseReshape(KernelSetup& s) {
  return [entries = s.input(0).dim(0), old_rank = s.input(1).dim(0),
          rank = s.input(2).dim(0)](KernelContext& c) {
    const IndexSpan old_sizes = IntsOf(c, 1, old_rank);
    const absl::Span<int64_t> sizes(c.output<int64_t>(1), rank);
    RUNNEL_RETURN_IF_ERROR(ResolveShape(old_sizes, IntsOf(c, 2, rank), sizes));
    if (old_rank == 0 && rank == 0) return absl::OkStatus();
    const bool is_unchanged = old_sizes == sizes;
    for (const int64_t i : Watched(entries)) {
      const IndexSpan old_index = IntsOf(c, 0, old_rank, i);
      uint64_t position = 0;
      for (int64_t axis = 0; axis < old_rank; ++axis) {
        if (!IsBelow(old_index[axis], old_sizes[axis]))
          return IndexOutside(i, old_index, old_sizes);
        position = position * old_sizes[axis] + old_index[axis];
      }
      if (is_unchanged || rank == 0) continue;
      int64_t* index = c.output<int64_t>(0) + i * rank;
      for (int64_t axis = rank - 1; axis > 0; --axis) {
        index[axis] = static_cast<int64_t>(position % sizes[axis]);
        position /= sizes[axis];
      }
      index[0] = static_cast<int64_t>(position);
    }
    if (is_unchanged) WatchedCopy(c.input<int64_t>(0), entries * rank, c.output<int64_t>(0));
    return absl::OkStatus();
  };
}

absl::Status SparseReorderShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  c.set_output(0, {size.entries, size.rank});
  c.set_output(1, {size.entries});
  return absl::OkStatus();
}

absl::StatusOr<Kernel> SparseReorder(KernelSetup& s) {
  return [input = IndicesInput(s, 0),
          mover = EntryMover(s.input(0).dim(1), s.input_type(1))](KernelContext& c) {
    mover.Gather({c.input(0), c.input(1)}, SortEntries(input.Of(c), FirstEntries(input.rank)),
                 {c.output(0), c.output(1)});
  };
}

absl::Status SparseSliceShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  if (!c.input(3).IsCompatibleWith({size.rank}) || !c.input(4).IsCompatibleWith({size.rank})) {
    return InvalidArgument("start and size must have an element for each of ", size.rank,
                           " dimensions, got shapes ", c.input(3), " and ", c.input(4));
  }
  c.set_output(0, {kUnknownDim, size.rank});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {size.rank});
  return absl::OkStatus();
}

absl::StatusOr<Kernel> SparseSlice(KernelSetup& s) {
  return [entries = s.input(0).dim(0), rank = s.input(0).dim(1),
          mover =
              EntryMover(s.input(0).dim(1), s.input_type(1))](KernelContext& c) -> absl::Status {
    const IndexSpan shape = IntsOf(c, 2, rank);
    const IndexSpan start = IntsOf(c, 3, rank);
    const IndexSpan size = IntsOf(c, 4, rank);
    for (const int64_t axis : Watched(rank)) {
      if (shape[axis] < 0 || start[axis] < 0 || size[axis] < 0) {
        return InvalidArgument("shape, start and size must not be negative, got ", shape, ", ",
                               start, " and ", size);
      }
      c.output<int64_t>(2)[axis] = std::clamp<int64_t>(shape[axis] - start[axis], 0, size[axis]);
    }
    CountedVector<int64_t> kept;
    for (const int64_t i : Watched(entries)) {
      const IndexSpan index = IntsOf(c, 0, rank, i);
      bool is_inside = true;
      for (int64_t axis = 0; axis < rank; ++axis) {
        is_inside &= index[axis] >= start[axis] && index[axis] - start[axis] < size[axis];
      }
      if (is_inside) WatchedPushBack(kept, i);
    }
    const int64_t count = std::ssize(kept);
    RUNNEL_ASSIGN_OR_RETURN(const EntryMover::Target output, mover.Allocate(c, count));
    mover.Gather({c.input(0), c.input(1)}, kept, output);
    int64_t* index = c.output<int64_t>(0);
    for (const int64_t i : Watched(count)) {
      for (int64_t axis = 0; axis < rank; ++axis) index[i * rank + axis] -= start[axis];
    }
    return absl::OkStatus();
  };
}

absl::Status SliceGradShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckSparseTensor(c.input(3), c.input(0), c.input(2)).status());
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseTensor(c.input(1), {}, c.input(2)));
  c.set_output(0, {size.entries});
  return absl::OkStatus();
}

// The slice's entries are some of the input's, in the same order.
absl::StatusOr<Kernel> SparseSliceGrad(KernelSetup& s) {
  return [whole = IndicesInput(s, 1), part = IndicesInput(s, 3),
          type = s.input_type(0)](KernelContext& c) {
    const SparseIndices all = whole.Of(c), kept = part.Of(c);
    const auto* const start = c.input<uint64_t>(2);
    EntryList places = ZeroEntries(kept.count + 1);
    int64_t found = 0;
    for (const auto [at, size] : Pieces(all.count, all.nanoseconds())) {
      for (int64_t i = at; i < at + size && found < kept.count; ++i) {
        const int64_t *const index = all[i].data(), *const wanted = kept[found].data();
        int64_t axis = all.rank;
        while (axis > 0 &&
               static_cast<uint64_t>(index[axis - 1]) == wanted[axis - 1] + start[axis - 1])
          --axis;
        if (axis == 0) places[found++] = i;
      }
    }
    if (found < kept.count) {
      return InvalidArgument("index ", kept[found], " (entry ", found,
                             ") of the slice is not among the input's");
    }
    FillElements(type, ZeroElement(type), all.count, c.output());
    RunMover(type, 1).Scatter(c.input(0), places.data(), found, c.output());
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterSparseLayoutOps(OpRegistry& registry) {
  registry.Define("SparseToDense")
      .Doc("Makes a tensor with the given values at some indices, and a default elsewhere.")
      .Input("sparse_indices: Tindices")
      .Parameter("output_shape: Tindices")
      .Input("sparse_values: T")
      .Input("default_value: T")
      .Output("dense: T")
      .Attr("validate_indices: bool = true")
      .Attr("T: type")
      .Attr("Tindices: {int32, int64}")
      .Shape(SparseToDenseShape)
      .Kernel(SparseToDense);
  registry.Define("SparseReshape")
      .Doc("Gives a sparse tensor's indices under a new shape, which may hold one -1.")
      .Input("input_indices: int64")
      .Input("input_shape: int64")
      .Input("new_shape: int64")
      .Output("output_indices: int64")
      .Output("output_shape: int64")
      .Shape(SparseReshapeShape)
      .Kernel(SparseReshape);
  registry.Define("SparseReorder")
      .Doc("Sorts a sparse tensor's entries into row-major order.")
      .Input("input_indices: int64")
      .Input("input_values: T")
      .Input("input_shape: int64")
      .Output("output_indices: int64")
      .Output("output_values: T")
      .Attr("T: type")
      .Shape(SparseReorderShape)
      .Kernel(SparseReorder);
  registry.Define("SparseSlice")
      .Doc("Takes the entries of a sparse tensor that lie within a box.")
      .Input("indices: int64")
      .Input("values: T")
      .Input("shape: int64")
      .Input("start: int64")
      .Input("size: int64")
      .Output("output_indices: int64")
      .Output("output_values: T")
      .Output("output_shape: int64")
      .Attr("T: type")
      .Shape(SparseSliceShape)
      .Kernel(SparseSlice);
  registry.Define("SparseSliceGrad")
      .Doc("Gives the gradient of SparseSlice's input values: zero for those that were cut off.")
      .Input("backprop_val_grad: T")
      .Input("input_indices: int64")
      .Input("input_start: int64")
      .Input("output_indices: int64")
      .Output("val_grad: T")
      .Attr("T: numbertype")
      .Shape(SliceGradShape)
      .Kernel(SparseSliceGrad);
}

}  // namespace runnel::internal
