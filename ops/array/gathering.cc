// Ops that read slices at given indices.

#include <algorithm>
#include <atomic>

#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/index_resolver.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/compute/run_mover.h"

namespace runnel::internal {
namespace {

// Work shorter than this is not offered to other threads.
constexpr double kSmallNanoseconds = 2000;

// Gather has neither an input `axis` nor an attr batch_dims, and reads both as 0.
absl::Status GatherShape(ShapeContext& c) {
  const PartialShape& params = c.input(0);
  const PartialShape& indices = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(params, 1, "params"));
  int axis = 0;
  if (c.num_inputs() > 2) {
    RUNNEL_ASSIGN_OR_RETURN(axis, AxisParameter(c, 2, params));
  }
  if (params.unknown_rank() || indices.unknown_rank()) return absl::OkStatus();

  const int64_t given = c.attr("batch_dims").Int();
  const int64_t batch_dims = given < 0 ? given + indices.rank() : given;
  if (batch_dims < 0 || batch_dims > std::min(indices.rank(), params.rank() - 1)) {
    return InvalidArgument("batch_dims ", given, " is out of range for params ", params,
                           " and indices ", indices);
  }
  const int batch = static_cast<int>(batch_dims);
  if (axis < 0) {
    c.set_output(0, PartialShape::OfRank(params.rank() - 1 + indices.rank() - batch));
    return absl::OkStatus();
  }
  if (axis < batch) return InvalidArgument("axis ", axis, " is below batch_dims ", batch);
  Dims sizes(params.dim_sizes().begin(), params.dim_sizes().begin() + axis);
  for (int i = 0; i < batch; ++i) {
    if (!DimsAgree(sizes[i], indices.dim(i))) {
      return InvalidArgument("params ", params, " and indices ", indices, " must share ", batch,
                             " leading dimensions");
    }
    sizes[i] = MergeDims(sizes[i], indices.dim(i));
  }
  for (int i = batch; i < indices.rank(); ++i) sizes.push_back(indices.dim(i));
  for (int i = axis + 1; i < params.rank(); ++i) sizes.push_back(params.dim(i));
  c.set_output(0, sizes);
  return absl::OkStatus();
}

// The input is `tables` tables of `limit` runs, and `picks` runs are taken from each. Every
// `tables_in_batch` tables share their positions.
struct TableGather {
  void GatherRuns(const KernelContext& c, int64_t begin, int64_t end) const {
    int64_t table = begin == 0 ? 0 : begin / picks;
    int64_t pick = begin - table * picks;
    int64_t in_batch = table == 0 ? 0 : table % tables_in_batch;
    const int64_t* positions = c.scratch<int64_t>();
    if (table > 0) positions += table / tables_in_batch * picks;
    for (; begin < end; ++table, pick = 0) {
      const int64_t count = std::min(picks - pick, end - begin);
      mover.Gather(c.input<char>(0) + table * limit * mover.bytes(), positions + pick, count,
                   c.output<char>() + begin * mover.bytes());
      begin += count;
      if (++in_batch < tables_in_batch) continue;
      in_batch = 0;
      positions += picks;
    }
  }

  absl::Status operator()(KernelContext& c) const {
    if (zeros.tiles() > 0) zeros(c, zero, c.output(0));
    const bool is_valid = tables == 1 ? GatherFromOne(c) : GatherFromMany(c);
    return is_valid ? absl::OkStatus() : resolver.Error(c);
  }

  // Each position is used once, so it need not be kept.
  bool GatherFromOne(const KernelContext& c) const {
    const auto gather = [&](int64_t begin, int64_t end) {
      return resolver.ForEachPiece(
          c, begin, end - begin, [&](const int64_t* positions, int64_t at, int64_t size) {
            mover.Gather(c.input(0), positions, size, c.output<char>() + at * mover.bytes());
          });
    };
    if (is_small) return gather(0, picks);
    std::atomic<bool> is_valid = true;
    c.ParallelFor(picks, resolver.nanoseconds() + mover.nanoseconds(),
                  [&](int64_t begin, int64_t end) {
                    if (!gather(begin, end)) is_valid = false;
                  });
    return is_valid;
  }

  bool GatherFromMany(const KernelContext& c) const {
    if (!resolver.Resolve(c, 0, resolver.count(), c.scratch<int64_t>())) return false;
    if (is_small) {
      GatherRuns(c, 0, tables * picks);
    } else {
      c.ParallelFor(tables * picks, mover.nanoseconds(),
                    [&](int64_t begin, int64_t end) { GatherRuns(c, begin, end); });
    }
    return true;
  }

