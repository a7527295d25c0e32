// The cross product of 3-vectors.

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/linalg/register.h"

namespace runnel::internal {
namespace {

absl::Status CrossShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape shape, CommonShape(c, 0, 2));
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "a"));
  if (!DimsAgree(shape.dim(-1), 3)) {
    return InvalidArgument("the last dimension must be 3, got shape ", shape);
  }
  c.set_output(0, Concatenate(shape.Subshape(0, -1), {3}));
  return absl::OkStatus();
}

template <typename T>
void CrossLoop(const KernelContext& c, int64_t begin, int64_t end) {
  // Unsigned integers wrap, where signed ones must not overflow.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const T* a = c.input<T>(0);
  const T* b = c.input<T>(1);
  T* product = c.output<T>(0);
  const auto part = [&](int64_t j, int64_t k) {
    return static_cast<T>(Wide(a[j]) * Wide(b[k]) - Wide(a[k]) * Wide(b[j]));
  };
  for (int64_t i = 3 * begin; i < 3 * end; i += 3) {
    const T x = part(i + 1, i + 2), y = part(i + 2, i), z = part(i, i + 1);
    product[i] = x;
    product[i + 1] = y;
    product[i + 2] = z;
  }
}

absl::StatusOr<Kernel> Cross(KernelSetup& s) {
  constexpr double kNanosecondsPerVector = 2;
  const auto loop =
      ForType(RealTypes(), s.input_type(0), []<typename T>() { return &CrossLoop<T>; });
  return [loop, vectors = s.input(0).num_elements() / 3](KernelContext& c) {
    c.ParallelFor(vectors, kNanosecondsPerVector,
                  [&](int64_t begin, int64_t end) { loop(c, begin, end); });
  };
}

}  // namespace

void RegisterCrossProductOps(OpRegistry& registry) {
  registry.Define("Cross")
      .Doc("Computes the cross product of each pair of 3-vectors along the last axis.")
      .Input("a: T")
      .Input("b: T")
      .Output("product: T")
      .Attr("T: realnumbertype")
      .ComputesInFloat()
      .Shape(CrossShape)
      .Kernel(Cross);
}

}  // namespace runnel::internal
