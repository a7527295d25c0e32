// What lies behind a Scope, for the code that adds nodes.
#pragma once

#include <array>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "runnel/cc_api/scope.h"

namespace runnel::internal {

// What a root scope shares with all that derive from it.
struct GraphState {
  // `name`, or else the first of name_1, name_2... that no node has and that is not reserved.
  std::string UnusedName(std::string name);

  // `value` as an attr. Graphs repeat a few scalars very often, so recent ones are shared.
  Attribute ValueAttr(Tensor&& value);

  std::shared_ptr<Graph> graph;
  const OpSchema* const_schema = nullptr;
  absl::Status status;
  absl::flat_hash_set<std::string> reserved_names;      // Such as those of sub-scopes.
  absl::flat_hash_map<std::string, int> last_suffixes;  // Of the names that have needed one.
  std::array<Attribute, 64> recent_scalars;             // By hash.
};

// The part of a scope that its Operations keep. It holds no Operation, so that a long chain of
// control dependencies is not freed by recursion.
struct ScopeContext {
  std::shared_ptr<GraphState> state;
  std::string prefix;  // Empty, or with a slash at its end.
  std::string device;
  std::vector<std::string> colocation;  // The value of the attr "_class".
  bool exit_on_error = false;
};

// Adds the Const node that `spec` begins, which takes over `value`.
absl::StatusOr<Node*> AddConst(GraphState& state, NodeSpec&& spec, Tensor&& value);

struct ScopeAccess {
  static GraphState& state(const Scope& scope) { return *scope.context_->state; }
  // The scope that built `op`, without its op name and control dependencies.
  static std::optional<Scope> ScopeOf(const Operation& op);

  // The start of a node, with all that the scope decides.
  static NodeSpec NewSpec(const Scope& scope, const OpSchema* schema,
                          absl::string_view default_name, std::source_location where);
  // The node's Operation; or an empty one, and the error in the scope. The error has its line.
  static Operation Finish(const Scope& scope, const absl::StatusOr<Node*>& node);
};

}  // namespace runnel::internal
