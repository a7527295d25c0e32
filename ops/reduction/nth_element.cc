// The element of each row that has a given place in the row's order.

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/hash/hash.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/rank_key.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/register.h"

namespace runnel::internal {
namespace {

absl::Status NthElementShape(ShapeContext& c) {
  const PartialShape& input = c.input(0);
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(input, 1, "input"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "n"));
  const int64_t n = c.input_int(1).value_or(0);
  if (n < 0) return InvalidArgument("n must not be negative, got ", n);
  if (input.dim(-1) != kUnknownDim && n >= input.dim(-1)) {
    return InvalidArgument("n must be below the last dimension of ", input, ", got ", n);
  }
  c.set_output(0, input.Subshape(0, -1));
  return absl::OkStatus();
}

template <typename T>
void WriteKeys(const void* elements, int64_t count, uint64_t* keys) {
  for (int64_t i = 0; i < count; ++i) keys[i] = RankKey(static_cast<const T*>(elements)[i]);
}

// The key that has place `n` in ascending order. `room` has space for twice `count` keys.
//
// This is quickselect, with no branch on a key. Its pivots depend on `random`, which differs from
// process to process so that no input is slow in all of them. The result does not.
uint64_t SelectKey(const uint64_t* keys, int64_t count, int64_t n, uint64_t* room,
                   uint64_t random) {
  uint64_t *to = room, *other = room + count;
  while (count > 1) {
    const auto sample = [&] {
      random = random * 0x5851f42d4c957f2d + 1;
      return keys[static_cast<int64_t>(__uint128_t{random} * count >> 64)];
    };
    const uint64_t a = sample(), b = sample(), c = sample();
    const uint64_t pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    int64_t below = 0, last = count - 1;  // The keys after `last` are above the pivot.
    for (const int64_t i : Watched(count, 1)) {
      const uint64_t key = keys[i];
      to[below] = to[last] = key;
      below += key < pivot;
      last -= key > pivot;
    }
    if (n >= below && n <= last) return pivot;
    const int64_t first = n < below ? 0 : last + 1;
    count = n < below ? below : count - first;
    keys = to + first;
    n -= first;
    std::swap(to, other);
  }
  return keys[0];
}

struct NthElementKernel {
  void SelectRows(const KernelContext& c, int64_t begin, int64_t end) const {
    auto* const keys = static_cast<uint64_t*>(ThreadScratch(3 * columns * sizeof(uint64_t)));
    for (int64_t r = begin; r < end; ++r) {
      const char* const row = c.input<char>(0) + r * columns * bytes;
      for (const auto [at, size] : Pieces(columns)) write_keys(row + at * bytes, size, keys + at);
      const uint64_t key = SelectKey(keys, columns, place, keys + columns, absl::HashOf(r));
      int64_t position = 0;
      while (keys[position] != key) NoteStep(position++);
      std::memcpy(c.output<char>() + r * bytes, row + position * bytes, bytes);
    }
  }

  void operator()(KernelContext& c) const {
    c.ParallelFor(rows, 30 + 3 * static_cast<double>(columns),
                  [&](int64_t begin, int64_t end) { SelectRows(c, begin, end); });
  }

  decltype(&WriteKeys<float>) write_keys;
  int64_t rows;
  int64_t columns;
  int64_t place;  // From the largest element, which has the lowest key.
  int64_t bytes;
};

absl::StatusOr<Kernel> NthElement(KernelSetup& s) {
  const int64_t columns = s.input(0).dim(-1), n = s.ints(1)[0];
  return NthElementKernel{.write_keys = ForType(RealTypes(), s.input_type(0),
                                                []<typename T>() { return &WriteKeys<T>; }),
                          .rows = s.output(0).num_elements(),
                          .columns = columns,
                          .place = s.attr("reverse").Bool() ? n : columns - 1 - n,
                          .bytes = DataTypeSize(s.input_type(0))};
}

}  // namespace

void RegisterNthElementOp(OpRegistry& registry) {
  registry.Define("NthElement")
      .Doc("Gives the element of each row that n others would precede if the row were sorted.")
      .Input("input: T")
      .Parameter("n: int32")
      .Output("values: T")
      .Attr("reverse: bool = false")
      .Attr("T: {realnumbertype}")
      .ComputesInFloat()
      .Shape(NthElementShape)
      .Kernel(NthElement);
}

}  // namespace runnel::internal
