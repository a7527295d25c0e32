// Element-wise arithmetic on a sparse tensor and a dense one.

#include <algorithm>
#include <cstring>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/sparse/entries.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/ops/state/combiner.h"

namespace runnel::internal {
namespace {

absl::Status CwiseShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  c.set_output(0, {size.entries});
  return absl::OkStatus();
}

// The strides of `dense` when it is broadcast to `shape`.
absl::StatusOr<Dims> BroadcastStrides(const TensorShape& dense, IndexSpan shape) {
  const int64_t added = std::ssize(shape) - dense.rank();
  bool fits = added >= 0;
  Dims strides(shape.size(), 0);
  for (int axis = 0; fits && axis < dense.rank(); ++axis) {
    if (dense.dim(axis) == 1) continue;
    fits = dense.dim(axis) == shape[added + axis];
    strides[added + axis] = dense.Count(axis + 1);
  }
  if (fits) return strides;
  return InvalidArgument("dense is ", dense, ", which does not broadcast to the sparse shape ",
                         shape);
}

absl::Status CheckDivisors(const char* divisors, int64_t count, int64_t bytes, DataType type) {
  for (const int64_t i : Watched(count)) {
    if (std::memcmp(divisors + i * bytes, ZeroElement(type), bytes) != 0) continue;
    return InvalidArgument("integer division by zero at entry ", i);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Cwise(KernelSetup& s, Combiner::Rule rule) {
  const DataType type = s.input_type(1);
  s.ReserveScratch(s.input(1).num_elements() * ElementBytes(type));
  return [input = IndicesInput(s, 0), dense = s.input(3), type, mover = RunMover(type, 1),
          combine = Combiner(rule, type, false),
          checks_divisors = rule == Combiner::kDivide &&
                            DataTypeIsInteger(type)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(const Dims strides, BroadcastStrides(dense, input.ShapeOf(c)));
    RUNNEL_ASSIGN_OR_RETURN(const EntryList positions,
                            FindPositions(input.Of(c), input.ShapeOf(c), strides));
    char* const others = c.scratch<char>();
    const int64_t bytes = mover.bytes();
    mover.Gather(c.input(3), positions.data(), input.count, others);
    if (checks_divisors) RUNNEL_RETURN_IF_ERROR(CheckDivisors(others, input.count, bytes, type));
    for (const auto [at, size] : Pieces(input.count)) {
      char* const results = c.output<char>() + at * bytes;
      std::copy_n(c.input<char>(1) + at * bytes, size * bytes, results);
      combine(others + at * bytes, size, results);
    }
    return absl::OkStatus();
  };
}

absl::Status DenseAddShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const SparseSize size, CheckSparseInputs(c, 0));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, c.input_as_shape(2, "a_shape"));
  const PartialShape& b = c.input(3);
  if (!shape.IsCompatibleWith(b) || !DimsAgree(size.rank, b.rank())) {
    return InvalidArgument("a and b must have one shape, got ", shape, " and ", b);
  }
  c.set_output(0, MergeShapes(shape, b));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> SparseTensorDenseAdd(KernelSetup& s) {
  const DataType type = s.input_type(1);
  return [input = IndicesInput(s, 0), is_narrow = s.input_type(0) == DT_INT32, shape = s.input(3),
          bytes = ElementBytes(type),
          add = Combiner(Combiner::kAdd, type, false)](KernelContext& c) -> absl::Status {
    SparseIndices indices = input.Of(c);
    EntryList widened;
    if (is_narrow) {
      widened = ZeroEntries(input.count * input.rank);
      WatchedCopy(c.input<int32_t>(0), std::ssize(widened), widened.data());
      indices.data = widened.data();
    }
    RUNNEL_ASSIGN_OR_RETURN(
        const EntryList positions,
        FindPositions(indices, shape.dim_sizes(), StridesOver(shape.dim_sizes())));
    WatchedCopy(c.input<char>(3), shape.num_elements() * bytes, c.output<char>());
    add({c.input(1), positions.data(), input.count, 1, c.output()});
    return absl::OkStatus();
  };
}

void DefineCwise(OpRegistry& registry, absl::string_view name, Combiner::Rule rule,
                 absl::string_view doc) {
  registry.Define(name)
      .Doc(doc)
      .Input("sp_indices: int64")
      .Input("sp_values: T")
      .Input("sp_shape: int64")
      .Input("dense: T")
      .Output("output: T")
      .Attr("T: numbertype")
      .Shape(CwiseShape)
      .Kernel([rule](KernelSetup& s) { return Cwise(s, rule); });
}

}  // namespace

void RegisterSparseWithDenseOps(OpRegistry& registry) {
  DefineCwise(registry, "SparseDenseCwiseAdd", Combiner::kAdd,
              "Adds to a sparse tensor's values the elements of a dense one, which is broadcast.");
  DefineCwise(registry, "SparseDenseCwiseDiv", Combiner::kDivide,
              "Divides a sparse tensor's values by a dense tensor, which is broadcast.");
  DefineCwise(registry, "SparseDenseCwiseMul", Combiner::kMultiply,
              "Multiplies a sparse tensor's values by a dense tensor, which is broadcast.");
  registry.Define("SparseTensorDenseAdd")
      .Doc("Adds a sparse tensor to a dense one of the same shape.")
      .Input("a_indices: Tindices")
      .Input("a_values: T")
      .Parameter("a_shape: Tindices")
      .Input("b: T")
      .Output("output: T")
      .Attr("T: numbertype")
      .Attr("Tindices: {int32, int64}")
      .Shape(DenseAddShape)
      .Kernel(SparseTensorDenseAdd);
}

}  // namespace runnel::internal
