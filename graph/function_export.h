#pragma once

#include <string>

#include "runnel/graph/function_library.h"

namespace runnel::internal {

// The function that `graph` computes. `arguments` are nodes of one output, which are left out. A
// call runs `effects` whichever of its results are used.
FunctionDef ExportFunction(const Graph& graph, const std::string& name,
                           absl::Span<Node* const> arguments, absl::Span<const Endpoint> results,
                           absl::Span<Node* const> effects);

}  // namespace runnel::internal
