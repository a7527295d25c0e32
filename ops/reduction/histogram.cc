// A histogram with bins of one width.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/register.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal {
namespace {

absl::Status HistogramShape(ShapeContext& c) {
  if (!c.input(1).IsCompatibleWith(PartialShape({2}))) {
    return InvalidArgument("value_range must have shape [2], got ", c.input(1));
  }
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "nbins"));
  const std::optional<int64_t> bins = c.input_int(2);
  if (bins && *bins <= 0) return InvalidArgument("nbins must be positive, got ", *bins);
  c.set_output(0, {bins.value_or(kUnknownDim)});
  return absl::OkStatus();
}

// The arithmetic is TensorFlow's, which decides the bin of a value on an edge.
template <typename T>
absl::Status CountValues(const KernelContext& c, simd::IndexRange range, int64_t bins,
                         int64_t* counts) {
  const T* const values = c.input<T>(0);
  const T* const ends = c.input<T>(1);
  if (!(ends[0] < ends[1])) {
    return InvalidArgument("value_range must rise, got [", ends[0], ",", ends[1], "]");
  }
  const auto low = static_cast<double>(ends[0]), size = static_cast<double>(bins);
  const double width = static_cast<double>(ends[1]) / size - low / size;
  for (const int64_t i :
       Watched(static_cast<int64_t>(range.begin), static_cast<int64_t>(range.end), 2)) {
    if (std::isnan(values[i])) return InvalidArgument("element ", i, " of values is NaN");
    // With an infinite end the quotient may be NaN, which goes to the last bin.
    const double place = (static_cast<double>(std::max(values[i], ends[0])) - low) / width;
    ++counts[static_cast<int64_t>(std::min(size - 1, place))];
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Histogram(KernelSetup& s) {
  // A part takes some microseconds, and far longer than it takes to add its counts.
  constexpr int64_t kLeastValues = 8192, kValuesPerBin = 32, kMaxParts = 32;
  const int64_t size = s.input(0).num_elements(), bins = s.output(0).dim(0);
  const int64_t parts =
      std::clamp<int64_t>(size / std::max(kLeastValues, kValuesPerBin * bins), 1, kMaxParts);
  const int64_t stride = bins + 8;  // No two parts share a cache line.
  s.ReserveScratch(parts * stride * sizeof(int64_t));
  return [=, type = s.output_type(0),
          count = ForType(IndexTypes::With<float, double>(), s.input_type(0),
                          []<typename T>() { return &CountValues<T>; })](KernelContext& c) {
    int64_t* const counts = c.scratch<int64_t>();
    const auto count_parts = [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        const simd::IndexRange all{0, static_cast<size_t>(size)};
        WatchedFill(counts + part * stride, bins);
        RUNNEL_RETURN_IF_ERROR(count(c, all.Part(part, parts), bins, counts + part * stride));
      }
      return absl::OkStatus();
    };
    RUNNEL_RETURN_IF_ERROR(FallibleParallelFor(
        c, parts, 1.5 * static_cast<double>(size) / static_cast<double>(parts), count_parts));
    for (const int64_t i : Watched(bins)) {
      int64_t total = 0;
      for (int64_t part = 0; part < parts; ++part) total += counts[part * stride + i];
      StoreIndex(total, type, c.output(), i);
    }
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterHistogramOp(OpRegistry& registry) {
  registry.Define("HistogramFixedWidth")
      .Doc(
          "Counts the values in nbins equal parts of a range; the outer bins take those beyond it.")
      .Input("values: T")
      .Input("value_range: T")
      .Parameter("nbins: int32")
      .Output("out: dtype")
      .Attr("T: {int32, int64, float, double}")
      .Attr("dtype: {int32, int64} = DT_INT32")
      .Shape(HistogramShape)
      .Kernel(Histogram);
}

}  // namespace runnel::internal
