#pragma once

#include "runnel/tests/robustness/odd_values.h"
#include "runnel/tests/robustness/trial.h"

namespace runnel::robustness {

// Makes one to three changes to the graph, and chooses how its tensors are supplied and how it
// runs.
void Mutate(Trial& trial, Dice& dice);

}  // namespace runnel::robustness
