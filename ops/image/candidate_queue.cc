#include "runnel/ops/image/candidate_queue.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "runnel/base/watched_algorithms.h"
#include "runnel/simd/reduction/ranking.h"

namespace runnel::internal {
namespace {

// One score in so many is sampled, up to a number that takes a few microseconds to rank.
constexpr size_t kFewestForEachSample = 64;
constexpr size_t kMaxSamples = 512;

// It has no branch, which would be mispredicted half the time.
constexpr auto kGoesLater = [](const BoxCandidate& a, const BoxCandidate& b) -> bool {
  return (a.score < b.score) | ((a.score == b.score) & (a.index > b.index));
};

}  // namespace

CandidateQueue::CandidateQueue(absl::Span<const float> scores, float threshold, size_t expected)
    : scores_(scores), threshold_(threshold) {
  const size_t step = std::max(kFewestForEachSample, scores.size() / kMaxSamples);
  sample_.reserve(scores.size() / step + 1);
  for (size_t i = 0, count = 0; i < scores.size(); i += step, ++count) {
    // Scores may have a period, such as a number of classes, which even steps could fall in with.
    const float score = scores[std::min(i + count * count % step, scores.size() - 1)];
    if (score > threshold) sample_.push_back(score);
  }
  rank_ = 2 + expected / step;
}

std::optional<BoxCandidate> CandidateQueue::Pop(Wanted wanted) {
  // A candidate that was put back may have fallen below some that are yet to be admitted.
  while (!bound_ || (*bound_ > threshold_ && (heap_.empty() || heap_[0].score <= *bound_))) {
    AdmitTier(wanted);
  }
  if (heap_.empty()) return std::nullopt;
  std::pop_heap(heap_.begin(), heap_.end(), kGoesLater);
  const BoxCandidate best = heap_.back();
  heap_.pop_back();
  return best;
}

void CandidateQueue::Push(const BoxCandidate& candidate) {
  heap_.push_back(candidate);
  std::push_heap(heap_.begin(), heap_.end(), kGoesLater);
}

void CandidateQueue::AdmitTier(Wanted wanted) {
  const float highest = bound_.value_or(std::numeric_limits<float>::infinity());
  float bound = threshold_;
  if (rank_ < sample_.size()) {
    std::nth_element(sample_.begin(), sample_.begin() + rank_, sample_.end(), std::greater<>());
    bound = sample_[rank_];
    rank_ *= 4;
  }
  bound_ = bound;
  const float* const scores = scores_.data();
  const simd::BarLoop list_above = simd::BarLoopFor(simd::Lane::kFloat);
  constexpr size_t kPiece = 2048;
  int32_t above[kPiece];
  for (size_t at = 0; at < scores_.size(); at += kPiece) {
    const size_t count = list_above(scores + at, std::min(kPiece, scores_.size() - at), &bound,
                                    /*or_equal=*/false, above);
    for (size_t k = 0; k < count; ++k) {
      const auto i = static_cast<int32_t>(at + above[k]);
      if (scores[i] > bound && scores[i] <= highest && wanted(i))
        WatchedPushBack(heap_, {scores[i], i});
    }
    NoteWork(kPiece);
  }
  WithWatchedOrder(heap_.size(), kGoesLater,
                   [&](auto less) { std::make_heap(heap_.begin(), heap_.end(), less); });
}

}  // namespace runnel::internal
