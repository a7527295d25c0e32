// The functions that a call, a branch or a loop runs.
#pragma once

#include <vector>

#include "runnel/graph/functions/function_body.h"
#include "runnel/graph/lowering/inlining_budget.h"

namespace runnel::internal {

bool RunsFunctions(const Node& node);
// How many of its first inputs pick a branch, and so are no arguments.
int NumSelectors(const Node& caller);

// A call's function, the branches, or a loop's body and then its condition. `graph` has the
// library. Each is counted against `budget`, if that is not null, before it is imported.
absl::StatusOr<std::vector<FunctionBody>> ImportFunctionsOf(const Graph& graph, const Node& caller,
                                                            InliningBudget* budget);

}  // namespace runnel::internal
