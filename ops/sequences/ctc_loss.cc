// The CTC loss: minus the log probability of given labels, over all their alignments with a
// sequence.

#include <algorithm>
#include <cmath>

#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/sequences/ctc_inputs.h"
#include "runnel/ops/sequences/ctc_lattice.h"
#include "runnel/ops/sequences/register.h"
#include "runnel/simd/reduction/reduce.h"
#include "runnel/simd/reduction/softmax.h"

namespace runnel::internal {
namespace {

enum LossInput : uint8_t { kLogits, kIndices, kValues, kLengths };

absl::Status LossShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape logits, CtcLogitsShape(c, kLengths));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(kValues), 1, "labels_values"));
  if (!c.input(kIndices).IsCompatibleWith({c.input(kValues).dim(0), 2})) {
    return InvalidArgument("labels_indices must have a pair for each of labels_values, got shapes ",
                           c.input(kIndices), " and ", c.input(kValues));
  }
  c.set_output(0, {logits.dim(1)});
  c.set_output(1, logits);
  return absl::OkStatus();
}

// What one sequence is to spell. With no steps, its loss and gradient are 0.
struct Target {
  absl::Span<const int32_t> labels;
  int64_t steps;
};

// The gradient is the softmax, less the share of the alignments that have each class at each step.
template <typename T>
void ComputeLoss(const KernelContext& c, const CtcSizes& sizes, int64_t sequence,
                 const Target& target, bool merge_repeated) {
  const int64_t classes = sizes.classes;
  const auto gradient = [&](int64_t t) { return c.output<T>(1) + sizes.Offset(t, sequence); };
  for (int64_t t = target.steps; t < sizes.time; ++t) WatchedFill(gradient(t), classes);
  c.output<T>(0)[sequence] = 0;
  if (target.steps == 0) return;

  CtcLattice lattice(target.labels, static_cast<int32_t>(classes - 1), target.steps,
                     merge_repeated);
  const auto& softmax = simd::SoftmaxLoops<T>::Get();
  const auto find_max = simd::FoldLoopsFor(simd::Fold::kMax, simd::kLaneOf<T>).runs;
  for (const int64_t t : Watched(target.steps, 30 + static_cast<double>(classes))) {
    const T* const logits = c.input<T>(kLogits) + sizes.Offset(t, sequence);
    T max;
    find_max(logits, &max, 1, classes);
    const T sum = softmax.weigh(logits, max, gradient(t), classes);
    softmax.rescale(gradient(t), 0, 1 / sum, 0, gradient(t), classes);
    const double log_sum = std::log(double{sum});
    double* const emissions = lattice.emissions(t);
    for (const int64_t u : Watched(lattice.states())) {
      emissions[u] = double{logits[lattice.ClassOf(u)]} - max - log_sum;
    }
  }
  const double total = lattice.Forward();
  c.output<T>(0)[sequence] = static_cast<T>(-total);
  for (int64_t t = 0; t < target.steps && std::isnan(total); ++t) {
    WatchedFill(gradient(t), classes, static_cast<T>(total));
  }
  if (!std::isfinite(total)) return;
  lattice.Backward(total, [&](int64_t t, const double* shares) {
    T* const row = gradient(t);
    double of_blanks = shares[0];
    for (const int64_t i : Watched(std::ssize(target.labels))) {
      row[target.labels[i]] -= static_cast<T>(shares[2 * i + 1]);
      of_blanks += shares[2 * i + 2];
    }
    row[classes - 1] -= static_cast<T>(of_blanks);
  });
}

class Loss {
 public:
  explicit Loss(KernelSetup& s)
      : sizes_(s),
        count_(s.input(kValues).dim(0)),
        collapses_(s.attr("preprocess_collapse_repeated").Bool()),
        merge_repeated_(s.attr("ctc_merge_repeated").Bool()),
        ignores_longer_(s.attr("ignore_longer_outputs_than_inputs").Bool()),
        compute_(
            ForType(FloatTypes(), s.input_type(0), []<typename T>() { return &ComputeLoss<T>; })) {
    s.ReserveScratch(sizes_.batch * sizeof(Target) + count_ * sizeof(int32_t));
  }

