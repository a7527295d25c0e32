// The k largest elements of each row. Elements are turned into integer keys that sort as they do,
// so that one selection serves every type.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/register.h"

namespace runnel::internal {
namespace {

absl::Status TopKShape(ShapeContext& c) {
  std::optional<int64_t> k;
  if (c.num_inputs() == 1) {
    k = c.attr("k").Int();
  } else {
    RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "k"));
    if (const Tensor* value = c.input_value(1)) k = IntegerView(value->data(), value->dtype())[0];
  }
  PartialShape shape = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(shape, 1, "input"));
  const int64_t columns = shape.dim(-1);
  if (k && *k < 0) return InvalidArgument("k must not be negative, got ", *k);
  if (k && columns != kUnknownDim && *k > columns) {
    return InvalidArgument("k is ", *k, ", but the last dimension of ", shape, " is smaller");
  }
  if (columns - 1 > LargestIndex(c.output_type(1))) {
    return InvalidArgument("the positions in the last dimension of ", shape, " do not fit in ",
                           c.output_type(1));
  }
  shape.set_dim(shape.rank() - 1, k.value_or(kUnknownDim));
  c.set_output(0, shape);
  c.set_output(1, shape);
  return absl::OkStatus();
}

// NaN ranks above every number, and the two zeros rank alike.
template <typename T>
uint64_t KeyOf(T x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<uint64_t>(x + 0.0);
    const uint64_t negative = std::bit_cast<int64_t>(bits) >> 63;
    return std::isnan(x) ? ~uint64_t{0} : bits ^ (negative | kSign);
  } else {
    return static_cast<uint64_t>(x) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

struct Candidate {
  // The better one comes first, and of equals the earlier one.
  bool operator<(const Candidate& other) const {
    return key != other.key ? key > other.key : position < other.position;
  }

  uint64_t key;
  int64_t position;
};

// Appends the elements [begin, end) of a row that rank above the one at `bar`, or all of them if
// `bar` is negative. Returns the new end of the candidates.
template <typename T>
Candidate* Gather(const void* row, int64_t begin, int64_t end, int64_t bar, Candidate* candidates) {
  const T* x = static_cast<const T*>(row);
  const T threshold = x[std::max<int64_t>(bar, 0)];
  for (int64_t i = begin; i < end; ++i) {
    if (!(x[i] <= threshold) || bar < 0) *candidates++ = {KeyOf(x[i]), i};
  }
  return candidates;
}

struct TopKKernel {
  // Elements are gathered a batch at a time, and the k best so far set the bar for the next batch.
  // Few pass it unless the row rises, and even then the work is linear.
  const Candidate* Select(const std::byte* row) const {
    constexpr int64_t kLongRow = 1 << 14;
    const int64_t batch = std::min(columns, std::clamp<int64_t>(k, 64, kLongRow));
    auto* const best = static_cast<Candidate*>(
        ThreadScratch(std::min(columns, 2 * k + batch) * sizeof(Candidate)));
    Candidate* end = best;
    int64_t bar = -1;
    for (int64_t i = 0; i < columns; i += batch) {
      end = gather(row, i, std::min(columns, i + batch), bar, end);
      if (i >= kLongRow) NoteWork(2.0 * batch);
      if (end - best < 2 * k) continue;
      WithWatchedOrder(end - best, std::less<>(),
                       [&](auto less) { std::nth_element(best, best + k - 1, end, less); });
      end = best + k;
      bar = best[k - 1].position;
    }
    WithWatchedOrder(end - best, std::less<>(), [&](auto less) { std::sort(best, end, less); });
    return best;
  }

  void operator()(KernelContext& c) const {
    c.ParallelFor(rows, 200 + columns + 40.0 * k, [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        const std::byte* row = c.input<std::byte>(0) + r * columns * element_bytes;
        const Candidate* best = Select(row);
        for (const int64_t i : Watched(k)) {
          std::memcpy(c.output<std::byte>(0) + (r * k + i) * element_bytes,
                      row + best[i].position * element_bytes, element_bytes);
          StoreIndex(best[i].position, index_type, c.output(1), r * k + i);
        }
      }
    });
  }

  decltype(&Gather<float>) gather;
  int64_t rows;
  int64_t columns;
  int64_t k;
  int element_bytes;
  DataType index_type;
};

absl::StatusOr<Kernel> TopK(KernelSetup& s) {
  return TopKKernel{
      .gather = ForType(RealTypes(), s.input_type(0), []<typename T>() { return &Gather<T>; }),
      .rows = s.input(0).Count(0, -1),
      .columns = s.input(0).dim(-1),
      .k = s.output(0).dim(-1),
      .element_bytes = DataTypeSize(s.input_type(0)),
      .index_type = s.output_type(1)};
}

}  // namespace

void RegisterTopKOps(OpRegistry& registry) {
  registry.Define("TopKV2")
      .Doc("Gives the k largest elements along the last dimension, in order, and their positions.")
      .Input("input: T")
      .Parameter("k: Tk")
      .Output("values: T")
      .Output("indices: index_type")
      .Attr("sorted: bool = true")
      .Attr("T: {realnumbertype}")
      .Attr("Tk: {int16, int32, int64} = DT_INT32")
      .Attr("index_type: {int16, int32, int64} = DT_INT32")
      .ComputesInFloat()
      .Shape(TopKShape)
      .Kernel(TopK);
  registry.Define("TopK")
      .Doc("Is TopKV2 with k as an attr.")
      .Input("input: T")
      .Output("values: T")
      .Output("indices: int32")
      .Attr("k: int >= 0")
      .Attr("sorted: bool = true")
      .Attr("T: {realnumbertype}")
      .ComputesInFloat()
      .Shape(TopKShape)
      .Kernel(TopK);
}

}  // namespace runnel::internal
