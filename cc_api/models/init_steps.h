// A model's init op, which usually only gathers an initialiser for each of its resources.
#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/models/resource_needs.h"
#include "runnel/executor/session.h"

namespace runnel::internal {

// The parts of `init_ops` that a model with these needs cannot do without: those that set up a
// resource in use, and those of known ops that set up none, such as an assertion.
std::vector<std::string> NeededInitSteps(const Graph& graph, const std::vector<Node*>& init_ops,
                                         const ResourceNeeds& needs);

// Runs `init_ops`. If that fails, runs each part alone, and fails only if a needed one does. The
// tables that the others should have filled keep the reason.
absl::Status RunInitOps(const Session& session, const std::vector<Node*>& init_ops,
                        const ResourceNeeds& needs, const RunOptions& options);

}  // namespace runnel::internal
