// Turning a loss into a training step. docs/training.md describes it.
#pragma once

#include <source_location>
#include <variant>
#include <vector>

#include "runnel/cc_api/training/variables.h"

namespace runnel {

// The rules are those of tf.compat.v1.train. A learning rate is a number or a scalar Output, such
// as a placeholder or a schedule.
namespace optimizers {

struct Sgd {
  Input learning_rate = 0.01;
};

struct Momentum {
  Input learning_rate = 0.01;
  double momentum = 0.9;
  bool nesterov = false;
};

struct Adagrad {
  Input learning_rate = 0.01;
  double initial_accumulator = 0.1;
};

struct RmsProp {
  Input learning_rate = 0.001;
  double decay = 0.9;
  double momentum = 0;
  double epsilon = 1e-10;
  bool centered = false;
};

struct Adam {
  Input learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

}  // namespace optimizers

using Optimizer = std::variant<optimizers::Sgd, optimizers::Momentum, optimizers::Adagrad,
                               optimizers::RmsProp, optimizers::Adam>;

// One op that takes a step to lessen the sum of `loss`, by changing the trainable variables on
// which it depends; there must be one. A run that also fetches `loss` gets its value before the
// step. The optimiser's state is in new variables, which are not trainable.
Operation Minimize(const Scope& scope, const Output& loss, const Optimizer& optimizer,
                   std::source_location where = std::source_location::current());
// The same, changing only `variables`, whether they are trainable or not.
Operation Minimize(const Scope& scope, const Output& loss, const Optimizer& optimizer,
                   const std::vector<ResourceVariable>& variables,
                   std::source_location where = std::source_location::current());

// The second half of Minimize, for gradients that are clipped or summed first. No variable changes
// until all gradients are computed. One whose gradient is NoGradient() is left alone.
Operation ApplyGradients(const Scope& scope, const std::vector<Output>& gradients,
                         const Optimizer& optimizer, const std::vector<ResourceVariable>& variables,
                         std::source_location where = std::source_location::current());

}  // namespace runnel
