// What the model, the quantiser and the command all do with signatures.
#pragma once

#include <string>
#include <vector>

#include "runnel/executor/session.h"
#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel::internal {

// A tensor for each of the signature's inputs, in order: the one given for its key, or its default.
absl::StatusOr<std::vector<Tensor>> FeedsFor(const Signature& signature,
                                             const Session::NamedTensors& given);

// Whether FeedsFor succeeds, and gives tensors of the inputs' types and shapes.
bool Accepts(const Signature& signature, const Session::NamedTensors& given);

// From the placeholders that `fetches` need to those, in their order. Each key is the tensor's
// name.
absl::StatusOr<Signature> SignatureFor(const Graph& graph, const std::vector<std::string>& fetches);

// Without defaults and scales.
SignatureDef AsProto(const Signature& signature);

}  // namespace runnel::internal
