// Where trials start. Random inputs seldom get past a shape function, so most start from a node
// that TensorFlow has accepted.
#pragma once

#include <vector>

#include "runnel/tests/robustness/odd_values.h"
#include "runnel/tests/robustness/trial.h"

namespace runnel::robustness {

// A node of the op from one of the smallest recorded cases that have one, with what makes and reads
// its state. Sometimes, and always if there is no such case, a node made from the signature alone.
Trial ExampleOf(const OpSchema& op, Dice& dice);

}  // namespace runnel::robustness
