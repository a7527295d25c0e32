// The problem: a body drifts in a plane, and three noisy sensors each measure its position along
// one direction. Its state is (x, y, speed in x, speed in y). Nothing here uses Runnel.
#pragma once

#include <array>
#include <vector>

constexpr int kStates = 4;
constexpr int kSensors = 3;

using State = std::array<double, kStates>;
using Measurement = std::array<double, kSensors>;

// The next state is kMotion * state, and a measurement is kSensing * state, each plus noise.
constexpr State kMotion[kStates] = {{1, 0, 0.5, 0}, {0, 1, 0, 0.5}, {0, 0, 1, 0}, {0, 0, 0, 1}};
constexpr State kSensing[kSensors] = {{1, 0, 0, 0}, {0.6, 0.8, 0, 0}, {-0.28, 0.96, 0, 0}};

// The variances of each element: of the first state around zero, and of those noises.
constexpr double kFirstVariance = 25;
constexpr double kMotionVariance = 0.01;
constexpr double kSensorVariance = 1;

struct Track {
  std::vector<Measurement> measurements;  // One after each step.
  State last_state;
};

Track Simulate(int steps);

// The likeliest last state, from one least-squares problem over all states. A Kalman filter must
// give the same, though it works in quite another way.
State FitAllStates(const std::vector<Measurement>& measurements);
