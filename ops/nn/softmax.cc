#include "runnel/ops/nn/softmax.h"

#include <algorithm>
#include <cmath>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"

namespace runnel::internal {
namespace {

double Largest(const double* row, size_t columns) {
  double max = row[0];
  for (const int64_t i : Watched(columns)) max = std::max(max, row[i]);
  return max;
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
  constexpr double kNanosecondsEach = std::is_same_v<T, float> ? 0.4 : 6;
  return [rows, columns](KernelContext& c) {
    c.ParallelFor(rows, 5 + kNanosecondsEach * columns, [&](int64_t begin, int64_t end) {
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

void SoftmaxRows(const double* input, double* output, size_t rows, size_t columns) {
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const double max = Largest(input, columns);
    double sum = 0;
    for (const int64_t i : Watched(columns, 8)) {
      output[i] = std::exp(input[i] - max);
      sum += output[i];
    }
    for (const int64_t i : Watched(columns, 8)) output[i] /= sum;
  }
}

void LogSoftmaxRows(const double* input, double* output, size_t rows, size_t columns) {
  for (size_t r = 0; r < rows; ++r, input += columns, output += columns) {
    const double max = Largest(input, columns);
    double sum = 0;
    for (const int64_t i : Watched(columns, 8)) sum += std::exp(input[i] - max);
    const double log_sum = std::log(sum);
    for (const int64_t i : Watched(columns, 8)) output[i] = input[i] - max - log_sum;
  }
}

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
