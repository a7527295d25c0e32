// The special functions against the C++ library's, and against identities where it has none.

#include <cmath>
#include <functional>
#include <numbers>
#include <vector>

#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

using Wide = long double;
constexpr Wide kPi = std::numbers::pi_v<Wide>;

// Floats that meet every piece of the tables, and pass both of their ends.
std::vector<double> Arguments(double last) {
  std::vector<double> xs;
  for (double x = 1e-4; x < last; x *= 1.02) xs.push_back(static_cast<float>(x));
  return xs;
}

// The error is relative to the result, or to `least` if that is more.
void ExpectUlps(const char* op, double last, double ulps, const std::function<Wide(Wide)>& exact,
                double least = 0) {
  const std::vector<double> xs = Arguments(last);
  const Tensor doubles = *RunOp(op, {AsTensor<double>(xs)});
  const Tensor floats = *RunOp(op, {AsTensor<float>(std::vector<float>(xs.begin(), xs.end()))});
  for (int i = 0; i < std::ssize(xs); ++i) {
    const Wide want = exact(xs[i]);
    const int exponent = std::ilogb(std::max<Wide>(std::abs(want), least));
    ASSERT_LE(std::abs(doubles.flat<double>()(i) - want), std::ldexp(ulps, exponent - 52))
        << op << " " << xs[i];
    ASSERT_LE(std::abs(floats.flat<float>()(i) - want), std::ldexp(0.6, exponent - 23))
        << op << " " << xs[i];
  }
}

// By the five-point rule of Gauss and Legendre.
Wide Integral(const std::function<Wide(Wide)>& f, Wide from, Wide to, int pieces) {
  const Wide root = 2 * std::sqrt(10.L / 7), shift = 13 * std::sqrt(70.L),
             half = (to - from) / pieces / 2;
  const Wide inner = std::sqrt(5 - root) / 3 * half, outer = std::sqrt(5 + root) / 3 * half;
  Wide sum = 0;
  for (int i = 0; i < pieces; ++i) {
    const Wide x = from + (2 * i + 1) * half;
    sum += 512 * f(x) + (322 + shift) * (f(x - inner) + f(x + inner)) +
           (322 - shift) * (f(x - outer) + f(x + outer));
  }
  return sum * half / 900;
}

// The integral from `start`, for arguments that come in rising order.
std::function<Wide(Wide)> Running(const std::function<Wide(Wide)>& f, Wide start = 0,
                                  Wide sum = 0) {
  return [=](Wide x) mutable { return sum += Integral(f, std::exchange(start, x), x, 100); };
}

double At(const char* op, std::vector<double> arguments) {
  const std::vector<Tensor> inputs(arguments.begin(), arguments.end());
  return RunOp(op, inputs)->scalar<double>()();
}

TEST(SpecialAccuracyTest, BesselFunctions) {
  for (const int order : {0, 1}) {
    const auto expect = [&](const char* kind, const char* suffix, double ulps, auto exact,
                            double least) {
      const std::string op = "Bessel" + (kind + std::to_string(order)) + suffix;
      ExpectUlps(
          op.c_str(), 40, ulps, [&](Wide x) { return exact(static_cast<Wide>(order), x); }, least);
    };
    expect("I", "", 20, std::cyl_bessel_il, 0);
    expect("K", "", 20, std::cyl_bessel_kl, 0);
    expect("I", "e", 20, [](Wide n, Wide x) { return std::cyl_bessel_il(n, x) * std::exp(-x); }, 0);
    expect("K", "e", 20, [](Wide n, Wide x) { return std::cyl_bessel_kl(n, x) * std::exp(x); }, 0);
    expect("J", "", 20, std::cyl_bessel_jl, 0.25);
    expect("Y", "", 20, std::cyl_neumannl, 0.25);
  }
}

// The expected values of this test and of those for extreme shapes are mpmath's.
TEST(SpecialAccuracyTest, BesselFunctionsFarOut) {
  EXPECT_NEAR(At("BesselI0", {713}) / 6.705128263670996e307, 1, 1e-14);
  EXPECT_NEAR(At("BesselI1", {-713}) / -6.700424559186402e307, 1, 1e-14);
  EXPECT_NEAR(At("BesselJ0", {0x1p70}) / -1.5399809099137005e-11, 1, 1e-14);
  EXPECT_NEAR(At("BesselJ1", {0x1p70}) / -1.738055815499063e-11, 1, 1e-14);
  EXPECT_NEAR(At("BesselY0", {0x1p70}) / -1.738055815499063e-11, 1, 1e-14);
  EXPECT_NEAR(At("BesselY1", {0x1p70}) / 1.5399809099137005e-11, 1, 1e-14);
}

TEST(SpecialAccuracyTest, Integrals) {
  ExpectUlps("Expint", 80, 6, std::expintl, 1);
  ExpectUlps("FresnelCos", 12, 6, Running([](Wide t) { return std::cos(kPi * t * t / 2); }));
  ExpectUlps("FresnelSin", 12, 6, Running([](Wide t) { return std::sin(kPi * t * t / 2); }));
  const auto rising = Running([](Wide t) { return std::exp(t * t); });
  ExpectUlps("Dawsn", 12, 6, [&](Wide x) { return rising(x) * std::exp(-x * x); });
  ExpectUlps("Spence", 3000, 6, [](Wide x) {
    return Integral([](Wide u) { return u / std::expm1(-u); }, 0, std::log(x), 40);
  });
}

