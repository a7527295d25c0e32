#include "examples/kalman/tracking.h"

#include <cmath>
#include <numeric>
#include <random>

Track Simulate(int steps) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise;
  const auto noisy = [&](const State& weights, const State& state, double variance) {
    return std::inner_product(weights.begin(), weights.end(), state.begin(),
                              std::sqrt(variance) * noise(random));
  };
  Track track = {.last_state = {3, -2, 1, 0.5}};
  for (int step = 0; step < steps; ++step) {
    const State before = track.last_state;
    for (int i = 0; i < kStates; ++i)
      track.last_state[i] = noisy(kMotion[i], before, kMotionVariance);
    Measurement& seen = track.measurements.emplace_back();
    for (int i = 0; i < kSensors; ++i)
      seen[i] = noisy(kSensing[i], track.last_state, kSensorVariance);
  }
  return track;
}

State FitAllStates(const std::vector<Measurement>& measurements) {
  // The normal equations, with their right-hand side as a last column.
  const size_t n = kStates * (measurements.size() + 1);
  std::vector<std::vector<double>> equations(n, std::vector<double>(n + 1));
  // Adds the demand that the unknowns from `first` on, times `weights`, sum to `target`.
  const auto demand = [&](size_t first, const std::vector<double>& weights, double target,
                          double variance) {
    for (size_t i = 0; i < weights.size(); ++i) {
      std::vector<double>& row = equations[first + i];
      for (size_t j = 0; j < weights.size(); ++j)
        row[first + j] += weights[i] * weights[j] / variance;
      row[n] += weights[i] * target / variance;
    }
  };
  for (size_t i = 0; i < kStates; ++i) demand(i, {1}, 0, kFirstVariance);
  for (size_t step = 0; step < measurements.size(); ++step) {
    for (size_t i = 0; i < kStates; ++i) {
      std::vector<double> weights(kMotion[i].begin(), kMotion[i].end());
      weights.resize(kStates + i);
      weights.push_back(-1);
      demand(kStates * step, weights, 0, kMotionVariance);
    }
    for (size_t i = 0; i < kSensors; ++i) {
      demand(kStates * (step + 1), {kSensing[i].begin(), kSensing[i].end()}, measurements[step][i],
             kSensorVariance);
    }
  }
  // Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
  for (size_t k = 0; k < n; ++k) {
    for (size_t i = 0; i < n; ++i) {
      const double factor = i == k ? 0 : equations[i][k] / equations[k][k];
      for (size_t j = k; j <= n; ++j) equations[i][j] -= factor * equations[k][j];
    }
  }
  State last;
  for (size_t i = 0, k = n - kStates; i < kStates; ++i, ++k)
    last[i] = equations[k][n] / equations[k][k];
  return last;
}