  absl::Status operator()(KernelContext& c) const {
    RUNNEL_ASSIGN_OR_RETURN(const int64_t steps,
                            sizes_.CheckLengths(c.input<int32_t>(kLengths), 0));
    RUNNEL_RETURN_IF_ERROR(CheckIndices(c.input<int64_t>(kIndices)));
    auto* const targets = c.scratch<Target>();
    auto* const room = reinterpret_cast<int32_t*>(targets + sizes_.batch);
    int64_t end = 0;
    for (const int64_t b : Watched(sizes_.batch, 20)) {
      const int64_t begin = end;
      while (end < count_ && c.input<int64_t>(kIndices)[2 * end] == b) NoteStep(end++);
      RUNNEL_ASSIGN_OR_RETURN(
          targets[b], ReadTarget(b, absl::MakeSpan(c.input<int32_t>(kValues) + begin, end - begin),
                                 c.input<int32_t>(kLengths)[b], room + begin));
    }
    const int64_t step_nanoseconds = 150 + sizes_.classes + 20 * count_ / sizes_.batch;
    c.ParallelFor(sizes_.batch,
                  static_cast<double>(steps + 1) * static_cast<double>(step_nanoseconds),
                  [&](int64_t b, int64_t last) {
                    for (; b < last; ++b) compute_(c, sizes_, b, targets[b], merge_repeated_);
                  });
    return absl::OkStatus();
  }

 private:
  absl::Status CheckIndices(const int64_t* indices) const {
    std::pair<int64_t, int64_t> previous(0, -1);
    for (const int64_t i : Watched(count_)) {
      const std::pair index(indices[2 * i], indices[2 * i + 1]);
      if (index <= previous || index.first >= sizes_.batch || index.second < 0) {
        return InvalidArgument("labels_indices must ascend within a batch of ", sizes_.batch,
                               ", but row ", i, " is [", index.first, ",", index.second, "]");
      }
      previous = index;
    }
    return absl::OkStatus();
  }

  // A label that is the blank or beyond is padding, and ends the labels.
  absl::StatusOr<Target> ReadTarget(int64_t sequence, absl::Span<const int32_t> given,
                                    int64_t steps, int32_t* room) const {
    if (given.empty()) return InvalidArgument("sequence ", sequence, " has no labels");
    const bool is_longer = std::ssize(given) > steps;
    if (is_longer && !ignores_longer_) {
      return InvalidArgument("sequence ", sequence, " has ", given.size(), " labels but only ",
                             steps, " steps; see ignore_longer_outputs_than_inputs");
    }
    size_t count = 0;
    bool has_ended = false;
    for (const int64_t i : Watched(std::ssize(given))) {
      if (given[i] >= sizes_.classes - 1) {
        has_ended = true;
      } else if (given[i] < 0 || has_ended) {
        return InvalidArgument("labels must be from 0 to ", sizes_.classes - 2,
                               ", with greater ones only at the end, but label ", i,
                               " of sequence ", sequence, " is ", given[i],
                               has_ended ? " and follows one" : "");
      } else if (!collapses_ || i == 0 || given[i] != given[i - 1]) {
        room[count++] = given[i];
      }
    }
    return Target{{room, count}, is_longer ? 0 : steps};
  }

  CtcSizes sizes_;
  int64_t count_;  // Of all labels.
  bool collapses_;
  bool merge_repeated_;
  bool ignores_longer_;
  decltype(&ComputeLoss<float>) compute_;
};

}  // namespace

void RegisterCtcLossOp(OpRegistry& registry) {
  registry.Define("CTCLoss")
      .Doc("Gives the CTC loss of each sequence, and its gradient. The last class is the blank.")
      .Input("inputs: T")
      .Input("labels_indices: int64")
      .Input("labels_values: int32")
      .Input("sequence_length: int32")
      .Output("loss: T")
      .Output("gradient: T")
      .Attr("preprocess_collapse_repeated: bool = false")
      .Attr("ctc_merge_repeated: bool = true")
      .Attr("ignore_longer_outputs_than_inputs: bool = false")
      .Attr("T: {float, double} = DT_FLOAT")
      .Shape(LossShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return Kernel(Loss(s)); });
}

}  // namespace runnel::internal
