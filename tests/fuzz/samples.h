// What several targets make their seeds from.
#pragma once

#include <string>
#include <vector>

#include "runnel/tensor/tensor.h"

namespace runnel::fuzz {

// Of every type: a scalar, a vector, an array of rank 3, and an empty one.
std::vector<Tensor> SampleTensors();

// The distinct strings, short enough for seeds, that the recorded cases with this op are fed.
std::vector<std::string> RecordedStrings(const std::string& family, absl::string_view op);

}  // namespace runnel::fuzz
