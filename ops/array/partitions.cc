// Ops that deal slices out to several tensors, and merge them again.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/index_lists.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

bool StartsWith(const PartialShape& shape, const PartialShape& prefix) {
  return prefix.unknown_rank() || shape.Subshape(0, prefix.rank()).IsCompatibleWith(prefix);
}

// What follows a prefix that `shape` starts with.
PartialShape Rest(const PartialShape& shape, const PartialShape& prefix) {
  return prefix.unknown_rank() ? PartialShape() : shape.Subshape(prefix.rank());
}

// Raises `rows` to hold every index of the list called indices[list].
absl::Status CoverIndices(int list, const IndexList& indices, int64_t& rows) {
  if (const int64_t i = indices.FirstOutside(kMaxElements); i < indices.count) {
    return InvalidArgument("indices[", list, "] holds the negative index ", indices[i]);
  }
  rows = std::max(rows, indices.Largest() + 1);
  return absl::OkStatus();
}

absl::Status StitchShape(ShapeContext& c) {
  const int lists = c.num_inputs() / 2;
  PartialShape slice;
  int64_t rows = 0;
  bool rows_known = true;
  for (int i = 0; i < lists; ++i) {
    const PartialShape& indices = c.input(i);
    const PartialShape& data = c.input(lists + i);
    if (!StartsWith(data, indices)) {
      return InvalidArgument("data[", i, "].shape = ", data, " does not start with indices[", i,
                             "].shape = ", indices);
    }
    if (!slice.IsCompatibleWith(Rest(data, indices))) {
      return InvalidArgument("Need data[0].shape[", c.input(0).rank(), ":] = data[", i, "].shape[",
                             indices.rank(), ":], got data[0].shape = ", c.input(lists), ", data[",
                             i, "].shape = ", data, ", indices[0].shape = ", c.input(0),
                             ", indices[", i, "].shape = ", indices);
    }
    slice = MergeShapes(slice, Rest(data, indices));
    if (const Tensor* value = c.input_value(i)) {
      RUNNEL_RETURN_IF_ERROR(
          CoverIndices(i, {value->data(), DT_INT32, value->NumElements()}, rows));
    } else {
      rows_known = false;
    }
  }
  c.set_output(0, Concatenate({rows_known ? rows : kUnknownDim}, slice));
  return absl::OkStatus();
}

// Each thread clears its own rows of the output, and then takes the slices that go there.
absl::StatusOr<Kernel> Stitch(KernelSetup& s) {
  Dims counts(s.num_inputs() / 2);
  for (int i = 0; i < std::ssize(counts); ++i) counts[i] = s.input(i).num_elements();
  const DataType type = s.output_type(0);
  return [counts, type, partial = s.output(0),
          mover = RunMover(type, s.output(0).Count(1))](KernelContext& c) {
    const int lists = static_cast<int>(counts.size());
    const auto indices = [&](int i) { return IndexList{c.input(i), DT_INT32, counts[i]}; };
    int64_t rows = 0;
    int64_t slices = 0;
    for (int i = 0; i < lists; ++i) {
      RUNNEL_RETURN_IF_ERROR(CoverIndices(i, indices(i), rows));
      slices += counts[i];
    }
    TensorShape shape = partial;
    shape.set_dim(0, rows);
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, shape));
    if (shape.num_elements() == 0) return absl::OkStatus();
    const int64_t parts = PartsForRows(c.num_threads(), rows, 2 * mover.bytes());
    c.ParallelFor(parts, mover.nanoseconds() * static_cast<double>(rows + slices) / parts,
                  [&](int64_t begin, int64_t end) {
                    const simd::IndexRange own = RowsOfParts(rows, begin, end, parts);
                    if (type != DT_STRING)
                      WatchedFill(c.output<char>() + own.begin * mover.bytes(),
                                  own.size() * mover.bytes());
                    for (int i = 0; i < lists; ++i) {
                      indices(i).ForEachIn(own, 0, [&](simd::RowPairs pairs) {
                        mover.Move(c.input(lists + i), pairs, c.output());
                      });
                    }
                  });
    return absl::OkStatus();
  };
}

