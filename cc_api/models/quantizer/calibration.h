#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/models/quantizer/integer_plan.h"
#include "runnel/cc_api/models/quantizer/samples.h"
#include "runnel/cc_api/models/quantizing.h"

namespace runnel::internal::quantizer {

// By IntegerPlan::Activation::group.
using Scales = std::vector<Quantization>;

// Runs the float subgraph on the samples, and spreads the 256 values of int8 over the range that
// each group takes, so that 0 is one of them. A value that is not finite is an error.
absl::StatusOr<Scales> Calibrate(const Subgraph& subgraph, const IntegerPlan& plan,
                                 const std::vector<std::string>& feed_names, const Feeds& samples,
                                 const QuantizeOptions& options);

}  // namespace runnel::internal::quantizer
