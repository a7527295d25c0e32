#pragma once

#include <memory>
#include <vector>

#include "runnel/graph/functions/function_library.h"

namespace runnel::internal {

// A function as a graph. As after any import, its nodes are in no order and are not checked yet.
struct FunctionBody {
  std::unique_ptr<Graph> graph;
  Endpoints arguments;  // Placeholders.
  Endpoints results;
  std::vector<Node*> effects;  // What a call must run, whichever results are used.
};

// TensorFlow's Python sets this attr of an If, a Case or a While. Such a node, like a
// PartitionedCall, runs only the effects that its functions list in control_ret. Without it they
// run all their stateful nodes, as does a function that a node names as its op.
inline constexpr char kInlinedAttr[] = "_lower_using_switch_merge";

// Imports the function `name`, as `caller` runs it, from the library of `owner`, which must outlive
// the result. `bindings` gives the values of the function's own attrs.
absl::StatusOr<FunctionBody> ImportFunction(const Graph& owner, const Node& caller,
                                            absl::string_view name, AttrMap bindings);
// The values that a `func` attr gives those.
absl::StatusOr<AttrMap> BindingsOf(const NameAttrList& function);

}  // namespace runnel::internal
