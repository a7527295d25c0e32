#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "runnel/ops/kernel/counted_memory.h"

namespace runnel::internal {

struct BoxCandidate {
  float score;
  int32_t index;
  uint32_t compared = 0;  // How many of the chosen boxes have lowered the score already.
};

// Gives the boxes whose scores are above a threshold, by falling score. Of equal scores, the
// earlier box goes first.
//
// Few of them are usually wanted, so they are admitted in tiers, each about four times as large as
// the last. A sample of the scores gives the bounds of the tiers.
class CandidateQueue {
 public:
  // `scores` must outlive it. `expected` is a guess of how many will be taken.
  CandidateQueue(absl::Span<const float> scores, float threshold, size_t expected);

  // Tells, by its index, whether a candidate is still of use. Once false, it must stay so.
  using Wanted = absl::FunctionRef<bool(int32_t)>;

  // `wanted` keeps candidates from being admitted, but some that it rejects may be in already.
  std::optional<BoxCandidate> Pop(Wanted wanted);
  std::optional<BoxCandidate> Pop() {
    return Pop([](int32_t) { return true; });
  }
  // Puts a candidate back, with a lower score that is still above the threshold.
  void Push(const BoxCandidate& candidate);

 private:
  void AdmitTier(Wanted wanted);

  absl::Span<const float> scores_;
  float threshold_;
  std::vector<float> sample_;
  size_t rank_;                 // In the sample, of the next tier's bound.
  std::optional<float> bound_;  // All scores above it have been admitted.
  CountedVector<BoxCandidate> heap_;
};

}  // namespace runnel::internal