absl::Status PartitionShape(ShapeContext& c) {
  if (!StartsWith(c.input(0), c.input(1))) {
    return InvalidArgument("data.shape = ", c.input(0),
                           " does not start with partitions.shape = ", c.input(1));
  }
  const PartialShape part = Concatenate({kUnknownDim}, Rest(c.input(0), c.input(1)));
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, part);
  return absl::OkStatus();
}

// A counting sort of the slices' positions, then a gather for each output.
absl::StatusOr<Kernel> Partition(KernelSetup& s) {
  const int parts = s.num_outputs();
  s.ReserveScratch((parts + 1 + s.input(1).num_elements()) * sizeof(int64_t));
  return [parts, labels_shape = s.input(1), partial = s.output(0),
          mover = RunMover(s.output_type(0), s.output(0).Count(1))](KernelContext& c) {
    const int64_t count = labels_shape.num_elements();
    const auto* labels = c.input<int32_t>(1);
    int64_t* next = c.scratch<int64_t>();
    int64_t* positions = next + parts + 1;
    std::fill_n(next, parts + 1, 0);
    for (const int64_t i : Watched(count)) {
      if (labels[i] < 0 || labels[i] >= parts) {
        return InvalidArgument("partitions", PositionText(i, labels_shape), " = ", labels[i],
                               " is not in [0, ", parts, ")");
      }
      ++next[labels[i] + 1];
    }
    for (int part = 0; part < parts; ++part) next[part + 1] += next[part];
    for (const int64_t i : Watched(count)) positions[next[labels[i]]++] = i;

    TensorShape shape = partial;
    for (int part = 0; part < parts; ++part) {
      const int64_t begin = part == 0 ? 0 : next[part - 1];
      shape.set_dim(0, next[part] - begin);
      RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(part, shape));
    }
    // Another thread would take longer to fetch the position of a short slice than to move it.
    constexpr int64_t kShortBytes = 128;
    c.ParallelFor(
        count, mover.bytes() < kShortBytes ? 0 : mover.nanoseconds(),
        [&](int64_t begin, int64_t end) {
          for (int part = static_cast<int>(std::upper_bound(next, next + parts, begin) - next);
               begin < end; ++part) {
            const int64_t first = part == 0 ? 0 : next[part - 1];
            const int64_t stop = std::min(end, next[part]);
            mover.Gather(c.input(0), positions + begin, stop - begin,
                         c.output<char>(part) + (begin - first) * mover.bytes());
            begin = stop;
          }
        });
    return absl::OkStatus();
  };
}

void DefineStitch(OpRegistry& registry, absl::string_view name, absl::string_view doc) {
  registry.Define(name)
      .Doc(doc)
      .Input("indices: N * int32")
      .Input("data: N * T")
      .Output("merged: T")
      .Attr("N: int >= 1")
      .Attr("T: type")
      .MovesElements()
      .Shape(StitchShape)
      .Kernel(Stitch);
}

}  // namespace

void RegisterPartitionOps(OpRegistry& registry) {
  DefineStitch(registry, "DynamicStitch",
               "Puts slices at the given indices: the last write wins, and gaps are zeros.");
  DefineStitch(registry, "ParallelDynamicStitch",
               "Puts slices at the given indices, exactly as DynamicStitch does.");
  registry.Define("DynamicPartition")
      .Doc("Deals slices out, in order, to the outputs that `partitions` names.")
      .Input("data: T")
      .Input("partitions: int32")
      .Output("outputs: num_partitions * T")
      .Attr("num_partitions: int >= 1")
      .Attr("T: type")
      .Shape(PartitionShape)
      .Kernel(Partition);
}

}  // namespace runnel::internal
