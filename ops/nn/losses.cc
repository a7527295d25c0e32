// Cross-entropies with their gradients, and the L2 penalty.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/compute/index_lists.h"
#include "runnel/ops/compute/reduction.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/nn/register.h"
#include "runnel/ops/nn/softmax.h"
#include "runnel/simd/reduction/softmax.h"

namespace runnel::internal {
namespace {

// Short rows are taken several at a time, as many as stay in L1 from one step to the next.
constexpr int64_t kBlockElements = 2048;
constexpr int64_t kMaxBlockRows = 256;

int64_t RowsInBlock(int64_t classes) {
  return std::clamp<int64_t>(kBlockElements / classes, 1, kMaxBlockRows);
}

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

// The `rows` rows of a matrix from row `first` on. They are written to `buffer` if it broadcasts.
template <typename T>
const T* DenseRows(const T* matrix, MatrixStrides strides, int64_t first, int64_t rows,
                   int64_t classes, T* buffer) {
  const T* row = matrix + first * strides.row;
  if ((strides.column == 1 || classes == 1) && (strides.row == classes || rows == 1)) return row;
  for (int64_t r = 0; r < rows; ++r, row += strides.row) {
    strides.column == 0 ? WatchedFill(buffer + r * classes, classes, *row)
                        : WatchedCopy(row, classes, buffer + r * classes);
  }
  return buffer;
}

template <typename T>
void CrossEntropyRows(const KernelContext& c, const CrossEntropyLayout layout, int64_t begin,
                      int64_t end) {
  const int64_t classes = layout.classes;
  if (classes == 0) return std::fill(c.output<T>(0) + begin, c.output<T>(0) + end, T{0});
  const auto apply_labels = simd::SoftmaxLoops<T>::Get().apply_labels;
  const auto add = simd::FoldLoopsFor(simd::Fold::kSum, simd::kLaneOf<T>).runs;
  const int64_t block = std::min(RowsInBlock(classes), end - begin);
  const bool labels_are_rows = layout.labels.column == 1 && (block == 1 || layout.labels.row != 0);
  auto* terms =
      static_cast<T*>(ThreadScratch((labels_are_rows ? 1 : 2) * block * classes * sizeof(T)));
  for (int64_t first = begin; first < end; first += block) {
    const int64_t rows = std::min(block, end - first);
    T* gradient = c.output<T>(1) + first * classes;
    const T* features = DenseRows(c.input<T>(0), layout.features, first, rows, classes, gradient);
    const T* labels =
        DenseRows(c.input<T>(1), layout.labels, first, rows, classes, terms + block * classes);
    LogSoftmaxRows(features, terms, rows, classes);
    SoftmaxRows(features, gradient, rows, classes);
    double losses[kMaxBlockRows];
    std::fill_n(losses, rows, 0);
    // There are several pieces only where there is one row.
    for (const auto [at, size] : Pieces(classes)) {
      double sums[kMaxBlockRows];
      apply_labels(labels + at, terms + at, gradient + at, rows * size);
      add(terms + at, sums, rows, size);
      for (int64_t r = 0; r < rows; ++r) losses[r] -= sums[r];
    }
    std::copy_n(losses, rows, c.output<T>(0) + first);
  }
}

absl::StatusOr<Kernel> CrossEntropy(KernelSetup& s) {
  const auto loop =
      ForType(FloatTypes(), s.input_type(0), []<typename T>() { return &CrossEntropyRows<T>; });
  const CrossEntropyLayout layout{s.output(1).dim(1), MatrixStrides(s.input(0)),
                                  MatrixStrides(s.input(1))};
  return [loop, layout, rows = s.output(1).dim(0)](KernelContext& c) {
    c.ParallelFor(rows, 3 * SoftmaxNanoseconds<float>(layout.classes),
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
void SparseCrossEntropyRows(const KernelContext& c, const IndexList& labels, int64_t classes,
                            int64_t begin, int64_t end) {
  const int64_t block = RowsInBlock(classes);
  for (int64_t first = begin; first < end; first += block) {
    const int64_t stop = std::min(end, first + block);
    SoftmaxRows(c.input<T>(0) + first * classes, c.output<T>(1) + first * classes, stop - first,
                classes);
    for (int64_t r = first; r < stop; ++r) {
      T* gradient = c.output<T>(1) + r * classes;
      const int64_t label = labels[r];
      if (gradient[label] >= std::numeric_limits<T>::min()) [[likely]] {
        c.output<T>(0)[r] = 0 - std::log(gradient[label]);
      } else {  // The probability has lost digits, or is NaN.
        const T* features = c.input<T>(0) + r * classes;
        LogSoftmaxRows(features, gradient, 1, classes);
        c.output<T>(0)[r] = 0 - gradient[label];
        SoftmaxRows(features, gradient, 1, classes);
      }
      gradient[label] -= 1;
    }
  }
}

absl::StatusOr<Kernel> SparseCrossEntropy(KernelSetup& s) {
  const auto loop = ForType(FloatTypes(), s.input_type(0),
                            []<typename T>() { return &SparseCrossEntropyRows<T>; });
  return [loop, rows = s.input(0).dim(0), classes = s.input(0).dim(1),
          label_type = s.input_type(1)](KernelContext& c) {
    const IndexList labels{c.input(1), label_type, rows};
    if (const int64_t r = labels.FirstOutside(classes); r < rows) {
      return InvalidArgument("labels[", r, "] is ", labels[r], ", which is not in [0, ", classes,
                             ")");
    }
    c.ParallelFor(rows, 5 + SoftmaxNanoseconds<float>(classes),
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
