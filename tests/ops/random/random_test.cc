// Long draws against models that take one number at a time. The conformance tests have TensorFlow's
// answers for short ones.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "runnel/simd/random/draws.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using internal::simd::Philox;
using internal::simd::RandomWords;

Tensor Seeds() { return AsTensor<int64_t>({3, 4}); }

template <typename T>
T Uniform(RandomWords& words) {
  const uint32_t first = words.Next();
  if constexpr (std::is_same_v<T, float>) {
    return static_cast<float>(first % (1 << 23)) / (1 << 23);
  } else {
    return internal::simd::UniformDouble(first, words.Next());
  }
}

template <typename T>
void ExpectTruncatedNormal() {
  constexpr int kCount = 20003, kGroup = 16 / sizeof(T);
  std::vector<T> expected;
  for (size_t group = 0; expected.size() < kCount; ++group) {
    RandomWords words(Philox::FromSeeds(3, 4).After(group * 64 * kGroup));
    while (expected.size() < (group + 1) * kGroup) {
      const T radius = std::sqrt(-2 * std::log(std::max(Uniform<T>(words), T(1e-7))));
      const auto angle = static_cast<T>(2 * std::numbers::pi * Uniform<T>(words));
      for (const T x : {std::sin(angle) * radius, std::cos(angle) * radius}) {
        if (std::abs(x) < 2) expected.push_back(x);
      }
    }
    expected.resize(std::min<size_t>((group + 1) * kGroup, kCount));
  }
  ExpectClose(RunOp("StatelessTruncatedNormal", {AsTensor<int32_t>({kCount}), Seeds()},
                    {{"dtype", DataTypeToEnum<T>::value}}),
              AsTensor<T>(expected), 3e-6);
}

TEST(RandomTest, EachTruncatedGroupDrawsFromItsOwnBlocks) {
  ExpectTruncatedNormal<float>();
  ExpectTruncatedNormal<double>();
}

TEST(RandomTest, UniformNumbersFollowTheStreamAcrossChunks) {
  RandomWords words(Philox::FromSeeds(3, 4));
  std::vector<float> expected(1543);
  for (float& x : expected) x = Uniform<float>(words);
  ExpectEqual(RunOp("StatelessRandomUniform", {AsTensor<int32_t>({1543}), Seeds()}),
              AsTensor<float>(expected));
}

TEST(RandomTest, ClassesAreFoundInTheRunningSums) {
  constexpr int kRows = 3, kSamples = 301;
  for (const int classes : {1, 5, 64, 65, 1000}) {
    Tensor logits = RandomTensor(DT_FLOAT, {kRows, classes}, 1, -3, 3);
    for (int i = 0; i < kRows * classes; ++i) {
      if (i % 200 > 60 || i / classes == 1) logits.flat<float>()(i) = i % 2 ? -INFINITY : NAN;
    }
    RandomWords words(Philox::FromSeeds(3, 4));
    std::vector<int64_t> expected;
    for (int row = 0; row < kRows; ++row) {
      std::vector<double> sums(classes);
      double sum = 0;
      for (int i = 0; i < classes; ++i) {
        const double logit = logits.flat<float>()(row * classes + i);
        sums[i] = sum += std::isfinite(logit) ? std::exp(logit) : 0;
      }
      for (int i = 0; i < kSamples; ++i) {
        const double point = Uniform<double>(words) * sum;
        expected.push_back(std::ranges::upper_bound(sums, point) - sums.begin());
      }
    }
    ExpectEqual(RunOp("StatelessMultinomial", {logits, Tensor(kSamples), Seeds()}),
                AsTensor<int64_t>(expected, {kRows, kSamples}));
  }
}

TEST(RandomTest, ThreadsDoNotChangeTheNumbers) {
  TestGraph g;
  const Endpoint seeds = g.Feed(Seeds());
  Endpoints draws = {
      g.Add("StatelessMultinomial", {g.Feed({301, 333}), g.Const(Tensor(3)), seeds})};
  for (const char* op :
       {"StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"}) {
    for (const DataType type : {DT_FLOAT, DT_DOUBLE, DT_HALF}) {
      draws.push_back(g.Add(op, {g.Ints({50001}), seeds}, {{"dtype", type}}));
    }
  }
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto one, g.Run(draws, {.num_threads = 1}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto three, g.Run(draws, {.num_threads = 3}));
  for (size_t i = 0; i < one.size(); ++i) ExpectEqual(three[i], one[i], Tolerance::kNone);
}

}  // namespace
}  // namespace runnel::test
