#include "runnel/simd/elementwise/optimizer.h"

#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tests/simd/for_each_target.h"

namespace runnel::internal::simd {
namespace {

using Arrays = std::array<std::vector<float>, 4>;

// One element's step, from the published formulas.
std::array<double, 4> Reference(const UpdateSettings<float>& s, double g, std::array<double, 4> x) {
  auto& [w, a, b, c] = x;
  const auto track = [](double& mean, double value, double decay) {
    return mean = decay * mean + (1 - decay) * value;
  };
  switch (s.rule) {
    case UpdateRule::kGradientDescent:
      w -= s.rate * g;
      break;
    case UpdateRule::kMomentum:
      w -= s.rate * (a = s.momentum * a + g);
      break;
    case UpdateRule::kKerasMomentum:
      w += a = s.momentum * a - s.rate * g;
      break;
    case UpdateRule::kAdagrad:
      w -= s.rate * g / (std::sqrt(a += g * g) + s.epsilon);
      break;
    case UpdateRule::kRmsProp:
      w -= b = s.momentum * b + s.rate * g / std::sqrt(track(a, g * g, s.decay) + s.epsilon);
      break;
    case UpdateRule::kCenteredRmsProp:
      track(a, g, s.decay);
      w -= c =
          s.momentum * c + s.rate * g / std::sqrt(track(b, g * g, s.decay) - a * a + s.epsilon);
      break;
    case UpdateRule::kAdam:
      w -= s.rate * track(a, g, s.momentum) / (std::sqrt(track(b, g * g, s.decay)) + s.epsilon);
      break;
  }
  return x;
}

void Update(const UpdateSettings<float>& settings, const std::vector<float>& gradient, size_t begin,
            size_t end, Arrays& arrays) {
  float* const starts[] = {&arrays[0][begin], &arrays[1][begin], &arrays[2][begin],
                           &arrays[3][begin]};
  ApplyUpdate(settings, &gradient[begin], end - begin, starts);
}

TEST(Optimizer, FollowsEachRuleWithTheSameBitsWhereverAnElementLies) {
  constexpr size_t kCount = 53;
  std::mt19937 random(1);
  const auto values = [&](float low, float high) {
    std::vector<float> result(kCount);
    for (float& value : result) value = std::uniform_real_distribution(low, high)(random);
    return result;
  };
  const std::vector<float> gradient = values(-1, 1);
  const Arrays start = {values(-1, 1), values(0, 1), values(1, 2), values(-1, 1)};
  for (int rule = 0; rule <= static_cast<int>(UpdateRule::kAdam); ++rule) {
    const UpdateSettings<float> settings{static_cast<UpdateRule>(rule), 0.1f, 0.9f, 0.8f, 0.01f};
    Arrays singly = start;
    for (size_t i = 0; i < kCount; ++i) {
      Update(settings, gradient, i, i + 1, singly);
      const auto want =
          Reference(settings, gradient[i], {start[0][i], start[1][i], start[2][i], start[3][i]});
      for (int k = 0; k < 4; ++k) EXPECT_NEAR(singly[k][i], want[k], 1e-6) << "rule " << rule;
    }
    ForEachTarget([&] {
      Arrays together = start;
      Update(settings, gradient, 0, kCount, together);
      EXPECT_EQ(together, singly) << "rule " << rule;
    });
  }
}

TEST(Optimizer, LetsAnUnfedMeanDecayToZero) {
  Arrays arrays = {{{1}, {1}, {1}, {1}}};
  for (int i = 0; i < 1000; ++i)
    Update({UpdateRule::kAdam, 0.1f, 0.9f, 0.9f, 0.01f}, {0}, 0, 1, arrays);
  EXPECT_EQ(arrays[1][0], 0);
  EXPECT_EQ(arrays[2][0], 0);
}

}  // namespace
}  // namespace runnel::internal::simd