  IndexResolver resolver;
  RunMover mover;
  int64_t picks;
  int64_t limit = 0;
  int64_t tables = 1;
  int64_t tables_in_batch = 1;
  bool is_small = static_cast<double>(tables * picks) * mover.nanoseconds() < kSmallNanoseconds;
  // For the runs of ignored indices.
  StridedCopy zeros;
  const void* zero = nullptr;
};

absl::StatusOr<Kernel> Gather(KernelSetup& s) {
  const TensorShape& params = s.input(0);
  const TensorShape& indices = s.input(1);
  const int axis = s.num_inputs() > 2 ? PositiveAxis(s.ints(2)[0], params.rank()) : 0;
  const int batch = PositiveAxis(s.attr("batch_dims").Int(), indices.rank());
  const int64_t tables = params.Count(0, axis);
  const int64_t limit = params.dim(axis);
  const int64_t run = params.Count(axis + 1);
  if (s.constant(1) && indices.num_elements() == 1) {
    if (const int64_t index = ReadSignedInts(*s.constant(1))[0]; index >= 0 && index < limit) {
      return CopyKernel(s, CopySource::Input(0, index * run),
                        {{tables, limit * run, run}, {run, 1, 1}});
    }
  }
  if (tables != 1) s.ReserveScratch(indices.num_elements() * sizeof(int64_t));
  return TableGather{.resolver = IndexResolver::ForScalars(s, 1, limit),
                     .mover = RunMover(s.input_type(0), run),
                     .picks = indices.Count(batch),
                     .limit = limit,
                     .tables = tables,
                     .tables_in_batch = params.Count(batch, axis)};
}

absl::Status GatherNdShape(ShapeContext& c) {
  const PartialShape& params = c.input(0);
  const PartialShape& indices = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckBadIndicesPolicy(c.attrs()));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(params, 1, "params"));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(indices, 1, "indices"));
  const int64_t depth = indices.dim(-1);
  if (params.unknown_rank() || depth == kUnknownDim) return absl::OkStatus();
  if (depth > params.rank()) {
    return InvalidArgument("indices ", indices, " name ", depth, " dimensions, but params is ",
                           params);
  }
  c.set_output(0, Concatenate(indices.Subshape(0, -1), params.Subshape(static_cast<int>(depth))));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> GatherNd(KernelSetup& s) {
  const DataType type = s.input_type(0);
  TableGather gather = {
      .resolver = IndexResolver::ForTuples(s, 1, s.input(0)),
      .mover = RunMover(type, s.input(0).Count(static_cast<int>(s.input(1).dim(-1)))),
      .picks = s.input(1).Count(0, -1)};
  if (gather.resolver.ignores_bad_indices()) {
    gather.zeros = StridedCopy(type, {{s.output(0).num_elements(), 0, 1}});
    gather.zero = ZeroElement(type);
  }
  return gather;
}

OpBuilder DefineGather(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("params: Tparams").Input("indices: Tindices").Output("output: Tparams").MovesElements();
  return op;
}

}  // namespace

void RegisterGatheringOps(OpRegistry& registry) {
  DefineGather(registry, "GatherV2")
      .Doc("Takes the slices at given indices along a dimension, apart for each batch entry.")
      .Parameter("axis: Taxis")
      .Attr("batch_dims: int = 0")
      .Attr("Tparams: type")
      .Attr("Tindices: {int16, int32, int64}")
      .Attr("Taxis: {int32, int64}")
      .Shape(GatherShape)
      .Kernel(Gather);
  DefineGather(registry, "Gather")
      .Doc("Takes the slices at given indices, which are always checked, along dimension 0.")
      .Attr("validate_indices: bool = true")
      .Attr("Tparams: type")
      .Attr("Tindices: {int32, int64}")
      .Shape(GatherShape)
      .Kernel(Gather);
  DefineGather(registry, "GatherNd")
      .Doc("Takes the slices at given tuples of indices into the leading dimensions.")
      .Attr("Tparams: type")
      .Attr("Tindices: {int16, int32, int64}")
      .Attr(kBadIndicesPolicySpec)
      .Shape(GatherNdShape)
      .Kernel(GatherNd);
}

}  // namespace runnel::internal
