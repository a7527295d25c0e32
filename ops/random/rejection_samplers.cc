#include "runnel/ops/random/rejection_samplers.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

namespace runnel::internal {
namespace {

// Below this mean, counting up from 0 is quicker than rejection, whose bounds also need it.
constexpr double kLeastRejectedMean = 10;
// From this variance on, the test of acceptance would be mostly rounding error, while a normal
// number with the right skew is wrong only by about the variance's reciprocal.
constexpr double kNormalVariance = 1e9;

double SkewedCount(Variates& variates, double mean, double variance, double third_over_variance) {
  const double z = variates.Normal();
  return std::round(mean + z * std::sqrt(variance) + third_over_variance * (z * z - 1) / 6);
}

// The first count at which the probabilities add up to a uniform number. `ratio(k)` is the
// probability of k over that of k - 1.
template <typename Ratio>
double CountUp(Variates& variates, double of_zero, Ratio ratio) {
  for (;;) {
    double rest = variates.Uniform(), probability = of_zero;
    for (double k = 0; probability > 1e-20; probability *= ratio(++k)) {
      if ((rest -= probability) <= 0) return k;
    }
  }
}

// log(k!) less Stirling's (k + 1/2) log(k + 1) - (k + 1) + log(2 pi) / 2.
double StirlingRest(double k) {
  const double n = k + 1;
  if (k < 10) {
    double factorial = 1;
    for (int i = 2; i <= k; ++i) factorial *= i;
    return std::log(factorial / std::sqrt(2 * std::numbers::pi)) - (k + 0.5) * std::log(n) + n;
  }
  const double square = 1 / (n * n);
  return (1. / 12 - (1. / 360 - square / 1260) * square) / n;
}

// Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
class Gamma {
 public:
  explicit Gamma(double alpha)
      : alpha_(alpha), d_(alpha + (alpha < 1 ? 2. / 3 : -1. / 3)), c_(1 / std::sqrt(9 * d_)) {}

  double operator()(Variates& variates) const {
    if (!(alpha_ > 0) || std::isinf(alpha_)) return alpha_ < 0 ? NAN : std::abs(alpha_);
    for (;;) {
      const double z = variates.Normal(), root = 1 + c_ * z, cube = root * root * root;
      if (root <= 0) continue;
      const double u = variates.Uniform(), square = z * z;
      // With a huge shape the last test is all rounding, and would pass but for that.
      if (u < 1 - 0.0331 * square * square || alpha_ > 1e12 ||
          std::log(u) < square / 2 + d_ * (1 - cube + std::log(cube))) {
        return alpha_ < 1 ? d_ * cube * std::exp(std::log(variates.Uniform()) / alpha_) : d_ * cube;
      }
    }
  }

 private:
  double alpha_, d_, c_;
};

// The hat of Hormann's transformed rejection, which both kinds of count use.
struct Hat {
  // `accepts(k, height)` says whether the hat's point at that height is under the distribution.
  template <typename Accepts>
  double Draw(Variates& variates, double most, Accepts accepts) const {
    for (;;) {
      const double u = variates.Uniform() - 0.5, v = variates.Uniform(), edge = 0.5 - std::abs(u);
      const double k = std::floor((2 * a / edge + b) * u + shift);
      if (!(k >= 0 && k <= most && edge > 0)) continue;
      if ((edge >= 0.07 && v <= squeeze) || accepts(k, v * scale / (a / (edge * edge) + b)))
        return k;
    }
  }

  double a = 0, b = 0, shift = 0, squeeze = 0, scale = 0;
};

// Hormann, "The transformed rejection method for generating Poisson random variables" (1993).
class Poisson {
 public:
  explicit Poisson(double rate) : rate_(rate) {
    if (rate < kLeastRejectedMean) {
      of_zero_ = std::exp(-rate);
      return;
    }
    const double b = 0.931 + 2.53 * std::sqrt(rate);
    hat_ = {-0.059 + 0.02483 * b, b, rate + 0.43, 0.9277 - 3.6224 / (b - 2),
            1.1239 + 1.1328 / (b - 3.4)};
  }

  double operator()(Variates& variates) const {
    if (!(rate_ > 0) || std::isinf(rate_)) return rate_ <= 0 ? 0 : rate_;
    if (rate_ < kLeastRejectedMean) {
      return CountUp(variates, of_zero_, [&](double k) { return rate_ / k; });
    }
    if (rate_ > kNormalVariance) return SkewedCount(variates, rate_, rate_, 1);
    return hat_.Draw(variates, INFINITY, [&](double k, double height) {
      const double n = k + 1;
      return std::log(height * std::sqrt(2 * std::numbers::pi * n)) <=
             k * std::log(rate_ / n) + (n - rate_) - StirlingRest(k);
    });
  }

 private:
  double rate_, of_zero_ = 0;
  Hat hat_;
};

// Hormann, "The generation of binomial random variates" (1993). It counts the rarer outcome.
class Binomial {
 public:
  Binomial(double trials, double probability)
      : trials_(trials),
        n_(std::floor(trials)),
        probability_(probability),
        p_(std::min(probability, 1 - probability)),
        odds_(p_ / (1 - p_)),
        variance_(n_ * p_ * (1 - p_)) {
    if (n_ * p_ < kLeastRejectedMean) {
      of_zero_ = std::exp(n_ * std::log1p(-p_));
      return;
    }
    const double deviation = std::sqrt(variance_), b = 1.15 + 2.53 * deviation;
    hat_ = {-0.0873 + 0.0248 * b + 0.01 * p_, b, n_ * p_ + 0.5, 0.92 - 4.2 / b,
            (2.83 + 5.1 / b) * deviation};
  }

