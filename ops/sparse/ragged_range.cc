// RaggedRange, which makes a ragged matrix whose rows are ranges.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/sparse/register.h"
#include "runnel/simd/cpu/lane.h"

namespace runnel::internal {
namespace {

absl::Status RaggedRangeShape(ShapeContext& c) {
  int64_t rows = kUnknownDim;
  bool all_scalars = true;
  for (int i = 0; i < 3; ++i) {
    all_scalars &= c.input(i).rank() == 0;
    if (c.input(i).rank() > 1 || !DimsAgree(rows, c.input(i).dim(0))) {
      return InvalidArgument("starts, limits and deltas must be scalars or equally long vectors, ",
                             "got shapes ", c.input(0), ", ", c.input(1), " and ", c.input(2));
    }
    rows = MergeDims(rows, c.input(i).dim(0));
  }
  c.set_output(0, {AddDims(all_scalars ? 1 : rows, 1)});
  c.set_output(1, {kUnknownDim});
  return absl::OkStatus();
}

// Past kMaxElements it saturates, as AddDims does.
template <typename T>
int64_t RangeSize(T start, T limit, T delta) {
  if (delta > 0 ? limit <= start : delta < 0 && limit >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const uint64_t sign = delta > 0 ? 1 : -1;
    const uint64_t span = sign * (static_cast<uint64_t>(limit) - static_cast<uint64_t>(start));
    return std::min<uint64_t>((span - 1) / (sign * delta) + 1, kMaxElements + 1);
  } else {
    const T size = std::ceil((limit - start) / delta);
    return size <= static_cast<T>(kMaxElements) ? static_cast<int64_t>(size) : kMaxElements + 1;
  }
}

// `steps` has 0 for each input that is a scalar, and 1 for each vector.
template <typename T>
absl::Status MakeRanges(KernelContext& c, int64_t rows, const Dims& steps, DataType split_type) {
  const T* const inputs[] = {c.input<T>(0), c.input<T>(1), c.input<T>(2)};
  const int64_t strides[] = {steps[0], steps[1], steps[2]};
  const auto at = [&](int input, int64_t row) { return inputs[input][row * strides[input]]; };
  int64_t total = 0;
  StoreIndex(0, split_type, c.output(0), 0);
  for (const int64_t row : Watched(rows)) {
    const int64_t size = at(2, row) == 0 ? -1 : RangeSize(at(0, row), at(1, row), at(2, row));
    if (size < 0 || size > kMaxElements) {
      return InvalidArgument("cannot count from ", at(0, row), " to ", at(1, row), " in steps of ",
                             at(2, row), " (row ", row, ")");
    }
    total = AddDims(total, size);
    StoreIndex(total, split_type, c.output(0), row + 1);
  }
  RUNNEL_RETURN_IF_ERROR(CheckSplitsHold(total, split_type));
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {total}));
  const IntegerView splits(c.output(0), split_type);
  T* values = c.output<T>(1);
  for (const int64_t row : Watched(rows)) {
    // The sum after the last value may wrap around.
    simd::Wrapping<T> value = at(0, row);
    const simd::Wrapping<T> delta = at(2, row);
    for (const int64_t i : Watched(splits[row], splits[row + 1], kStepNanoseconds)) {
      values[i] = static_cast<T>(value);
      value += delta;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> RaggedRange(KernelSetup& s) {
  const auto make = ForType(IndexTypes::With<float, double>(), s.input_type(0),
                            []<typename T>() { return &MakeRanges<T>; });
  return [make, rows = s.output(0).dim(0) - 1, split_type = s.output_type(0),
          steps = Dims{s.input(0).rank(), s.input(1).rank(), s.input(2).rank()}](KernelContext& c) {
    return make(c, rows, steps, split_type);
  };
}

}  // namespace

void RegisterRaggedRangeOp(OpRegistry& registry) {
  registry.Define("RaggedRange")
      .Doc("Makes a ragged matrix whose rows are ranges.")
      .Input("starts: T")
      .Input("limits: T")
      .Input("deltas: T")
      .Output("rt_nested_splits: Tsplits")
      .Output("rt_dense_values: T")
      .Attr("T: {float, double, int32, int64} = DT_INT32")
      .Attr("Tsplits: {int32, int64} = DT_INT64")
      .Shape(RaggedRangeShape)
      .Kernel(RaggedRange);
}

}  // namespace runnel::internal
