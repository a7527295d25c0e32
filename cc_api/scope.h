#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "runnel/cc_api/input.h"
#include "runnel/graph/graph.h"

namespace runnel {

struct CompositeOpScopes;

// Where and how ops are built. A root scope and all that derive from it share one graph and one
// status. The first error sticks, with the file and line of the call that failed; after it, ops
// build nothing and give empty Outputs. So it is enough to check once, at the end.
//
// Scopes that share a graph must not be used from several threads at once.
class Scope {
 public:
  // A scope with a new, empty graph.
  static Scope NewRootScope();

  Scope(const Scope& other);
  Scope& operator=(const Scope& other);
  ~Scope();

  // Each of these leaves this scope as it is, and gives one that differs in one way.

  // Names begin with "name/"; with "name_1/" if that is taken, and so on.
  Scope NewSubScope(absl::string_view name) const;
  // Ops are named by joining the strings and numbers, not after their type. A name that is taken
  // gets a suffix: "_1", "_2".
  template <typename... Fragments>
  Scope WithOpName(const Fragments&... fragments) const {
    return Named(internal::Text(fragments...));
  }
  // Ops also wait for these.
  Scope WithControlDependencies(absl::Span<const Operation> operations) const;
  Scope WithControlDependencies(const Output& output) const;
  Scope WithNoControlDependencies() const;
  // Devices and colocation are kept for files. Everything runs on the CPU.
  Scope WithDevice(absl::string_view device) const;
  Scope ColocateWith(const Operation& op) const;
  Scope ColocateWith(const Output& output) const { return ColocateWith(output.op()); }
  Scope ClearColocation() const;
  // An error in the new scope, or in one derived from it, is printed and ends the program.
  Scope ExitOnError() const;

  bool ok() const;
  absl::Status status() const;
  // Keeps the first error.
  void UpdateStatus(const absl::Status& status,
                    std::source_location where = std::source_location::current()) const;

  // Takes the name that the next op would get, so that no op gets it by chance.
  std::string GetUniqueNameForOp(absl::string_view default_name) const;
  // For a function that builds several ops but should be named like one.
  CompositeOpScopes GetCompositeOpScopes(absl::string_view default_name) const;
  const std::vector<Operation>& control_deps() const { return control_deps_; }

  // ImportGraphDef may add to the graph, and ops may then be built on what it added.
  Graph* graph() const;
  std::shared_ptr<Graph> graph_as_shared_ptr() const;
  // The graph's tensor "node" or "node:index", whatever this scope's prefix. If there is none, the
  // scope fails.
  Output FindOutput(absl::string_view name,
                    std::source_location where = std::source_location::current()) const;

  // Returns the scope's error, if it has one.
  absl::Status ToGraphDef(GraphDef* graph_def) const;
  // The same, and imports the nodes into `graph`.
  absl::Status ToGraph(Graph* graph) const;

  // Gives the node of a tensorflow::NodeBuilder this scope's control dependencies, device and
  // colocation.
  template <typename Builder>
  void UpdateBuilder(Builder* builder) const {
    for (const Operation& op : control_deps_) builder->ControlInput(op.node());
    if (!device().empty()) builder->Device(device());
    if (!colocation().empty()) builder->Attr("_class", colocation());
  }
  // A node's shapes are inferred as it is added, so this only returns the scope's status.
  absl::Status DoShapeInference(Node* /*node*/) const { return status(); }

 private:
  friend struct internal::ScopeAccess;

  explicit Scope(std::shared_ptr<const internal::ScopeContext> context);

  Scope Named(std::string op_name) const;
  Scope With(internal::ScopeContext context) const;
  std::string NameForOp(absl::string_view default_name) const;
  const std::string& device() const;
  const std::vector<std::string>& colocation() const;

  std::shared_ptr<const internal::ScopeContext> context_;
  std::string op_name_;
  bool owns_op_name_ = false;  // Whether `op_name_` was set aside for this scope.
  std::vector<Operation> control_deps_;
};

struct CompositeOpScopes {
  Scope child;  // For the inner ops, which are named "name/...".
  Scope last;   // For the op that gives the result, which is named "name".
};

}  // namespace runnel
