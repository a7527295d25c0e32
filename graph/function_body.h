#pragma once

#include <memory>
#include <vector>

#include "runnel/graph/function_library.h"

namespace runnel::internal {

// A function as a graph. As after any import, its nodes are in no order and are not checked yet.
struct FunctionBody {
  std::unique_ptr<Graph> graph;
  Endpoints arguments;  // Placeholders.
  Endpoints results;
  std::vector<Node*> effects;  // What a call must run, whichever results are used.
};

// Imports the function `name` from the library of `owner`, which must outlive the result.
// `bindings` gives the values of the function's own attrs.
absl::StatusOr<FunctionBody> ImportFunction(const Graph& owner, absl::string_view name,
                                            AttrMap bindings);
// The values that a `func` attr gives those.
absl::StatusOr<AttrMap> BindingsOf(const NameAttrList& function);

}  // namespace runnel::internal
