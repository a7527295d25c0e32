// Building the nodes that run functions, together with those functions. Each takes the stateless
// form of its op where it can, and gives an empty Operation if the scope fails.
//
// A user's function also hands out what its results need from stateful nodes: a branch as more
// results, and a loop in lists to which each iteration adds. Gradients compute everything else
// again, and find these by their form. A run that does not need them does not keep them.
#pragma once

#include <functional>

#include "runnel/cc_api/control_flow.h"
#include "runnel/cc_api/function_builder.h"

namespace runnel::internal {

using BranchTracer = std::function<OutputList(FunctionBuilder& function)>;
using LoopTracer =
    std::function<OutputList(FunctionBuilder& function, const OutputList& variables)>;

// `op` is "If" or "Case"; or it is "PartitionedCall", which has one branch and no selector.
FlowResults BuildBranches(const Scope& scope, absl::string_view op, const InputList& selector,
                          const std::vector<BranchTracer>& branches, Purpose purpose,
                          std::source_location where = std::source_location::current());

FlowResults BuildLoop(const Scope& scope, const OutputList& initial, const LoopTracer& condition,
                      const LoopTracer& body, Purpose purpose,
                      std::source_location where = std::source_location::current());

// An error, which calls the tensor `name`, unless it may be a bool scalar.
absl::Status CheckCondition(DataType type, const PartialShape& shape, absl::string_view name);

// An empty list for tensors of `type` and of any shape.
Output NewRecord(const Scope& scope, DataType type);

}  // namespace runnel::internal
