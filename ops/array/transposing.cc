// Ops that permute dimensions.

#include <algorithm>
#include <bitset>

#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/array/copy_plan.h"
#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

absl::Status TransposeShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int rank, RankFromVector(c, 1, "perm"));
  if (rank < 0) return absl::OkStatus();
  const PartialInts permutation(c, 1);
  Dims sizes(rank, rank == 1 ? c.input(0).dim(0) : kUnknownDim);
  std::bitset<kMaxRank + 1> seen;
  for (int i = 0; i < rank; ++i) {
    const std::optional<int64_t> axis = permutation[i];
    if (!axis) continue;
    if (*axis < -rank || *axis >= rank || seen[PositiveAxis(*axis, rank)]) {
      return InvalidArgument("perm must name each of ", rank, " dimensions once, got ",
                             permutation);
    }
    seen[PositiveAxis(*axis, rank)] = true;
    sizes[i] = c.input(0).dim(static_cast<int>(*axis));
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

CopyAxes AxesOf(const KernelSetup& s) {
  Dims permutation = s.ints(1);
  for (int64_t& axis : permutation) axis = PositiveAxis(axis, s.input(0).rank());
  return TranspositionAxes(s.input(0), permutation);
}

absl::StatusOr<Kernel> Transpose(KernelSetup& s) {
  return CopyKernel(s, CopySource::Input(0), AxesOf(s));
}

template <typename Z>
void Conjugate(void* elements, int64_t begin, int64_t end) {
  Z* const z = static_cast<Z*>(elements);
  for (int64_t i = begin; i < end; ++i) z[i] = std::conj(z[i]);
}

absl::StatusOr<Kernel> ConjugateTranspose(KernelSetup& s) {
  const DataType type = s.input_type(0);
  if (!DataTypeIsComplex(type)) return Transpose(s);
  return [copy = StridedCopy(type, AxesOf(s)), count = s.output(0).num_elements(),
          conjugate = type == DT_COMPLEX64 ? &Conjugate<complex64>
                                           : &Conjugate<complex128>](KernelContext& c) {
    copy(c, c.input(0), c.output());
    c.ParallelFor(count, 0.5,
                  [&](int64_t begin, int64_t end) { conjugate(c.output(), begin, end); });
  };
}

absl::Status InvertPermutationShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, WithRank(c.input(0), 1, "x"));
  c.set_output(0, shape);
  return absl::OkStatus();
}

template <typename T>
absl::Status Invert(const KernelContext& c, int64_t count) {
  const T* x = c.input<T>(0);
  T* y = c.output<T>();
  WatchedFill(y, count, -1);
  for (const int64_t i : Watched(count)) {
    if (x[i] < 0 || x[i] >= count) {
      return InvalidArgument("x[", i, "] = ", x[i], " is not in [0, ", count, ")");
    }
    if (y[x[i]] != -1) return InvalidArgument("x[", i, "] = ", x[i], " repeats x[", y[x[i]], "]");
    y[x[i]] = static_cast<T>(i);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> InvertPermutation(KernelSetup& s) {
  const auto loop = ForType(IndexTypes(), s.input_type(0), []<typename T>() { return &Invert<T>; });
  return [loop, count = s.input(0).num_elements()](KernelContext& c) { return loop(c, count); };
}

OpBuilder DefineTranspose(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("x: T")
      .Parameter("perm: Tperm")
      .Output("y: T")
      .Attr("T: type")
      .Attr("Tperm: {int32, int64} = DT_INT32")
      .Shape(TransposeShape);
  return op;
}

}  // namespace

void RegisterTransposingOps(OpRegistry& registry) {
  DefineTranspose(registry, "Transpose")
      .Doc("Permutes dimensions: dimension i of the result is dimension perm[i] of the input.")
      .MovesElements()
      .Kernel(Transpose);
  DefineTranspose(registry, "ConjugateTranspose")
      .Doc("Permutes dimensions as Transpose does, and conjugates complex numbers.")
      .Kernel(ConjugateTranspose);
  registry.Define("InvertPermutation")
      .Doc("Gives the permutation y for which y[x[i]] is i.")
      .Input("x: T")
      .Output("y: T")
      .Attr("T: {int32, int64} = DT_INT32")
      .Shape(InvertPermutationShape)
      .Kernel(InvertPermutation);
}

}  // namespace runnel::internal
