// The regularised incomplete beta function.

#include <algorithm>
#include <cmath>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/special/continued_fraction.h"
#include "runnel/ops/special/near_normal.h"
#include "runnel/ops/special/register.h"

namespace runnel::internal {
namespace {

// The saddle-point formula of Lugannani and Rice, for large shapes.
double NearlyNormal(double a, double b, double x) {
  const double p = 1 / (1 + b / a), q = 1 / (1 + a / b), excess = p < q ? x - p : q - (1 - x);
  const double spread = std::sqrt(a * q);
  const double w = std::copysign(
      std::sqrt(2 * (a * LogShortfall(excess / p) + b * LogShortfall(-excess / q))), excess);
  const double u = excess * spread / (p * q);
  const double skew = std::abs(w) < 1e-3 ? (q - p) / (3 * spread) : 1 / w - 1 / u;
  return NormalBelow(w) + NormalDensity(w) * skew;
}

double LogBeta(double a, double b) {
  const auto [small, large] = std::minmax(a, b);
  if (large < kNearlyNormalShape)
    return TabulatedLogGamma(a) + TabulatedLogGamma(b) - TabulatedLogGamma(a + b);
  // Stirling's series, with the large terms cancelled beforehand.
  return TabulatedLogGamma(small) - small * std::log(a + b) -
         (large - 0.5) * std::log1p(small / large) + small + small / (12 * large * (a + b));
}

// The share below x, times `a` over x^a y^b / B(a, b), for an x that is not far above the mean. It
// is DLMF 8.17.22, two steps at a time, as DiDonato and Morris arrange it (1992). x and y = 1 - x
// enter the one difference that matters through `lag`, a y - b x, so either may have been rounded
// to 1.
double Fraction(double a, double b, double x, double lag, double tolerance) {
  return ContinuedFraction((lag + 1) / (a + 1), tolerance, [=](double m) {
    const double step = x / (a + (2 * m - 1)), even = m * ((b - m) * step);
    return std::pair((m == 1 ? 1 : a + (m - 1)) * ((a + b + (m - 1)) * step) * even,
                     m + even + (a + m) / (a + (2 * m + 1)) * (lag + 1 + m * (2 - x)));
  });
}

double Betainc(double a, double b, double x, double tolerance) {
  if (a <= 0 || b <= 0) return NAN;
  if (x == 0 || x == 1) return x + 0;
  if (!(x > 0 && x < 1 && std::isfinite(a + b))) return NAN;
  if (std::min(a, b) > kNearlyNormalShape) return NearlyNormal(a, b, x);
  const double scale = std::exp(a * std::log(x) + b * std::log1p(-x) - LogBeta(a, b));
  const double lag = a * (1 - x) - b * x;
  const bool is_low = lag > 2 * x - 1;
  if (scale == 0) return is_low ? 0 : 1;
  return std::clamp(is_low ? scale / a * Fraction(a, b, x, lag, tolerance)
                           : 1 - scale / b * Fraction(b, a, 1 - x, -lag, tolerance),
                    0.0, 1.0);
}

// The inputs have one shape, but any of them may be a scalar.
absl::Status BetaincShape(ShapeContext& c) {
  PartialShape shape;
  int scalars = 0, last_other = 0;
  for (int i = 0; i < 3; ++i) {
    const PartialShape& input = c.input(i);
    if (input.rank() == 0) ++scalars;
    if (input.rank() != 0) last_other = i;
    if (input.rank() <= 0) continue;
    if (!shape.IsCompatibleWith(input)) {
      return InvalidArgument("a, b and x must be scalars or have one shape, got ", c.input(0), ", ",
                             c.input(1), " and ", c.input(2));
    }
    shape = MergeShapes(shape, input);
  }
  c.set_output(0, scalars >= 2 ? c.input(last_other) : shape);
  return absl::OkStatus();
}

}  // namespace

void RegisterIncompleteBetaOps(OpRegistry& registry) {
  DefineElementwise(registry, "Betainc", {"a", "b", "x"}, "z",
                    {.loops = Costly<FloatTypes>([]<typename T>(T a, T b, T x) {
                       return static_cast<T>(Betainc(a, b, x, kNegligibleShare<T>));
                     })},
                    FusesIfShapesAreKnown)
      .Doc("Gives the share of the beta distribution of shapes `a` and b that lies below x.")
      .Shape(BetaincShape);
}

}  // namespace runnel::internal
