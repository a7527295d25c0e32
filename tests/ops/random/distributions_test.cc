// Samplers that reject numbers, against their distribution functions.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "runnel/testing/testing.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

constexpr int kCount = 100000;

std::vector<Tensor> Inputs(const std::vector<double>& parameters, int count = kCount) {
  std::vector<Tensor> inputs = {AsTensor<int32_t>({count}), AsTensor<int64_t>({3, 4})};
  for (const double parameter : parameters) inputs.emplace_back(parameter);
  return inputs;
}

std::vector<double> Draw(const char* op, const std::vector<double>& parameters,
                         int count = kCount) {
  const Tensor samples = *RunOp(op, Inputs(parameters, count), {{"dtype", DT_DOUBLE}});
  const auto* first = static_cast<const double*>(samples.data());
  return {first, first + count};
}

double At(const char* op, std::vector<double> arguments) {
  return RunOp(op, std::vector<Tensor>(arguments.begin(), arguments.end()))->scalar<double>()();
}

// At quantiles from far in one tail to far in the other, the number of samples up to there must be
// within 4.5 deviations of what `share_up_to` expects.
void ExpectDistribution(const char* op, const std::vector<double>& parameters,
                        const std::function<double(double)>& share_up_to) {
  std::vector<double> samples = Draw(op, parameters);
  std::sort(samples.data(), samples.data() + kCount);
  for (const double quantile :
       {0.0005, 0.005, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 0.995, 0.9995}) {
    const double x = samples[static_cast<size_t>(quantile * kCount)], p = share_up_to(x);
    const auto count = static_cast<double>(std::ranges::upper_bound(samples, x) - samples.begin());
    EXPECT_NEAR(count, p * kCount, 4.5 * std::sqrt(p * (1 - p) * kCount) + 1)
        << op << " " << testing::PrintToString(parameters) << " at " << x;
  }
}

TEST(DistributionsTest, Gamma) {
  for (const double alpha : {0.03, 0.7, 1., 2.5, 400., 1e11, 1e18}) {
    ExpectDistribution("StatelessRandomGammaV2", {alpha},
                       [=](double x) { return At("Igamma", {alpha, x}); });
  }
}

TEST(DistributionsTest, Poisson) {
  for (const double rate : {0.01, 3., 9.99, 10., 37.5, 1e4, 9e8, 2e9, 1e15}) {
    ExpectDistribution("StatelessRandomPoisson", {rate},
                       [=](double k) { return At("Igammac", {k + 1, rate}); });
  }
}

TEST(DistributionsTest, Binomial) {
  for (const auto& [n, p] : std::vector<std::pair<double, double>>{{1, 0.3},
                                                                   {19, 0.5},
                                                                   {20, 0.5},
                                                                   {30, 0.9},
                                                                   {200, 0.07},
                                                                   {1e3, 0.8},
                                                                   {3e9, 0.4},
                                                                   {1e13, 0.3}}) {
    ExpectDistribution("StatelessRandomBinomial", {n, p}, [n = n, p = p](double k) {
      return k >= n ? 1 : At("Betainc", {n - k, k + 1, 1 - p});
    });
  }
  // So many trials of so rare an event give Poisson's distribution.
  for (const double mean : {4., 50.}) {
    ExpectDistribution("StatelessRandomBinomial", {1e18, mean / 1e18},
                       [=](double k) { return At("Igammac", {k + 1, mean}); });
  }
}

TEST(DistributionsTest, BoundedNormal) {
  for (const auto& [low, high] : std::vector<std::pair<double, double>>{{-2, 2},
                                                                        {-0.1, 2.3},
                                                                        {-INFINITY, 0.5},
                                                                        {0, INFINITY},
                                                                        {1, 1.5},
                                                                        {1, 2},
                                                                        {20, 25},
                                                                        {-9, -6},
                                                                        {-3.01, -3}}) {
    const double side = high < 0 ? -1 : 1;
    const auto tail = [=](double z) { return std::erfc(side * z / std::numbers::sqrt2); };
    ExpectDistribution("StatelessParameterizedTruncatedNormal", {5, 2, 5 + 2 * low, 5 + 2 * high},
                       [&, low = low, high = high](double x) {
                         return (tail(low) - tail((x - 5) / 2)) / (tail(low) - tail(high));
                       });
  }
}

TEST(DistributionsTest, NoParameterKeepsALoopGoing) {
  const std::vector<double> odd = {0,     -1,      5e-324,   1e-300,   0.5,       1,
                                   1e300, 1.7e308, -1.7e308, INFINITY, -INFINITY, NAN};
  for (const double a : odd) {
    for (const double x : Draw("StatelessRandomGammaV2", {a}, 9)) EXPECT_EQ(x >= 0, a >= 0) << a;
    for (const double x : Draw("StatelessRandomPoisson", {a}, 9)) EXPECT_EQ(x >= 0, a == a) << a;
    for (const double b : odd) {
      for (const double x : Draw("StatelessRandomBinomial", {a, b}, 9))
        EXPECT_FALSE(x < 0 || x > std::max(a, 0.)) << a << " " << b;
      for (const double deviation : {5e-324, 1., 1.7e308}) {
        for (const double mean : {0., -1.7e308, 1e300}) {
          if (!(a < b)) continue;
          for (const double x :
               Draw("StatelessParameterizedTruncatedNormal", {mean, deviation, a, b}, 9)) {
            EXPECT_TRUE(x >= a && x <= b) << mean << " " << deviation << " " << a << " " << b;
          }
        }
      }
    }
  }
}

TEST(DistributionsTest, ThreadsDoNotChangeTheNumbers) {
  TestGraph g;
  const Endpoint shape = g.Ints({7001, 3}), seeds = g.Feed(AsTensor<int64_t>({3, 4}));
  const Endpoint sizes = g.Feed(AsTensor<float>({0.5, 4, 90}));
  const Endpoints draws = {
      g.Add("StatelessRandomGammaV2", {shape, seeds, sizes}),
      g.Add("StatelessRandomPoisson", {shape, seeds, sizes}, {{"dtype", DT_INT32}}),
      g.Add("StatelessRandomBinomial", {shape, seeds, sizes, g.Const(Tensor(0.3f))})};
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto one, g.Run(draws, {.num_threads = 1}));
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto three, g.Run(draws, {.num_threads = 3}));
  for (size_t i = 0; i < one.size(); ++i) ExpectEqual(three[i], one[i], Tolerance::kNone);
}

}  // namespace
}  // namespace runnel::test
