// Holding a node against its op's signature. Messages do not name the node.
#pragma once

#include "runnel/graph/node.h"
#include "runnel/graph/node_spec.h"

namespace runnel::internal {

// The most inputs, and the most outputs, that a node may have.
inline constexpr int64_t kMaxNodeArity = 1 << 20;

void FillDefaultAttrs(NodeSpec& spec);

// Whether every attr of the signature is present and allowed.
absl::Status CheckAttrs(const NodeSpec& spec);

// Completes the attrs, from the inputs and then from defaults, and checks attrs and inputs.
absl::Status CompleteAndCheck(NodeSpec& spec);

// How many tensors `args` stand for, given attrs that passed CheckAttrs. Saturates past the limit.
int64_t CountTensors(const std::vector<ArgSchema>& args, const AttrMap& attrs);

}  // namespace runnel::internal
