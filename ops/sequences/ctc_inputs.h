// What all CTC ops take: logits of shape [time, batch, classes] as input 0, and the length of each
// sequence of the batch.
#pragma once

#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// Gives the shape of the logits, with what input `lengths` adds to it.
absl::StatusOr<PartialShape> CtcLogitsShape(const ShapeContext& c, int lengths);

struct CtcSizes {
  explicit CtcSizes(const KernelSetup& s)
      : time(s.input(0).dim(0)), batch(s.input(0).dim(1)), classes(s.input(0).dim(2)) {}

  // The longest of the lengths, or an error if one is not from `least` to the time.
  absl::StatusOr<int64_t> CheckLengths(const int32_t* lengths, int64_t least) const;
  // Where the logits of one sequence's step start.
  int64_t Offset(int64_t step, int64_t sequence) const {
    return (step * batch + sequence) * classes;
  }

  int64_t time;
  int64_t batch;
  int64_t classes;
};

}  // namespace runnel::internal