  double operator()(Variates& variates) {
    if (trials_ <= 0 || probability_ <= 0) return 0;
    if (std::isnan(probability_)) return NAN;
    if (probability_ >= 1 || !std::isfinite(trials_)) return trials_;
    const double rare = DrawRare(variates);
    return probability_ > 0.5 ? n_ - rare : rare;
  }

 private:
  double DrawRare(Variates& variates) {
    if (n_ * p_ < kLeastRejectedMean) {
      return CountUp(variates, of_zero_, [&](double k) { return odds_ * (n_ - k + 1) / k; });
    }
    if (variance_ > kNormalVariance) return SkewedCount(variates, n_ * p_, variance_, 1 - 2 * p_);
    return hat_.Draw(variates, n_, [&](double k, double height) {
      const double mode = std::floor((n_ + 1) * p_);
      if (!at_mode_) at_mode_ = LogWeight(mode);
      return std::log(height) <=
             (n_ + 1) * std::log1p((k - mode) / (n_ - k + 1)) + LogWeight(k) - *at_mode_;
    });
  }

  // The logarithm of the probability of k, but for a constant and (n + 1) log(1 / (n - k + 1)).
  double LogWeight(double k) const {
    return (k + 0.5) * std::log(odds_ * (n_ - k + 1) / (k + 1)) - StirlingRest(k) -
           StirlingRest(n_ - k);
  }

  double trials_, n_, probability_, p_, odds_, variance_, of_zero_ = 0;
  std::optional<double> at_mode_;
  Hat hat_;
};

// Robert, "Simulation of truncated normal variables" (1995).
class BoundedNormal {
 public:
  BoundedNormal(double mean, double deviation, double low, double high)
      : mean_(mean),
        deviation_(deviation),
        low_(low),
        high_(high),
        width_((high - low) / deviation),
        side_(high < mean ? -1 : 1),
        near_(side_ * ((side_ < 0 ? high : low) - mean) / deviation),
        rate_(near_ > 1e8 ? near_ : (near_ + std::sqrt(near_ * near_ + 4)) / 2) {}

  double operator()(Variates& variates) const {
    if (near_ < 0 && width_ > kWide) {
      for (;;) {
        const double z = variates.Normal();
        if (z >= near_ && z <= (high_ - mean_) / deviation_) return Within(mean_ + z * deviation_);
      }
    }
    return Within((side_ < 0 ? high_ : low_) +
                  side_ * deviation_ * DistanceFromNearBound(variates));
  }

 private:
  // An interval round the mean that is wider than this holds more normal numbers than it would keep
  // of uniform ones.
  static constexpr double kWide = 2.5;

  double Within(double x) const { return std::clamp(x, low_, high_); }

  double DistanceFromNearBound(Variates& variates) const {
    const bool is_flat = near_ < 0 || width_ * rate_ < 1;
    for (;;) {
      const double u = variates.Uniform(), x = is_flat ? u * width_ : -std::log(u) / rate_;
      const double z = is_flat ? near_ + x : x - 1 / rate_;
      const double shortfall = is_flat && near_ >= 0 ? x * (near_ + x / 2) : z * z / 2;
      const double v = variates.Uniform();
      if (x <= width_ && (v <= 1 - shortfall || v <= std::exp(-shortfall))) return x;
    }
  }

  double mean_, deviation_, low_, high_;
  // These count deviations. The interval is mirrored if it lies below the mean.
  double width_, side_, near_, rate_;
};

// Neighbours often have the same parameters, and then share what follows from those.
template <typename Sampler, size_t... kIndices>
void DrawEach(Variates& variates, const double* const* parameters, int64_t count, double* to) {
  for (int64_t i = 0; i < count;) {
    Sampler sampler(parameters[kIndices][i]...);
    do {
      to[i++] = sampler(variates);
    } while (i < count && ((parameters[kIndices][i] == parameters[kIndices][i - 1]) && ...));
  }
}

}  // namespace

absl::Status DrawGamma(Variates& variates, const double* const* parameters, int64_t count,
                       double* to) {
  DrawEach<Gamma, 0>(variates, parameters, count, to);
  return absl::OkStatus();
}

absl::Status DrawPoisson(Variates& variates, const double* const* parameters, int64_t count,
                         double* to) {
  DrawEach<Poisson, 0>(variates, parameters, count, to);
  return absl::OkStatus();
}

absl::Status DrawBinomial(Variates& variates, const double* const* parameters, int64_t count,
                          double* to) {
  DrawEach<Binomial, 0, 1>(variates, parameters, count, to);
  return absl::OkStatus();
}

absl::Status DrawBoundedNormal(Variates& variates, const double* const* parameters, int64_t count,
                               double* to) {
  for (int64_t i = 0; i < count; ++i) {
    const double mean = parameters[0][i], deviation = parameters[1][i];
    const double low = parameters[2][i], high = parameters[3][i];
    if (!std::isfinite(mean) || !(deviation > 0) || std::isinf(deviation)) {
      return InvalidArgument("the mean must be finite and the deviation positive and finite, got ",
                             mean, " and ", deviation);
    }
    if (!(low < high))
      return InvalidArgument("minvals must be below maxvals, got ", low, " and ", high);
  }
  DrawEach<BoundedNormal, 0, 1, 2, 3>(variates, parameters, count, to);
  return absl::OkStatus();
}

}  // namespace runnel::internal
