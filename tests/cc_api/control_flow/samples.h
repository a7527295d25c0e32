// Functions of a vector of three doubles, written with branches, loops and lists. Their gradients
// are held against finite differences, and TensorFlow is given their graphs to run.
#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/scope.h"

namespace runnel::test {

struct Sample {
  std::string name;
  // Variables are made so that InitializeVariables finds them. Random ops are seeded.
  Output (*build)(const Scope& scope, const Output& x);
};

std::vector<Sample> FlowSamples();

// A point at which every sample is smooth.
Tensor SamplePoint();

// The gradient for `x` of the sum of `y`. An error goes to the scope.
Output GradientOf(const Scope& scope, const Output& y, const Output& x);

}  // namespace runnel::test
