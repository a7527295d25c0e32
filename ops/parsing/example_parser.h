// The kernel of every op that parses Examples.
#pragma once

#include <string>
#include <vector>

#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// How one feature's values are given. Each layout has its outputs in this order.
enum class FeatureLayout {
  kDense,   // Values; for a feature list, perhaps also each example's number of steps.
  kPadded,  // Values, in any number of blocks, padded with the default to the batch's largest.
  kSparse,  // Indices, values and the dense shape.
  kRagged,  // Values and row splits; for a feature list, the outer and then the inner splits.
};

struct WantedFeature {
  std::string key;
  DataType type = DT_INVALID;
  FeatureLayout layout = FeatureLayout::kDense;
  bool is_list = false;  // It is a feature list of a SequenceExample, with a Feature for each step.
  TensorShape block;     // What a dense example or step holds, or a padded one any number of.
  int default_input = -1;
  bool is_required = false;
  DataType split_type = DT_INT64;
  int outputs[3] = {-1, -1, -1};
};

// Input 0 holds the serialized examples: a vector, or a scalar for outputs with no batch dimension.
// `names_input`, unless it is -1, is empty or has a name for each, which errors then give.
Kernel MakeExampleParser(KernelSetup& s, std::vector<WantedFeature> features, int names_input);

}  // namespace runnel::internal
