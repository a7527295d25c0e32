#include "runnel/simd/convolution/local_response.h"

#include <cmath>
#include <vector>

#include "gtest/gtest.h"
#include "tests/simd/for_each_target.h"
#include "tests/simd/layer_reference.h"

namespace runnel::internal::simd {
namespace {

struct Results {
  std::vector<float> y, for_x;
};

// In two pieces, with NaN in the margins.
Results RunLayer(const LocalResponse& layer, const std::vector<float>& x,
                 const std::vector<float>& gradient) {
  const size_t count = x.size(), margin = layer.margin();
  std::vector<float> squares(count + 2 * margin, NAN), slopes = squares;
  for (size_t i = 0; i < count; ++i) squares[margin + i] = x[i] * x[i];
  Results r{std::vector<float>(count), std::vector<float>(count)};
  const IndexRange pieces[] = {{0, count / 3}, {count / 3, count}};
  for (const auto [at, end] : pieces) {
    layer.Normalize(at % layer.depth, end - at, &squares[margin + at], &x[at], &r.y[at]);
    layer.StartGradient(at % layer.depth, end - at, &squares[margin + at], &x[at], &r.y[at],
                        &gradient[at], &slopes[margin + at], &r.for_x[at]);
  }
  for (const auto [at, end] : pieces) {
    layer.FinishGradient(at % layer.depth, end - at, &slopes[margin + at], &x[at], &r.for_x[at]);
  }
  return r;
}

TEST(LocalResponseTest, MatchesTheFormulaAndItsDerivative) {
  ForEachTarget([] {
    Dice dice;
    for (int repeat = 0; repeat < 40; ++repeat) {
      constexpr float kBetas[] = {1, 0.5f, 0.75f, 1.3f};
      const size_t depth = dice.OneOf({1, 3, 16, 37}), count = depth * dice.Between(3, 7);
      const LocalResponse layer{depth, dice.Between(0, depth - 1), 2, 0.25f, kBetas[repeat % 4]};
      const std::vector<float> x = dice.Reals<float>(count), gradient = dice.Reals<float>(count);
      const Results got = RunLayer(layer, x, gradient);
      std::vector<double> for_x(count);
      for (size_t i = 0; i < count; ++i) {
        const size_t first = i - std::min(i % depth, layer.radius);
        const size_t last = i + std::min(depth - 1 - i % depth, layer.radius);
        double norm = 2;
        for (size_t k = first; k <= last; ++k) norm += 0.25 * x[k] * x[k];
        const double factor = std::pow(norm, -layer.beta);
        ASSERT_NEAR(got.y[i], x[i] * factor, 3e-7) << "case " << repeat;
        for_x[i] += gradient[i] * factor;
        for (size_t k = first; k <= last; ++k) {
          for_x[k] -= gradient[i] * 0.5 * layer.beta * x[i] * factor / norm * x[k];
        }
      }
      for (size_t i = 0; i < count; ++i) ASSERT_NEAR(got.for_x[i], for_x[i], 1e-6) << repeat;
    }
  });
}

TEST(LocalResponseTest, AGradientOfZeroHidesWhatIsNotFinite) {
  ForEachTarget([] {
    const std::vector<float> for_x =
        RunLayer({6, 1, 1, 1, 0.5f}, {NAN, INFINITY, 1, 0, 0, 0}, {0, 0, 0, 0, 0, 2}).for_x;
    EXPECT_EQ(for_x, (std::vector<float>{0, 0, 0, 0, 0, 2}));
  });
}

}  // namespace
}  // namespace runnel::internal::simd
