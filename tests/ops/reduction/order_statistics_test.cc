// What the recorded cases are too small to show of NthElement and CumulativeLogsumexp.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

TEST(NthElementTest, AgreesWithASortAtEveryPlaceOfARowWithManyTies) {
  const Tensor row = RandomTensor(DT_INT32, {150}, 3, -20, 20);
  std::vector<int32_t> sorted(row.flat<int32_t>().begin(), row.flat<int32_t>().end());
  std::ranges::sort(sorted);
  for (int n = 0; n < 150; ++n) {
    ExpectEqual(RunOp("NthElement", {row, Tensor(n)}), Tensor(sorted[n]));
    ExpectEqual(RunOp("NthElement", {row, Tensor(n)}, {{"reverse", true}}),
                Tensor(sorted[149 - n]));
  }
}

TEST(NthElementTest, FindsTheMedianOfALongRowThatIsSortedAlready) {
  std::vector<int64_t> rising(1'000'001);
  std::iota(rising.begin(), rising.end(), -7);
  ExpectEqual(RunOp("NthElement", {AsTensor<int64_t>(rising), Tensor(500'000)}),
              Tensor(int64_t{499'993}));
}

TEST(CumulativeLogsumexpTest, StaysAccurateAlongALongRow) {
  const Tensor x = RandomTensor(DT_FLOAT, {200'000}, 5, -3, 3);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor sums, RunOp("CumulativeLogsumexp", {x, Tensor(0)}));
  double total = 0, worst = 0;
  for (int64_t i = 0; i < x.NumElements(); ++i) {
    total += std::exp(double{x.flat<float>()[i]});
    worst = std::max(worst, std::abs(sums.flat<float>()[i] - std::log(total)));
  }
  EXPECT_LT(worst, 2e-6);  // Two units in the last place of a sum near 13.
}

TEST(CumulativeLogsumexpTest, KeepsATermThatIsFarBelowTheOthers) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor sums,
                              RunOp("CumulativeLogsumexp", {AsTensor<float>({0, -40}), Tensor(0)}));
  EXPECT_FLOAT_EQ(sums.flat<float>()[1], std::exp(-40.f));
}

}  // namespace
}  // namespace runnel::test