TEST(SpecialAccuracyTest, QuantilesUndoTheErrorFunction) {
  // One step of Newton's method doubles the digits of a result that is nearly right.
  ExpectUlps("Erfinv", 1, 8, [](Wide x) {
    const Wide y = At("Erfinv", {static_cast<double>(x)});
    return y - (std::erf(y) - x) * std::exp(y * y) * std::sqrt(kPi) / 2;
  });
  ExpectUlps("Ndtri", 1, 8, [](Wide p) {
    const Wide z = At("Ndtri", {static_cast<double>(p)});
    return z - (std::erfc(-z / std::sqrt(2.L)) / 2 - p) * std::exp(z * z / 2) * std::sqrt(2 * kPi);
  });
  EXPECT_DOUBLE_EQ(At("Erfinv", {1e-200}), 1e-200 / std::numbers::inv_sqrtpi / 2);
}

TEST(SpecialAccuracyTest, IncompleteFunctionsOfLargeParametersIntegrateTheirDensities) {
  for (const double a : {900., 3e3, 1.9e4, 2.1e4, 1e8}) {
    for (const double z : {-5., -0.5, 0., 2.}) {
      SCOPED_TRACE(testing::Message() << a << " " << z);
      const double x = a + z * std::sqrt(a), step = 1e-4 * std::sqrt(a);
      const auto gamma = [=](Wide t) {
        return std::exp((a - 1) * std::log(t) - t - std::lgamma(Wide{a}));
      };
      const auto below = static_cast<double>(Integral(gamma, a - 14 * std::sqrt(a), x, 100));
      EXPECT_NEAR(At("Igamma", {a, x}) / below, 1, 1e-9);
      EXPECT_NEAR(At("Igammac", {a, x}), 1 - below, 1e-9);
      const double slope = (At("Igamma", {a + step, x}) - At("Igamma", {a - step, x})) / (2 * step);
      EXPECT_NEAR(At("IgammaGradA", {a, x}) / slope, 1, 1e-5);
      EXPECT_NEAR(At("RandomGammaGrad", {a, x}) * static_cast<double>(gamma(x)) / -slope, 1, 1e-5);

      const double b = 3 * a, deviation = std::sqrt(0.25 * 0.75 / (a + b)),
                   y = 0.25 + z * deviation;
      const Wide log_beta = std::lgamma(Wide{a}) + std::lgamma(Wide{b}) - std::lgamma(Wide{a + b});
      const auto beta = [=](Wide t) {
        return std::exp((a - 1) * std::log(t) + (b - 1) * std::log1p(-t) - log_beta);
      };
      EXPECT_NEAR(At("Betainc", {a, b, y}) /
                      static_cast<double>(Integral(beta, 0.25 - 14 * deviation, y, 100)),
                  1, 1e-7);
    }
  }
}

TEST(SpecialAccuracyTest, IncompleteFunctionsOfExtremeShapes) {
  EXPECT_NEAR(At("Igammac", {1e-30, 0.001}) / 6.33153936413615e-30, 1, 1e-14);
  EXPECT_NEAR(At("Igammac", {1e-12, 1}) / 2.1938393439574474e-13, 1, 1e-14);
  EXPECT_NEAR(At("Igammac", {0.009, 0.5}) / 0.005061494458938994, 1, 1e-14);
  EXPECT_NEAR(At("Betainc", {1e-20, 1e-20, 0.5}), 0.5, 1e-13);
  EXPECT_NEAR(At("Betainc", {1e-09, 4, 0.1}), 0.9999999992454149, 1e-13);
  EXPECT_NEAR(At("Betainc", {3, 1e+30, 1e-29}), 0.9972306042844884, 1e-13);
  EXPECT_NEAR(At("Betainc", {0.5, 1e+13, 3e-13}), 0.9856941215645765, 1e-13);
  EXPECT_NEAR(At("Betainc", {1e+09, 0.5, 1 - 0x1p-28}), 0.0063415989495575085, 1e-13);
}

TEST(SpecialAccuracyTest, ZetaTakesNoLongerFarBelowZero) {
  // The sum of (k + 1/2)^-2 over all integers k is pi^2.
  EXPECT_NEAR(At("Zeta", {2, -1e15 - 0.5}), std::numbers::pi * std::numbers::pi, 1e-13);
  EXPECT_DOUBLE_EQ(At("Zeta", {9, -7.5}), At("Zeta", {9, 8.5}));
  EXPECT_DOUBLE_EQ(At("Zeta", {2, 1e200}), 1e-200);
}

TEST(SpecialAccuracyTest, NextAfterIsTheCLibrarys) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values = {0, Limits::denorm_min(), Limits::min(), 1, Limits::max(), INFINITY};
  for (int i = 0; i < 6; ++i) values.push_back(-values[i]);
  std::vector<float> expected;
  for (const float from : values) {
    for (const float to : values) expected.push_back(std::nextafter(from, to));
  }
  ExpectEqual(RunOp("NextAfter", {AsTensor<float>(values, {12, 1}), AsTensor<float>(values)}),
              AsTensor<float>(expected, {12, 12}), Tolerance::kNone);
}

}  // namespace
}  // namespace runnel::test
