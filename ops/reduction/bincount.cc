// Histograms of small integers.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/register.h"

namespace runnel::internal {
namespace {

// The number of bins, after checking the inputs that both ops have.
absl::StatusOr<int64_t> CountBins(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "size"));
  const int64_t values = c.input(0).num_elements();
  const int64_t weights = c.input(2).num_elements();
  if (weights > 0 && !DimsAgree(values, weights)) {
    return InvalidArgument("weights must be empty or have an element for each value, got shapes ",
                           c.input(2), " and ", c.input(0));
  }
  const std::optional<int64_t> size = c.input_int(1);
  if (size && *size < 0) return InvalidArgument("size must not be negative, got ", *size);
  return size.value_or(kUnknownDim);
}

absl::Status BincountShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t bins, CountBins(c));
  c.set_output(0, {bins});
  return absl::OkStatus();
}

absl::Status DenseBincountShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t bins, CountBins(c));
  const PartialShape& input = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(input, 2, "input"));
  if (input.rank() == 2) {
    c.set_output(0, {input.dim(0), bins});
  } else if (!input.unknown_rank()) {
    c.set_output(0, {bins});
  }
  return absl::OkStatus();
}

// A histogram for each row of values.
struct Histograms {
  int64_t rows;
  int64_t columns;
  int64_t bins;
  DataType value_type;
  bool weighted;
  bool binary;
};

template <typename T>
void CountRows(const KernelContext& c, const Histograms h, int64_t begin, int64_t end) {
  const IntegerView values(c.input(0), h.value_type);
  const T* weights = c.input<T>(2);
  for (int64_t r = begin; r < end; ++r) {
    WideSum<T>* totals = c.scratch<WideSum<T>>() + r * h.bins;
    WatchedFill(totals, h.bins);
    for (const int64_t i : Watched(r * h.columns, (r + 1) * h.columns, kStepNanoseconds)) {
      if (values[i] < h.bins) totals[values[i]] += h.weighted ? weights[i] : T{1};
    }
    T* counts = c.output<T>() + r * h.bins;
    for (const int64_t i : Watched(h.bins)) {
      counts[i] = h.binary ? static_cast<T>(totals[i] != 0) : static_cast<T>(totals[i]);
    }
  }
}

absl::StatusOr<Kernel> Bincount(KernelSetup& s) {
  const int64_t rows = s.output(0).Count(0, -1);
  const bool binary = s.attr("binary_output").Bool();
  const Histograms h{.rows = rows,
                     .columns = s.input(0).num_elements() / rows,
                     .bins = s.output(0).dim(-1),
                     .value_type = s.input_type(0),
                     .weighted = !binary && s.input(2).num_elements() > 0,
                     .binary = binary};
  const auto count = ForType(IndexTypes::With<float, double>(), s.output_type(0),
                             []<typename T>() { return &CountRows<T>; });
  static_assert(sizeof(WideSum<float>) == sizeof(WideSum<int32_t>));
  s.ReserveScratch(rows * h.bins * sizeof(WideSum<float>));
  return [h, count](KernelContext& c) {
    const IntegerView values(c.input(0), h.value_type);
    for (const int64_t i : Watched(h.rows * h.columns)) {
      if (values[i] >= 0) continue;
      return InvalidArgument("the values must not be negative, got ", values[i], " at position ",
                             i);
    }
    c.ParallelFor(h.rows, static_cast<double>(h.columns + h.bins),
                  [&](int64_t begin, int64_t end) { count(c, h, begin, end); });
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterBincountOps(OpRegistry& registry) {
  registry.Define("Bincount")
      .Doc("Counts how often each integer below size occurs, or adds its weights if any are given.")
      .Input("arr: int32")
      .Parameter("size: int32")
      .Input("weights: T")
      .Output("bins: T")
      .Attr("T: {int32, int64, float, double}")
      .Shape(BincountShape)
      .Kernel(Bincount);
  registry.Define("DenseBincount")
      .Doc("Is Bincount for a vector or for each row of a matrix, optionally capped at 1.")
      .Input("input: Tidx")
      .Parameter("size: Tidx")
      .Input("weights: T")
      .Output("output: T")
      .Attr("Tidx: {int32, int64}")
      .Attr("T: {int32, int64, float, double}")
      .Attr("binary_output: bool = false")
      .Shape(DenseBincountShape)
      .Kernel(Bincount);
}

}  // namespace runnel::internal
