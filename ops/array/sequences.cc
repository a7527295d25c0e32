// Ops that make evenly spaced numbers.

#include <algorithm>
#include <cmath>

#include "runnel/ops/array/parameters.h"
#include "runnel/ops/array/register.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/cpu/lane.h"

namespace runnel::internal {
namespace {

using RangeTypes = FloatTypes::With<int8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t>;

template <typename T>
absl::Status CheckRange(T start, T limit, T delta) {
  if (delta > 0 ? start <= limit : delta < 0 && start >= limit) return absl::OkStatus();
  return InvalidArgument("delta must lead from start to limit, got start ", start, ", limit ",
                         limit, " and delta ", delta);
}

template <typename T>
absl::Status TooLong(T start, T limit, T delta) {
  return InvalidArgument("the range from ", start, " to ", limit, " by ", delta, " is too long");
}

absl::StatusOr<int64_t> IntegerCount(int64_t start, int64_t limit, int64_t delta) {
  RUNNEL_RETURN_IF_ERROR(CheckRange(start, limit, delta));
  const uint64_t distance =
      static_cast<uint64_t>(std::max(start, limit)) - static_cast<uint64_t>(std::min(start, limit));
  const uint64_t step = delta > 0 ? delta : -static_cast<uint64_t>(delta);
  const uint64_t count = distance / step + (distance % step != 0);
  if (count > static_cast<uint64_t>(kMaxElements)) return TooLong(start, limit, delta);
  return static_cast<int64_t>(count);
}

// Each step is rounded to the op's type, as in TensorFlow, since that decides the count.
absl::StatusOr<int64_t> RealCount(double start, double limit, double delta,
                                  double (*round)(double)) {
  RUNNEL_RETURN_IF_ERROR(CheckRange(start, limit, delta));
  const double count = std::ceil(std::abs(round(round(limit - start) / delta)));
  if (!(count <= kMaxElements)) return TooLong(start, limit, delta);
  return static_cast<int64_t>(count);
}

template <typename T>
absl::StatusOr<int64_t> RangeCount(const void* start, const void* limit, const void* delta) {
  const auto read = [](const void* value) { return *static_cast<const T*>(value); };
  if constexpr (std::is_integral_v<T>) {
    return IntegerCount(read(start), read(limit), read(delta));
  } else {
    return RealCount(read(start), read(limit), read(delta),
                     [](double value) -> double { return static_cast<T>(value); });
  }
}

absl::Status RangeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "start"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "limit"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "delta"));
  const Tensor* start = c.input_value(0);
  const Tensor* limit = c.input_value(1);
  const Tensor* delta = c.input_value(2);
  int64_t count = kUnknownDim;
  if (start && limit && delta) {
    const auto counter = ForType(RangeTypes::With<half, bfloat16>(), c.output_type(0),
                                 []<typename T>() { return &RangeCount<T>; });
    RUNNEL_ASSIGN_OR_RETURN(count, counter(start->data(), limit->data(), delta->data()));
  }
  c.set_output(0, {count});
  return absl::OkStatus();
}

template <typename T, typename Index>
T StepAt(T start, T step, Index i) {
  // An integer product may overflow on the way to a sum that fits.
  using Wide = std::common_type_t<unsigned, simd::Wrapping<T>>;
  return static_cast<T>(static_cast<Wide>(start) + static_cast<Wide>(i) * static_cast<Wide>(step));
}

template <typename T>
void WriteSomeSteps(T start, T step, int64_t at, int64_t end, T* output) {
  // The compiler vectorises a loop of a fixed length, with indices of 32 bits.
  constexpr int32_t kGroup = 16;
  for (; at + kGroup <= std::min<int64_t>(end, INT32_MAX); at += kGroup) {
    const auto first = static_cast<int32_t>(at);
    T* const group = output + at;
    for (int32_t i = 0; i < kGroup; ++i) group[i] = StepAt(start, step, first + i);
  }
  for (; at < end; ++at) output[at] = StepAt(start, step, at);
}

template <typename T>
void WriteSteps(const KernelContext& c, T start, T step, int64_t count) {
  c.ParallelFor(count, 0.2, [&](int64_t begin, int64_t end) {
    WriteSomeSteps(start, step, begin, end, c.output<T>());
  });
}

template <typename T>
void WriteRange(const KernelContext& c, int64_t count) {
  WriteSteps(c, *c.input<T>(0), *c.input<T>(2), count);
}

absl::Status LinSpaceShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "start"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "stop"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "num"));
  const std::optional<int64_t> count = c.input_int(2);
  if (count && *count <= 0) return InvalidArgument("num must be positive, got ", *count);
  c.set_output(0, {count.value_or(kUnknownDim)});
  return absl::OkStatus();
}

template <typename T>
void WriteLinSpace(const KernelContext& c, int64_t count) {
  const T start = *c.input<T>(0);
  const T stop = *c.input<T>(1);
  if (count > 1) {
    WriteSteps(c, start, (stop - start) / static_cast<T>(count - 1), count);
    c.output<T>()[count - 1] = stop;
  }
  c.output<T>()[0] = start;
}

Kernel SequenceKernel(KernelSetup& s, void (*write)(const KernelContext&, int64_t)) {
  return [write, count = s.output(0).num_elements()](KernelContext& c) { write(c, count); };
}

absl::StatusOr<Kernel> Range(KernelSetup& s) {
  return SequenceKernel(
      s, ForType(RangeTypes(), s.output_type(0), []<typename T>() { return &WriteRange<T>; }));
}

absl::StatusOr<Kernel> LinSpace(KernelSetup& s) {
  return SequenceKernel(
      s, ForType(FloatTypes(), s.output_type(0), []<typename T>() { return &WriteLinSpace<T>; }));
}

}  // namespace

void RegisterSequenceOps(OpRegistry& registry) {
  registry.Define("Range")
      .Doc("Counts from `start` in steps of `delta`, up to but not including `limit`.")
      .Parameter("start: Tidx")
      .Parameter("limit: Tidx")
      .Parameter("delta: Tidx")
      .Output("output: Tidx")
      .Attr("Tidx: {floattype, int8, int16, int32, int64, uint16, uint32} = DT_INT32")
      .ComputesInFloat()
      .Shape(RangeShape)
      .Kernel(Range);
  registry.Define("LinSpace")
      .Doc("Makes `num` evenly spaced numbers from `start` to `stop`, with both included.")
      .Input("start: T")
      .Input("stop: T")
      .Parameter("num: Tidx")
      .Output("output: T")
      .Attr("T: floattype")
      .Attr("Tidx: {int32, int64} = DT_INT32")
      .ComputesInFloat()
      .Shape(LinSpaceShape)
      .Kernel(LinSpace);
}

}  // namespace runnel::internal
