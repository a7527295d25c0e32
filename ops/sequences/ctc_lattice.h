// The forward-backward algorithm of CTC, for one sequence. Its *states* are the labels, with a
// blank before, between and after them. All probabilities are logarithms, in double.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace runnel::internal {

class CtcLattice {
 public:
  // There is at least one step. With `merge_repeated`, a label may last for several steps, and two
  // equal ones need a blank between them. It uses ThreadScratch for as long as it lives.
  CtcLattice(absl::Span<const int32_t> labels, int32_t blank, int64_t steps, bool merge_repeated);

  int64_t states() const { return states_; }
  int32_t ClassOf(int64_t state) const { return state % 2 == 0 ? blank_ : labels_[state / 2]; }
  // The caller fills in the probability of each state's class at each step.
  double* emissions(int64_t step) const { return emissions_ + step * states_; }

  // The probability of the labels.
  double Forward();
  // Given that probability, which is not 0, calls `visit` for each step with the share of the
  // alignments that pass through each state. The shares are not logarithms.
  void Backward(double total, absl::FunctionRef<void(int64_t step, const double* shares)> visit);

 private:
  // Rows have two impossible states on either side.
  double* Row(int64_t index) const { return rows_ + index * (states_ + 2) + 2; }
  void Advance(const double* from, int64_t back, double* to) const;

  absl::Span<const int32_t> labels_;
  int32_t blank_;
  int64_t steps_;
  int64_t states_;
  double* emissions_;
  double* rows_;  // One for each step, and then five that the members below use.
  double* stay_;  // 0 if a state can last, and else -infinity.
  double* skip_;  // The same for reaching it from two states before.
};

}  // namespace runnel::internal
