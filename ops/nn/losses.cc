// Cross-entropies with their gradients, and the L2 penalty.

#include <algorithm>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/nn/register.h"
#include "runnel/ops/nn/softmax.h"

namespace runnel::internal {
namespace {

absl::Status CrossEntropyShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape shape, BroadcastShapes(c.input(0), c.input(1)));
  RUNNEL_ASSIGN_OR_RETURN(shape, WithRank(shape, 2, "the broadcast of features and labels"));
  c.set_output(0, {shape.dim(0)});
  c.set_output(1, std::move(shape));
  return absl::OkStatus();
}

// The strides of an input that broadcasts to a matrix.
struct MatrixStrides {
  explicit MatrixStrides(const TensorShape& shape)
      : row(shape.dim(-2) > 1 ? shape.dim(-1) : 0), column(shape.dim(-1) > 1 ? 1 : 0) {}

  int64_t row;
  int64_t column;
};

struct CrossEntropyLayout {
  int64_t classes;
  MatrixStrides features;
  MatrixStrides labels;
};

template <typename T>
void CrossEntropyRows(const KernelContext& c, const CrossEntropyLayout layout, int64_t begin,
                      int64_t end) {
  const int64_t classes = layout.classes;
  if (classes == 0) return std::fill(c.output<T>(0) + begin, c.output<T>(0) + end, T{0});
  auto* logarithms = static_cast<T*>(ThreadScratch(classes * sizeof(T)));
  for (int64_t r = begin; r < end; ++r) {
    const T* features = c.input<T>(0) + r * layout.features.row;
    const T* labels = c.input<T>(1) + r * layout.labels.row;
    T* gradient = c.output<T>(1) + r * classes;
    if (layout.features.column == 0) {
      WatchedFill(gradient, classes, *features);
      features = gradient;
    }
    LogSoftmaxRows(features, logarithms, 1, classes);
    SoftmaxRows(features, gradient, 1, classes);
    double loss = 0;
    for (const int64_t i : Watched(classes)) {
      const T label = labels[i * layout.labels.column];
      loss -= label * logarithms[i];
      gradient[i] -= label;
    }
    c.output<T>(0)[r] = static_cast<T>(loss);
  }
}

absl::StatusOr<Kernel> CrossEntropy(KernelSetup& s) {
  const auto loop =
      ForType(FloatTypes(), s.input_type(0), []<typename T>() { return &CrossEntropyRows<T>; });
  const CrossEntropyLayout layout{s.output(1).dim(1), MatrixStrides(s.input(0)),
                                  MatrixStrides(s.input(1))};
  return [loop, layout, rows = s.output(1).dim(0)](KernelContext& c) {
    c.ParallelFor(rows, 40 + 2.0 * layout.classes,
                  [&](int64_t begin, int64_t end) { loop(c, layout, begin, end); });
  };
}

absl::Status SparseCrossEntropyShape(ShapeContext& c) {
  const PartialShape& features = c.input(0);
  const PartialShape& labels = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckRank(features, 2, "features"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(labels, 1, "labels"));
  if (!DimsAgree(features.dim(0), labels.dim(0))) {
    return InvalidArgument("labels must have an entry for each row of features, got shapes ",
                           labels, " and ", features);
  }
  if (features.dim(1) == 0) {
    return InvalidArgument("features must have at least one class, got shape ", features);
  }
  const int64_t rows = MergeDims(features.dim(0), labels.dim(0));
  c.set_output(0, {rows});
  c.set_output(1, {rows, features.dim(1)});
  return absl::OkStatus();
}

template <typename T>
void SparseCrossEntropyRows(const KernelContext& c, IntegerView labels, int64_t classes,
                            int64_t begin, int64_t end) {
  for (int64_t r = begin; r < end; ++r) {
    const T* features = c.input<T>(0) + r * classes;
    T* gradient = c.output<T>(1) + r * classes;
    LogSoftmaxRows(features, gradient, 1, classes);
    c.output<T>(0)[r] = 0 - gradient[labels[r]];
    SoftmaxRows(features, gradient, 1, classes);
    gradient[labels[r]] -= 1;
  }
}

absl::StatusOr<Kernel> SparseCrossEntropy(KernelSetup& s) {
  const auto loop = ForType(FloatTypes(), s.input_type(0),
                            []<typename T>() { return &SparseCrossEntropyRows<T>; });
  return [loop, rows = s.input(0).dim(0), classes = s.input(0).dim(1),
          label_type = s.input_type(1)](KernelContext& c) {
    const IntegerView labels(c.input(1), label_type);
    for (const int64_t r : Watched(rows)) {
      if (labels[r] >= 0 && labels[r] < classes) continue;
      return InvalidArgument("labels[", r, "] is ", labels[r], ", which is not in [0, ", classes,
                             ")");
    }
    c.ParallelFor(rows, 40.0 + classes,
                  [&](int64_t begin, int64_t end) { loop(c, labels, classes, begin, end); });
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> L2Loss(KernelSetup& s) {
  return Reduction(ReductionKind::kHalfSumOfSquares, s.input_type(0), {s.input(0).num_elements()},
                   {0})
      .ToKernel(s);
}

}  // namespace

void RegisterLossOps(OpRegistry& registry) {
  registry.Define("SoftmaxCrossEntropyWithLogits")
      .Doc("Gives each row's cross-entropy of logits against probabilities, and its gradient.")
      .Input("features: T")
      .Input("labels: T")
      .Output("loss: T")
      .Output("backprop: T")
      .Attr("T: {floattype}")
      .ComputesInFloat()
      .Shape(CrossEntropyShape)
      .Kernel(CrossEntropy);
  registry.Define("SparseSoftmaxCrossEntropyWithLogits")
      .Doc("Gives each row's cross-entropy of logits against a class number, and its gradient.")
      .Input("features: T")
      .Input("labels: Tlabels")
      .Output("loss: T")
      .Output("backprop: T")
      .Attr("T: {floattype}")
      .Attr("Tlabels: {int32, int64} = DT_INT64")
      .ComputesInFloat()
      .Shape(SparseCrossEntropyShape)
      .Kernel(SparseCrossEntropy);
  registry.Define("L2Loss")
      .Doc("Gives half the sum of the squares of all elements.")
      .Input("t: T")
      .Output("output: T")
      .Attr("T: {floattype}")
      .ComputesInFloat()
      .Shape(ScalarShape)
      .Kernel(L2Loss);
}

}  // namespace runnel::internal
