#include "runnel/simd/convolution/pool.h"

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "runnel/simd/convolution/pool_gradient.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

// Windows of small whole numbers, so that sums are exact and maxima often tie.
template <typename T>
struct RandomRun {
  RandomRun(std::minstd_rand& random, bool overlaps) {
    constexpr size_t kLengths[] = {1, 3, 5, 16, 21, 70, 300};
    run.length = kLengths[random() % std::size(kLengths)];
    run.pixels = 1 + random() % (run.length > 50 ? 2 : 6);
    run.taps[0] = 1 + (random() % 4 == 0);
    run.taps[1] = 1 + random() % 3;
    run.taps[2] = 1 + random() % 3;
    run.divisor = 4;
    run.step = run.length * (overlaps ? 1 + random() % 2 : run.taps[2]);
    run.strides[2] = run.length;
    run.strides[1] = (run.pixels - 1) * run.step + run.taps[2] * run.length;
    run.strides[0] = run.taps[1] * run.strides[1];
    for (std::vector<T>* values : {&input, &gradient}) {
      values->resize(run.taps[0] * run.strides[0]);
      for (T& value : *values) value = static_cast<T>(static_cast<int>(random() % 9) - 6);
    }
  }

  size_t outputs() const { return run.pixels * run.length; }
  size_t Line(size_t tap) const { return tap / run.taps[2] % run.taps[1]; }
  size_t At(size_t output, size_t tap) const {
    return output / run.length * run.step + output % run.length +
           tap / run.taps[2] * run.strides[1] + tap % run.taps[2] * run.strides[2];
  }
  size_t BestTap(size_t output) const {
    size_t best = 0;
    for (size_t tap = 1; tap < run.count_taps(); ++tap) {
      if (input[At(output, tap)] > input[At(output, best)]) best = tap;
    }
    return best;
  }

  PoolRun run;
  std::vector<T> input, gradient;
};

template <typename T>
class MaxPoolTest : public testing::Test {};
using MaxTypes =
    testing::Types<float, double, int8_t, uint8_t, int16_t, uint16_t, int32_t, int64_t>;
TYPED_TEST_SUITE(MaxPoolTest, MaxTypes);

TYPED_TEST(MaxPoolTest, GivesTheLargestTap) {
  ForEachTarget([] {
    std::minstd_rand random(1);
    for (int repeat = 0; repeat < 50; ++repeat) {
      const RandomRun<TypeParam> r(random, true);
      std::vector<TypeParam> got(r.outputs()), want;
      MaxPool(r.run, r.input.data(), got.data());
      for (size_t i = 0; i < r.outputs(); ++i) want.push_back(r.input[r.At(i, r.BestTap(i))]);
      ASSERT_EQ(got, want) << "case " << repeat;
    }
  });
}

template <typename T>
class FloatPoolTest : public testing::Test {};
using FloatTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(FloatPoolTest, FloatTypes);

TYPED_TEST(FloatPoolTest, AnAverageAndItsGradientVisitEveryTap) {
  using T = TypeParam;
  ForEachTarget([] {
    std::minstd_rand random(2);
    for (int repeat = 0; repeat < 50; ++repeat) {
      const RandomRun<T> r(random, true);
      std::vector<T> averages(r.outputs()), want_averages = averages;
      std::vector<T> sums(r.input.size(), 1), want_sums = sums;
      AveragePool(r.run, r.input.data(), averages.data());
      RunPoolGradient<T>(PoolGradient::kAddAverage, r.run, {}, nullptr, r.gradient.data(),
                         sums.data());
      for (size_t i = 0; i < r.outputs(); ++i) {
        for (size_t tap = 0; tap < r.run.count_taps(); ++tap) {
          want_averages[i] += r.input[r.At(i, tap)] / 4;
          want_sums[r.At(i, tap)] += r.gradient[i] / 4;
        }
      }
      ASSERT_EQ(averages, want_averages) << "case " << repeat;
      ASSERT_EQ(sums, want_sums) << "case " << repeat;
    }
  });
}

TYPED_TEST(FloatPoolTest, GradientsGoToTheFirstMaximumAndOnlyToAFirstNan) {
  using T = TypeParam;
  ForEachTarget([] {
    std::minstd_rand random(3);
    for (int repeat = 0; repeat < 80; ++repeat) {
      const bool writes = repeat % 2 == 0;
      RandomRun<T> r(random, !writes);
      for (int i = 0; i < 4; ++i) r.input[random() % r.input.size()] = NAN;
      const IndexRange lines{writes ? 0 : random() % r.run.taps[1], r.run.taps[1]};
      std::vector<T> want(r.input.size()), picked(r.outputs()), want_picked;
      for (size_t i = 0; i < r.outputs(); ++i) {
        const size_t tap = r.BestTap(i);
        if (r.Line(tap) >= lines.begin) want[r.At(i, tap)] += r.gradient[i];
        want_picked.push_back(r.gradient[r.At(i, tap)]);
      }
      RunPoolGradient(PoolGradient::kPickMax, r.run, {}, r.input.data(), r.gradient.data(),
                      picked.data());
      std::vector<T> got = writes ? r.input : std::vector<T>(want.size());
      RunPoolGradient(writes ? PoolGradient::kWriteMax : PoolGradient::kAddMax, r.run, lines,
                      writes ? got.data() : r.input.data(), r.gradient.data(), got.data());
      ASSERT_EQ(picked, want_picked) << "case " << repeat;
      ASSERT_EQ(got, want) << "case " << repeat;
    }
  });
}

}  // namespace
}  // namespace runnel::internal::simd
