// Whether a classifier ranks the right answer among its first k.

#include <cmath>
#include <limits>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/register.h"

namespace runnel::internal {
namespace {

absl::Status InTopKShape(ShapeContext& c) {
  const PartialShape& predictions = c.input(0);
  const PartialShape& targets = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckRank(predictions, 2, "predictions"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(targets, 1, "targets"));
  if (c.num_inputs() > 2) RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "k"));
  if (!DimsAgree(predictions.dim(0), targets.dim(0))) {
    return InvalidArgument("targets must have an entry for each row of predictions, got shapes ",
                           targets, " and ", predictions);
  }
  c.set_output(0, {MergeDims(predictions.dim(0), targets.dim(0))});
  return absl::OkStatus();
}

// Ties count in the target's favour. A row with a score that is not finite ranks nothing.
bool IsInTopK(const float* scores, int64_t classes, int64_t target, int64_t k) {
  if (target < 0 || target >= classes) return false;
  const float own = scores[target];
  int64_t better = 0;
  const auto count_better = [&](int64_t first, int64_t count) {
    int32_t above = 0, finite = 0;
    for (int64_t i = 0; i < count; ++i) {
      above += scores[first + i] > own;
      finite += std::abs(scores[first + i]) <= std::numeric_limits<float>::max();
    }
    better += above;
    return finite == count;
  };
  constexpr int64_t kBlock = 32;  // A loop of a fixed length is vectorised.
  int64_t at = 0;
  for (; at + kBlock <= classes; at += kBlock) {
    NoteStep(at / kBlock);
    if (!count_better(at, kBlock) || better >= k) return false;
  }
  if (!count_better(at, classes - at)) return false;
  return better < k;
}

absl::StatusOr<Kernel> InTopK(KernelSetup& s) {
  return [rows = s.input(0).dim(0), classes = s.input(0).dim(1), type = s.input_type(1),
          k = s.num_inputs() > 2 ? s.ints(2)[0] : s.attr("k").Int()](KernelContext& c) {
    const IntegerView targets(c.input(1), type);
    c.ParallelFor(rows, 5 + 0.2 * classes, [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        c.output<bool>()[r] = IsInTopK(c.input<float>(0) + r * classes, classes, targets[r], k);
      }
    });
  };
}

}  // namespace

void RegisterInTopKOps(OpRegistry& registry) {
  registry.Define("InTopKV2")
      .Doc("Tells for each row whether fewer than k classes score higher than its target.")
      .Input("predictions: float")
      .Input("targets: T")
      .Parameter("k: T")
      .Output("precision: bool")
      .Attr("T: {int32, int64} = DT_INT32")
      .Shape(InTopKShape)
      .Kernel(InTopK);
  registry.Define("InTopK")
      .Doc("Is InTopKV2 with k as an attr.")
      .Input("predictions: float")
      .Input("targets: T")
      .Output("precision: bool")
      .Attr("k: int")
      .Attr("T: {int32, int64} = DT_INT32")
      .Shape(InTopKShape)
      .Kernel(InTopK);
}

}  // namespace runnel::internal
