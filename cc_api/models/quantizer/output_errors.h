#pragma once

#include <vector>

#include "runnel/cc_api/models/quantizer/samples.h"
#include "runnel/cc_api/models/quantizing.h"

namespace runnel::internal::quantizer {

// Runs both on the samples, by the names of the signature's tensors. Empty if there are no samples.
absl::StatusOr<std::vector<OutputError>> MeasureErrors(const Session& model,
                                                       const GraphDef& quantized,
                                                       const Signature& signature,
                                                       const Feeds& samples,
                                                       const QuantizeOptions& options);

}  // namespace runnel::internal::quantizer
