// Histograms of small integers.

#include <algorithm>
#include <atomic>
#include <bit>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/fold.h"
#include "runnel/ops/compute/index_lists.h"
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

// A histogram for each row of values. A long row is counted in parts, whose histograms are then
// added. The parts follow from the shape alone, so the bits do not depend on the threads.
struct Histograms {
  int64_t rows;
  int64_t columns;
  int64_t bins;
  int64_t parts;
  bool weighted;
  bool binary;
};

// Counts of integers wrap around in 64 bits, and all others are doubles.
template <typename T>
using Tally = simd::FoldTotal<Fold::kWideSum, T>;

// Returns whether no value is negative.
template <typename Value, typename Total, typename Weigh>
bool AddValues(const Value* values, simd::IndexRange range, uint64_t bins, Total* totals,
               Weigh weigh) {
  bool is_valid = true;
  for (const auto [at, size] : Pieces(range.begin, range.end, kStepNanoseconds)) {
#pragma GCC unroll 4
    for (int64_t i = at; i < at + size; ++i) {
      const int64_t value = values[i];
      if (static_cast<uint64_t>(value) < bins) [[likely]] {
        totals[value] += weigh(i);
      } else {
        is_valid &= value >= 0;
      }
    }
  }
  return is_valid;
}

// Without weights, T is int64_t.
template <typename Value, typename T>
bool CountPart(const KernelContext& c, const Histograms& h, int64_t unit) {
  const auto first = static_cast<size_t>(unit / h.parts * h.columns);
  const simd::IndexRange range =
      simd::IndexRange{first, first + h.columns}.Part(unit % h.parts, h.parts);
  Tally<T>* totals = c.scratch<Tally<T>>() + unit * h.bins;
  WatchedFill(totals, h.bins);
  if constexpr (std::is_same_v<T, int64_t>) {
    if (!h.weighted)
      return AddValues(c.input<Value>(0), range, h.bins, totals, [](int64_t) { return 1; });
  }
  return AddValues(c.input<Value>(0), range, h.bins, totals,
                   [weights = c.input<T>(2)](int64_t i) { return weights[i]; });
}

template <typename Total, typename T>
void MergeParts(const KernelContext& c, const Histograms& h, int64_t row) {
  const Total* totals = c.scratch<Total>() + row * h.parts * h.bins;
  T* counts = c.output<T>() + row * h.bins;
  for (const int64_t i : Watched(h.bins, kStepNanoseconds * static_cast<double>(h.parts))) {
    Total total = totals[i];
    for (int64_t part = 1; part < h.parts; ++part) total += totals[part * h.bins + i];
    counts[i] = h.binary ? static_cast<T>(total != 0) : static_cast<T>(total);
  }
}

absl::StatusOr<Kernel> Bincount(KernelSetup& s) {
  // A part takes some microseconds, and far longer than it takes to add its histogram.
  constexpr int64_t kLeastValues = 16384;
  constexpr int64_t kValuesPerBin = 32;
  constexpr int64_t kMaxParts = 32;
  const int64_t rows = s.output(0).Count(0, -1);
  const int64_t columns = s.input(0).num_elements() / rows;
  const int64_t bins = s.output(0).dim(-1);
  const bool binary = s.attr("binary_output").Bool();
  const auto parts =
      static_cast<uint64_t>(std::min(columns / kLeastValues, columns / kValuesPerBin / bins));
  const Histograms h{.rows = rows,
                     .columns = columns,
                     .bins = bins,
                     .parts = std::clamp<int64_t>(std::bit_floor(parts), 1, kMaxParts),
                     .weighted = !binary && s.input(2).num_elements() > 0,
                     .binary = binary};
  using CountTypes = IndexTypes::With<float, double>;
  const DataType value_type = s.input_type(0);
  const auto count =
      ForType(CountTypes(), h.weighted ? s.output_type(0) : DT_INT64, [&]<typename T>() {
        return value_type == DT_INT32 ? &CountPart<int32_t, T> : &CountPart<int64_t, T>;
      });
  const auto merge = ForType(CountTypes(), s.output_type(0), [&]<typename T>() {
    return h.weighted ? &MergeParts<Tally<T>, T> : &MergeParts<uint64_t, T>;
  });
  static_assert(sizeof(Tally<float>) == sizeof(Tally<int32_t>));
  s.ReserveScratch(rows * h.parts * bins * sizeof(Tally<float>));
  return [h, count, merge, value_type](KernelContext& c) {
    std::atomic<bool> is_valid = true;
    c.ParallelFor(h.rows * h.parts, 0.4 * (static_cast<double>(h.columns) / h.parts + h.bins),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t unit = begin; unit < end; ++unit) {
                      if (!count(c, h, unit)) is_valid = false;
                    }
                  });
    const IndexList values{c.input(0), value_type, h.rows * h.columns};
    for (const int64_t i : Watched(is_valid ? 0 : values.count)) {
      if (values[i] >= 0) continue;
      return InvalidArgument("the values must not be negative, got ", values[i], " at position ",
                             i);
    }
    c.ParallelFor(h.rows, 0.5 * static_cast<double>(h.parts * h.bins),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; ++row) merge(c, h, row);
                  });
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
