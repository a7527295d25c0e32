#pragma once

#include <string>

#include "runnel/tests/fuzz/mutator.h"

namespace runnel::fuzz {

// Changes a serialized GraphDef: any field, or an edge, an op or a type in the graph or a function.
std::string MutateGraph(std::string input, Mutator& mutator);

}  // namespace runnel::fuzz
