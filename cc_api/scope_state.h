// What lies behind a Scope, for the code that adds nodes.
#pragma once

#include <array>
#include <optional>

#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/scope.h"
#include "runnel/graph/node_spec.h"

namespace runnel::internal {

struct GraphState;
struct ScopeContext;

// How the graph of a function that is being built stands to the graph around it.
struct Enclosure {
  std::shared_ptr<GraphState> outer;
  // The placeholder for each tensor of the outer graph that is used, and those tensors in order.
  HashMap<Endpoint, Node*> stand_ins;
  std::vector<Endpoint> captures;
  HashMap<const Node*, Endpoint> sources;  // By placeholder.
  std::vector<Node*> waits;  // The nodes of any graph around it that ops were told to wait for.
  // The reads that stand for variables used bare, each with the variable's value().
  HashMap<const Node*, Node*> bare_reads;
  bool is_finished = false;
};

// What all the scopes of one graph share.
struct GraphState {
  // `name`, or else the first of name_1, name_2... that no node has and that is not reserved.
  std::string UnusedName(std::string name);

  // `value` as an attr. Graphs repeat a few scalars very often, so recent ones are shared.
  Attribute ValueAttr(Tensor&& value);

  // Whether the node is in this graph or in one around it.
  bool Sees(const Node* node) const;
  // What stands here for a tensor that exists and whose node this graph sees.
  Endpoint Capture(const Endpoint& tensor);
  // The reverse: the outermost tensor for which this one stands.
  Endpoint Source(Endpoint tensor) const;
  // What a variable that is used bare gives here. In the root that is `value`, its value(). In a
  // function it is a new read, which FunctionBuilder::SettleBareVariables may move outside.
  Endpoint ReadBare(Node& value);
  // The variable's value(), if `node` is such a read in a lambda that is running. Otherwise null.
  Node* BareVariable(const Node* node) const;
  // A placeholder of which inference knows as much as `like` says.
  Node* AddArgument(const Port& like);

  std::shared_ptr<Graph> graph;
  std::optional<Enclosure> enclosure;  // Of a function.
  GraphState* root = this;
  const OpSchema* const_schema = nullptr;
  absl::Status status;  // Only the root's counts.
  // Of the root: the scope of the branch or loop whose lambda is running, if any is.
  std::shared_ptr<const ScopeContext> innermost;
  // The value() of each variable that, used bare, is read anew here or in a function of this graph.
  HashSet<const Node*> read_in_place;
  HashSet<std::string> reserved_names;       // Such as those of sub-scopes.
  HashMap<std::string, int> last_suffixes;   // Of the names that have needed one.
  std::array<Attribute, 64> recent_scalars;  // By hash.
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

// An error unless `node` is in `graph`. The message goes on from a subject: "is empty".
absl::Status CheckBelongs(const Graph& graph, const Node* node);

// What stands for `tensor` in the graph of `state`. The error goes on from a subject: "is empty".
absl::StatusOr<Endpoint> Reach(GraphState& state, const Endpoint& tensor);

// Adds the Const node that `spec` begins, which takes over `value`.
absl::StatusOr<Node*> AddConst(GraphState& state, NodeSpec&& spec, Tensor&& value);

struct ScopeAccess {
  static GraphState& state(const Scope& scope) { return *scope.context_->state; }
  static const std::shared_ptr<const ScopeContext>& context(const Scope& scope) {
    return scope.context_;
  }
  // The scope that built `op`, without its op name and control dependencies. But within the lambda
  // of a branch or loop, an op from elsewhere gives the scope of that lambda.
  static std::optional<Scope> ScopeOf(const Operation& op);
  // The scope of the lambda that is running for the graph of `op`, if one is.
  static std::optional<Scope> RunningLambda(const Operation& op);
  // A scope with a new graph, for a function that a node of `outer` will call.
  static Scope NewFunctionScope(const Scope& outer);

  // The start of a node, with all that the scope decides.
  static NodeSpec NewSpec(const Scope& scope, const OpSchema* schema,
                          absl::string_view default_name, std::source_location where);
  // The node's Operation; or an empty one, and the error in the scope. The error has its line.
  static Operation Finish(const Scope& scope, const absl::StatusOr<Node*>& node);
};

}  // namespace runnel::internal
