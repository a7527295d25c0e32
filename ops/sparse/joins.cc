// Joining sparse tensors along an axis, and cutting one into pieces.

#include <algorithm>
#include <vector>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"

namespace runnel::internal {
namespace {

absl::StatusOr<int64_t> AxisOf(int64_t axis, int64_t rank, absl::string_view name) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  return InvalidArgument(name, " must be in [", -rank, ", ", rank, "), got ", axis);
}

// The inputs are the indices of each tensor, then their values, then their shapes.
absl::Status ConcatShape(ShapeContext& c) {
  const int count = c.num_inputs() / 3;
  SparseSize all = {0, kUnknownDim};
  for (int i = 0; i < count; ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseTensor(c.input(i), c.input(count + i),
                                                                     c.input(2 * count + i)));
    if (!DimsAgree(all.rank, size.rank)) {
      return InvalidArgument("the sparse tensors must have one rank, got ", all.rank, " and ",
                             size.rank);
    }
    all = {AddDims(all.entries, size.entries), MergeDims(all.rank, size.rank)};
  }
  c.set_output(0, {all.entries, all.rank});
  c.set_output(1, {all.entries});
  c.set_output(2, {all.rank});
  if (all.rank == kUnknownDim) return absl::OkStatus();
  return AxisOf(c.attr("concat_dim").Int(), all.rank, "concat_dim").status();
}

struct Concatenator {
  absl::Status operator()(KernelContext& c) const {
    const int count = static_cast<int>(inputs.size());
    const int64_t rank = inputs[0].rank;
    const IndexSpan first_shape(c.input<int64_t>(2 * count), rank);
    int64_t* const joined = c.scratch<int64_t>();
    int64_t offset = 0, next = 0;
    bool are_sorted = true;
    for (const IndicesInput& input : inputs) {
      const IndexSpan shape(c.input<int64_t>(2 * count + input.input), rank);
      if (shape.first(axis) != first_shape.first(axis) ||
          shape.subspan(axis + 1) != first_shape.subspan(axis + 1)) {
        return InvalidArgument("the shapes may differ only on axis ", axis, ", got ", first_shape,
                               " and ", shape);
      }
      const SparseIndices indices = input.Of(c);
      WatchedCopy(indices.data, indices.count * rank, joined + next * rank);
      for (const int64_t i : Watched(indices.count, indices.nanoseconds())) {
        are_sorted &= IsBelow(indices[i][axis], shape[axis]) &&
                      (i == 0 || CompareIndices(indices[i - 1], indices[i]) <= 0);
        int64_t& place = joined[next++ * rank + axis];
        if (__builtin_add_overflow(place, offset, &place))
          return IndexOutside(i, indices[i], shape);
      }
      if (shape[axis] < 0 || __builtin_add_overflow(offset, shape[axis], &offset)) {
        return InvalidArgument("the sizes on axis ", axis,
                               " must not be negative, and their sum must fit int64, got ", shape);
      }
    }
    WatchedCopy(first_shape.data(), rank, c.output<int64_t>(2));
    c.output<int64_t>(2)[axis] = offset;

    // Sorted inputs are in order from `axis` on already.
    const EntryList order =
        SortEntries({joined, next, rank}, FirstEntries(are_sorted ? axis : rank));
    RunMover(DT_INT64, rank).Gather(joined, order.data(), next, c.output(0));
    int64_t* const places = joined;
    for (const int64_t i : Watched(next)) places[order[i]] = i;
    next = 0;
    for (const IndicesInput& input : inputs) {
      values.Scatter(c.input(count + input.input), places + next, input.count, c.output(1));
      next += input.count;
    }
    return absl::OkStatus();
  }

  RunMover values;
  int64_t axis;
  std::vector<IndicesInput> inputs;
};

absl::StatusOr<Kernel> SparseConcat(KernelSetup& s) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t axis,
                          AxisOf(s.attr("concat_dim").Int(), s.output(2).dim(0), "concat_dim"));
  Concatenator kernel{RunMover(s.output_type(1), 1), axis};
  for (int i = 0; i < s.num_inputs() / 3; ++i) kernel.inputs.emplace_back(s, i);
  s.ReserveScratch(s.output(0).num_elements() * sizeof(int64_t));
  return kernel;
}

