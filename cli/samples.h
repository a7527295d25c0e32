// The sample inputs of `quantize`.
#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/models/quantizing.h"
#include "runnel/cli/command_line.h"

namespace runnel::cli {

// `tensors` has the graph's name for each feed. Each feed of one input gives a further sample, or
// several if it stacks them along its first axis. An input with only one has it in every sample.
absl::StatusOr<QuantizeOptions::Samples> ReadSamples(const std::vector<Binding>& feeds,
                                                     const std::vector<std::string>& tensors,
                                                     const Signature& signature);

// Inputs as `bench` makes them up. An error if the model does not run on them.
absl::StatusOr<Session::NamedTensors> InventSample(const Session& session,
                                                   const Signature& signature);

}  // namespace runnel::cli
