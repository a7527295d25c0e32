#include "runnel/ops/nn/softmax.h"

#include <algorithm>
#include <cmath>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"
#include "runnel/simd/reduction/reduce.h"
#include "runnel/simd/reduction/softmax.h"

namespace runnel::internal {
namespace {

// Up to this length, a row takes about a millisecond.
constexpr size_t kLongRow = 1 << 21;

template <typename T, bool kLogarithm>
void SoftmaxLongRow(const T* input, T* output, size_t columns) {
  constexpr size_t kBlock = 2048;
  const auto for_each_block = [&](auto visit) {
    for (size_t at = 0; at < columns; at += kBlock) {
      visit(at, std::min(kBlock, columns - at));
      NoteWork(kBlock);
    }
  };
  const auto& loops = simd::SoftmaxLoops<T>::Get();
  const auto find_max = simd::FoldLoopsFor(simd::Fold::kMax, simd::kLaneOf<T>).runs;
  T max = input[0];
  for_each_block([&](size_t at, size_t size) {
    T part;
    find_max(input + at, &part, 1, size);
    max = std::max(max, part);
  });
  double sum = 0;
  T unused[kBlock];
  for_each_block([&](size_t at, size_t size) {
    sum += loops.weigh(input + at, max, kLogarithm ? unused : output + at, size);
  });
  const auto factor = static_cast<T>(kLogarithm ? -std::log(sum) : 1 / sum);
  for_each_block([&](size_t at, size_t size) {
    if (kLogarithm) return loops.rescale(input + at, max, 1, factor, output + at, size);
    loops.rescale(output + at, 0, factor, 0, output + at, size);
  });
}

absl::Status SoftmaxShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtLeast(c.input(0), 1, "logits"));
  return UnchangedShape(c);
}

template <typename T, void (*kRows)(const T*, T*, size_t, size_t)>
Kernel RowKernel(int64_t rows, int64_t columns) {
  if (rows == 1) {
    return [columns](KernelContext& c) { kRows(c.input<T>(0), c.output<T>(), 1, columns); };
  }
  return [rows, columns](KernelContext& c) {
    c.ParallelFor(rows, SoftmaxNanoseconds<T>(columns), [&](int64_t begin, int64_t end) {
      kRows(c.input<T>(0) + begin * columns, c.output<T>() + begin * columns, end - begin, columns);
    });
  };
}

template <bool kLogarithm>
absl::StatusOr<Kernel> Softmax(KernelSetup& s) {
  const int64_t rows = s.input(0).Count(0, -1);
  const int64_t columns = s.input(0).dim(-1);
  const bool is_float = s.input_type(0) == DT_FLOAT;
  s.AllowInPlace(0);
  s.set_flops(20.0 * rows * columns);
  if constexpr (kLogarithm) {
    return is_float ? RowKernel<float, LogSoftmaxRows>(rows, columns)
                    : RowKernel<double, LogSoftmaxRows>(rows, columns);
  } else {
    return is_float ? RowKernel<float, SoftmaxRows>(rows, columns)
                    : RowKernel<double, SoftmaxRows>(rows, columns);
  }
}

}  // namespace

template <typename T>
void SoftmaxRows(const T* input, T* output, size_t rows, size_t columns) {
  if (columns <= kLongRow)
    return simd::SoftmaxLoops<T>::Get().softmax(input, output, rows, columns);
  for (size_t r = 0; r < rows; ++r)
    SoftmaxLongRow<T, false>(input + r * columns, output + r * columns, columns);
}

template <typename T>
void LogSoftmaxRows(const T* input, T* output, size_t rows, size_t columns) {
  if (columns <= kLongRow)
    return simd::SoftmaxLoops<T>::Get().log_softmax(input, output, rows, columns);
  for (size_t r = 0; r < rows; ++r)
    SoftmaxLongRow<T, true>(input + r * columns, output + r * columns, columns);
}

template void SoftmaxRows(const float*, float*, size_t, size_t);
template void SoftmaxRows(const double*, double*, size_t, size_t);
template void LogSoftmaxRows(const float*, float*, size_t, size_t);
template void LogSoftmaxRows(const double*, double*, size_t, size_t);

void RegisterSoftmaxOps(OpRegistry& registry) {
  registry.Define("Softmax")
      .Doc("Turns logits into probabilities that sum to 1 along the last dimension.")
      .Input("logits: T")
      .Output("softmax: T")
      .Attr("T: {floattype}")
      .ComputesInFloat()
      .Shape(SoftmaxShape)
      .Kernel(Softmax<false>);
  registry.Define("LogSoftmax")
      .Doc("Gives the logarithm of Softmax, without its underflow.")
      .Input("logits: T")
      .Output("logsoftmax: T")
      .Attr("T: {floattype}")
      .ComputesInFloat()
      .Shape(SoftmaxShape)
      .Kernel(Softmax<true>);
}

}  // namespace runnel::internal
