#include "runnel/ops/sequences/ctc_inputs.h"

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

absl::StatusOr<PartialShape> CtcLogitsShape(const ShapeContext& c, int lengths) {
  RUNNEL_ASSIGN_OR_RETURN(PartialShape logits, WithRank(c.input(0), 3, "inputs"));
  if (logits.dim(0) == 0 || logits.dim(2) == 0 || logits.dim(2) > INT32_MAX) {
    return InvalidArgument("inputs must have a time step, and from 1 to ", INT32_MAX,
                           " classes, got shape ", logits);
  }
  if (!c.input(lengths).IsCompatibleWith({logits.dim(1)})) {
    return InvalidArgument("sequence_length must have an element for each sequence of ", logits,
                           ", got shape ", c.input(lengths));
  }
  logits.set_dim(1, MergeDims(logits.dim(1), c.input(lengths).dim(0)));
  return logits;
}

absl::StatusOr<int64_t> CtcSizes::CheckLengths(const int32_t* lengths, int64_t least) const {
  int64_t longest = 0;
  for (const int64_t i : Watched(batch)) {
    if (lengths[i] < least || lengths[i] > time) {
      return InvalidArgument("sequence_length[", i, "] must be from 0 to ", time, ", got ",
                             lengths[i]);
    }
    longest = std::max<int64_t>(longest, lengths[i]);
  }
  return longest;
}

}  // namespace runnel::internal
