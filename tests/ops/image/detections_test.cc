// CombinedNonMaxSuppression on many boxes, against a suppression of each class alone.

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

constexpr int kBoxes = 3000, kClasses = 30;

// The (score, class) of all that NonMaxSuppressionV3 keeps, best first.
std::vector<std::pair<float, float>> ClassByClass(Tensor boxes, const Tensor& scores, int each) {
  boxes = *RunOp("Reshape", {boxes, AsTensor<int32_t>({kBoxes, 4})});
  std::vector<std::pair<float, float>> kept;
  for (int k = 0; k < kClasses; ++k) {
    Tensor own(DT_FLOAT, {kBoxes});
    FillFn<float>(&own, [&](int i) { return scores.flat<float>()(i * kClasses + k); });
    const Tensor chosen =
        *RunOp("NonMaxSuppressionV3", {boxes, own, Tensor(each), Tensor(0.3f), Tensor(0.f)});
    for (const int32_t i : chosen.flat<int32_t>()) kept.emplace_back(own.flat<float>()(i), k);
  }
  std::ranges::sort(kept, std::greater());
  return kept;
}

TEST(CombinedSuppressionTest, KeepsTheBestOfWhatEachClassKeeps) {
  const Tensor boxes = RandomTensor(DT_FLOAT, {1, kBoxes, 1, 4}, 1);
  Tensor scores(DT_FLOAT, {1, kBoxes, kClasses});
  const auto values = scores.flat<float>();
  std::iota(values.begin(), values.end(), 1);
  std::shuffle(values.begin(), values.end(), std::mt19937(2));
  // One class outscores all the others, as a background does, and one has no candidates.
  for (int i = 0; i < kBoxes; ++i) {
    values(i * kClasses) += kBoxes * kClasses;
    values(i * kClasses + 1) = -1;
  }
  for (const auto& [each, total] : {std::pair(100, 100), {20, 300}, {2, 100}}) {
    const std::vector<Tensor> got =
        *RunOpOutputs("CombinedNonMaxSuppression",
                      {boxes, scores, Tensor(each), Tensor(total), Tensor(0.3f), Tensor(0.f)});
    auto wanted = ClassByClass(boxes, scores, each);
    EXPECT_EQ(got[3].flat<int32_t>()(0), std::min<int>(total, wanted.size()));
    wanted.resize(total);
    for (int i = 0; i < total; ++i) {
      ASSERT_EQ(std::pair(got[1].flat<float>()(i), got[2].flat<float>()(i)), wanted[i]) << i;
    }
  }
}

TEST(CombinedSuppressionTest, OfEqualScoresTheEarlierBoxAndThenTheEarlierClassGoesFirst) {
  const Tensor boxes = AsTensor<float>({0, 0, 0.25, 0.25, 0.5, 0.5, 1, 1}, {1, 2, 1, 4});
  const std::vector<Tensor> got = *RunOpOutputs(
      "CombinedNonMaxSuppression", {boxes, AsTensor<float>({-2, -2, -2, -2}, {1, 2, 2}), Tensor(2),
                                    Tensor(3), Tensor(0.5f), Tensor(-9.f)});
  ExpectEqual(got[2], AsTensor<float>({0, 1, 0}, {1, 3}));
  EXPECT_EQ(got[0].flat<float>()(8), 0.5);
}

}  // namespace
}  // namespace runnel::test
