// A Kalman filter in double precision, as one graph with a loop over the measurements. The program
// fails unless its estimate agrees with a least-squares fit that is computed without Runnel.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <span>
#include <vector>

#include "examples/kalman/tracking.h"
#include "runnel/cc_api/runnel.h"

using namespace runnel;

template <size_t kColumns>
Tensor MatrixOf(std::span<const std::array<double, kColumns>> rows) {
  Tensor matrix(DT_DOUBLE, {std::ssize(rows), kColumns});
  double* next = matrix.flat<double>().data();
  for (const auto& row : rows) next = std::ranges::copy(row, next).out;
  return matrix;
}

Output Diagonal(const Scope& s, int size, double value) {
  return ops::Diag(s, ops::Fill(s, {size}, value));
}

// What is known of the state: a normal distribution, whose mean is a column.
struct Belief {
  Output mean;
  Output covariance;
};

Belief Predict(const Scope& s, const Belief& before) {
  const Output motion = ops::Const(s, MatrixOf<kStates>(kMotion));
  const Output moved = ops::MatMul(s, motion, before.covariance);
  return {ops::MatMul(s, motion, before.mean),
          ops::MatMul(s, moved, motion, ops::MatMul::TransposeB(true)) +
              Diagonal(s, kStates, kMotionVariance)};
}

// Dividing by the Cholesky factor of the measurement's covariance makes its elements independent,
// so no inverse is needed, and the covariance of the state stays symmetric.
Belief Correct(const Scope& s, const Belief& predicted, const Output& measurement) {
  const Output sensing = ops::Const(s, MatrixOf<kStates>(kSensing));
  const Output shared = ops::MatMul(s, sensing, predicted.covariance);
  const Output factor =
      ops::Cholesky(s, ops::MatMul(s, shared, sensing, ops::MatMul::TransposeB(true)) +
                           Diagonal(s, kSensors, kSensorVariance));
  const Output surprise =
      ops::MatrixTriangularSolve(s, factor, measurement - ops::MatMul(s, sensing, predicted.mean));
  const Output gain = ops::MatrixTriangularSolve(s, factor, shared);
  const auto transposed = ops::MatMul::TransposeA(true);
  return {predicted.mean + ops::MatMul(s, gain, surprise, transposed),
          predicted.covariance - ops::MatMul(s, gain, gain, transposed)};
}

// `measurements` has a row for each step.
Belief Filter(const Scope& scope, const Output& measurements) {
  const Output steps = ops::Gather(scope, ops::Shape(scope, measurements), 0);
  const FlowResults last = While(
      scope, {0, ops::Fill(scope, {kStates, 1}, 0.0), Diagonal(scope, kStates, kFirstVariance)},
      [&](const Scope& s, const OutputList& v) { return ops::Less(s, v[0], steps); },
      [&](const Scope& s, const OutputList& v) {
        const Output seen = ops::ExpandDims(s, ops::Gather(s, measurements, v[0]), 1);
        const Belief next = Correct(s, Predict(s, {v[1], v[2]}), seen);
        return OutputList{v[0] + 1, next.mean, next.covariance};
      });
  return {last[1], last[2]};
}

absl::Status Run() {
  const Track track = Simulate(50);

  Scope root = Scope::NewRootScope();
  auto measurements = ops::Placeholder(root, DT_DOUBLE, ops::Placeholder::Shape({-1, kSensors}));
  const Belief belief = Filter(root, measurements);
  auto deviations = ops::Sqrt(root, ops::DiagPart(root, belief.covariance));
  std::vector<Tensor> outputs;
  RUNNEL_RETURN_IF_ERROR(
      ClientSession(root).Run({{measurements, MatrixOf<kSensors>(track.measurements)}},
                              {belief.mean, deviations}, &outputs));

  const State fitted = FitAllStates(track.measurements);
  const char* const names[] = {"x", "y", "speed in x", "speed in y"};
  for (int i = 0; i < kStates; ++i) {
    const double estimate = outputs[0].flat<double>()(i);
    std::cout << names[i] << " is " << track.last_state[i] << ", and is estimated at " << estimate
              << " +- " << outputs[1].flat<double>()(i) << "\n";
    if (!(std::abs(estimate - fitted[i]) < 1e-9)) {
      return absl::InternalError("the filter disagrees with the least-squares fit");
    }
  }
  std::cout << "The filter agrees with the least-squares fit to 1e-9\n";
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
