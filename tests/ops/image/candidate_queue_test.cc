#include "runnel/ops/image/candidate_queue.h"

#include <cmath>
#include <random>
#include <set>
#include <utility>

#include "gtest/gtest.h"

namespace runnel::internal {
namespace {

TEST(CandidateQueueTest, GivesTheOrderOfASortedSetThoughScoresTieAndFall) {
  std::minstd_rand random(1);
  for (const int levels : {1, 7, 100000}) {
    std::vector<float> scores(3000);
    for (float& score : scores) score = random() % 50 == 0 ? NAN : 1.f * (random() % levels);
    scores[64] = INFINITY;
    const float threshold = 0.2f * levels - 0.5f;
    std::set<std::pair<float, int32_t>> model;
    for (int32_t i = 0; i < std::ssize(scores); ++i) {
      if (scores[i] > threshold) model.insert({-scores[i], i});
    }
    CandidateQueue queue(scores, threshold, /*expected=*/10);
    while (const std::optional<BoxCandidate> best = queue.Pop()) {
      ASSERT_FALSE(model.empty());
      ASSERT_EQ(std::pair(-best->score, best->index), model.extract(model.begin()).value());
      const float lowered = std::floor(best->score * 0.7f);
      if (random() % 3 != 0 || lowered <= threshold) continue;
      queue.Push({lowered, best->index});
      model.insert({-lowered, best->index});
    }
    EXPECT_TRUE(model.empty());
  }
}

}  // namespace
}  // namespace runnel::internal
