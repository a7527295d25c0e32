// The nearest rows that never rise, by pooling adjacent violators.

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/lane_of.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/reduction/register.h"
#include "runnel/simd/elementwise/cast.h"

namespace runnel::internal {
namespace {

absl::Status IsotonicShape(ShapeContext& c) {
  const PartialShape& input = c.input(0);
  if (input.rank() > 0 && input.dim(-1) > LargestIndex(DT_INT32)) {
    return InvalidArgument("the positions in the last dimension of ", input,
                           " do not fit in int32");
  }
  c.set_output(1, input);
  return UnchangedShape(c);
}

// `input` may be `output`.
template <typename T>
void FitRow(const void* input, int64_t columns, void* output, int32_t* segments) {
  struct Pool {
    T sum;
    T mean;
    int32_t size;
  };
  auto* const pools = static_cast<Pool*>(ThreadScratch(columns * sizeof(Pool)));
  int32_t count = 0;
  for (const int64_t i : Watched(columns)) {
    const T x = static_cast<const T*>(input)[i];
    Pool pool{x, x, 1};
    for (; count > 0 && pool.mean > pools[count - 1].mean; NoteStep(--count)) {
      pool.sum += pools[count - 1].sum;
      pool.size += pools[count - 1].size;
      pool.mean = pool.sum / static_cast<T>(pool.size);
    }
    pools[count++] = pool;
  }
  int32_t segment = 0, left = pools[0].size;
  for (const int64_t i : Watched(columns)) {
    if (left-- == 0) left = pools[++segment].size - 1;
    static_cast<T*>(output)[i] = pools[segment].mean;
    segments[i] = segment;
  }
}

absl::StatusOr<Kernel> Isotonic(KernelSetup& s) {
  const DataType from = s.input_type(0), to = s.output_type(0);
  const int64_t columns = s.input(0).rank() == 0 ? 1 : s.input(0).dim(-1);
  return [=, rows = s.input(0).num_elements() / columns,
          cast = from == to ? nullptr : simd::FindCast(RealLaneOf(from), RealLaneOf(to)),
          fit = to == DT_FLOAT ? &FitRow<float> : &FitRow<double>](KernelContext& c) {
    c.ParallelFor(rows, 10 * static_cast<double>(columns), [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * columns; first < end * columns; first += columns) {
        const char* const input = c.input<char>(0) + first * DataTypeSize(from);
        char* const output = c.output<char>(0) + first * DataTypeSize(to);
        for (const auto [at, size] : Pieces(cast ? columns : 0)) {
          const void* const piece = input + at * DataTypeSize(from);
          cast(&piece, output + at * DataTypeSize(to), size);
        }
        fit(cast ? output : input, columns, output, c.output<int32_t>(1) + first);
      }
    });
  };
}

}  // namespace

void RegisterIsotonicOp(OpRegistry& registry) {
  registry.Define("IsotonicRegression")
      .Doc("Fits each row with one that never rises, and numbers the runs that were averaged.")
      .Input("input: T")
      .Output("output: output_dtype")
      .Output("segments: int32")
      .Attr("T: {realnumbertype}")
      .Attr("output_dtype: {floattype} = DT_FLOAT")
      .ComputesInFloat()
      .Shape(IsotonicShape)
      .Kernel(Isotonic);
}

}  // namespace runnel::internal