absl::Status SplitShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "split_dim"));
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 1));
  if (size.rank == 0) return InvalidArgument("a scalar cannot be split");
  const int pieces = c.num_outputs() / 3;
  for (int i = 0; i < pieces; ++i) {
    c.set_output(i, {kUnknownDim, size.rank});
    c.set_output(pieces + i, {kUnknownDim});
    c.set_output(2 * pieces + i, {size.rank});
  }
  return absl::OkStatus();
}

// Where the size is no multiple of the number of pieces, the first pieces are longer by one.
absl::StatusOr<Kernel> SparseSplit(KernelSetup& s) {
  return [input = IndicesInput(s, 1), pieces = s.num_outputs() / 3,
          mover =
              EntryMover(s.input(1).dim(1), s.input_type(2))](KernelContext& c) -> absl::Status {
    const SparseIndices indices = input.Of(c);
    const IndexSpan shape = input.ShapeOf(c);
    RUNNEL_ASSIGN_OR_RETURN(const int64_t axis,
                            AxisOf(*c.input<int64_t>(0), input.rank, "split_dim"));
    if (shape[axis] < pieces) {
      return InvalidArgument("cannot cut axis ", axis, " of ", shape, " into ", pieces, " pieces");
    }
    const int64_t length = shape[axis] / pieces, longer = shape[axis] % pieces;
    const auto start_of = [&](int64_t piece) { return piece * length + std::min(piece, longer); };
    EntryList piece_of = ZeroEntries(indices.count), counts = ZeroEntries(pieces);
    for (const int64_t i : Watched(indices.count)) {
      const int64_t place = indices[i][axis];
      if (!IsBelow(place, shape[axis])) return IndexOutside(i, indices[i], shape);
      piece_of[i] = place < start_of(longer) ? place / (length + 1) : (place - longer) / length;
      ++counts[piece_of[i]];
    }
    const EntryList order = SortEntries({piece_of.data(), indices.count, 1}, {0});
    IndexSpan rest = order;
    for (int piece = 0; piece < pieces; ++piece) {
      RUNNEL_ASSIGN_OR_RETURN(const EntryMover::Target output,
                              mover.Allocate(c, counts[piece], piece, pieces + piece));
      mover.Gather({c.input(1), c.input(2)}, rest.first(counts[piece]), output);
      rest.remove_prefix(counts[piece]);
      const int64_t start = start_of(piece);
      int64_t* const places = c.output<int64_t>(piece) + axis;
      for (const int64_t i : Watched(counts[piece])) places[i * indices.rank] -= start;
      int64_t* const sizes = c.output<int64_t>(2 * pieces + piece);
      WatchedCopy(shape.data(), indices.rank, sizes);
      sizes[axis] = start_of(piece + 1) - start;
    }
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterSparseJoinOps(OpRegistry& registry) {
  registry.Define("SparseConcat")
      .Doc("Joins sparse tensors along an axis.")
      .Input("indices: N * int64")
      .Input("values: N * T")
      .Input("shapes: N * int64")
      .Output("output_indices: int64")
      .Output("output_values: T")
      .Output("output_shape: int64")
      .Attr("concat_dim: int")
      .Attr("N: int >= 2")
      .Attr("T: type")
      .Shape(ConcatShape)
      .Kernel(SparseConcat);
  registry.Define("SparseSplit")
      .Doc("Cuts a sparse tensor along an axis into pieces whose sizes differ by at most one.")
      .Input("split_dim: int64")
      .Input("indices: int64")
      .Input("values: T")
      .Input("shape: int64")
      .Output("output_indices: num_split * int64")
      .Output("output_values: num_split * T")
      .Output("output_shape: num_split * int64")
      .Attr("num_split: int >= 1")
      .Attr("T: type")
      .Shape(SplitShape)
      .Kernel(SparseSplit);
}

}  // namespace runnel::internal
