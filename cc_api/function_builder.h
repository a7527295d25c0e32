// Building a function of the graph's library with a Scope.
#pragma once

#include <source_location>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/scope.h"
#include "runnel/graph/node_spec.h"

namespace runnel {
class FunctionDef;
}

namespace runnel::internal {

inline Endpoint EndpointOf(const Output& output) { return {output.node(), output.index()}; }

// What a function is built for.
enum class Purpose {
  // Its stateful nodes run, in order.
  kUser,
  // Only what its results need runs, since it holds copies of nodes that have run already.
  kGradient,
};

// Adds `function` to the graph's library, and gives its name: `role`, and a hash of its contents.
std::string AddToLibrary(Graph& graph, absl::string_view role, FunctionDef function);

// Errors go to the scope. Once that has failed, only scope() and Trace may be called.
class FunctionBuilder {
 public:
  // `role` says which part of its node the function is: "body", "then". `where` is the user's line.
  FunctionBuilder(const Scope& outer, std::string role, Purpose purpose,
                  std::source_location where);
  FunctionBuilder(const FunctionBuilder&) = delete;
  FunctionBuilder& operator=(const FunctionBuilder&) = delete;
  ~FunctionBuilder();

  const Scope& scope() const { return scope_; }
  // `tensor`, as an Output that works with the operators.
  Output ToOutput(const Endpoint& tensor) const;

  // The function's arguments are these, and then those for the outer tensors that it uses.
  Output AddArgument(const Port& like);

  // Calls `build`, which gives the first results. Meanwhile operators build in this function.
  void Trace(absl::FunctionRef<OutputList()> build);
  const Endpoints& results() const { return results_; }
  void AddResult(const Endpoint& tensor) { results_.push_back(tensor); }

  // In the written function, whatever reads `tensor` reads `replacement`, which this graph sees.
  void Replace(const Endpoint& tensor, const Output& replacement);
  // It is an error, with this status, if the written function needs `node`.
  void Forbid(const Node* node, absl::Status status) { forbidden_[node] = std::move(status); }

  // What the results need from stateful nodes, and so could not be computed again. Handles of
  // resources are left out.
  Endpoints UnrepeatableValues() const;
  bool HasState() const;
  // Appends the handles that its nodes with effects take, as the outermost graph knows them.
  void CollectWrittenHandles(HashSet<Endpoint>& handles) const;
  // Leaves a variable that was used bare to be read in place if it may be one of `written`. Any
  // other is read outside, once.
  void SettleBareVariables(const HashSet<Endpoint>& written);
  // Appends the outer tensors that the written function will use, unless they are there already.
  void CollectCaptures(Endpoints& captures) const;
  // Makes the function give these outer tensors back, after its other results.
  void PassThrough(const Endpoints& captures);
  // The outer nodes that the function's caller must wait for.
  std::vector<Operation> Waits() const;

  // Adds the function to the library, with an argument for each of `captures`, and gives its name.
  std::string Write(const Endpoints& captures);

 private:
  [[gnu::noinline]] void TakeResults(const OutputList& results);
  Endpoint Replaced(const Endpoint& tensor) const;
  std::vector<Node*> Needed(bool with_effects) const;

  const Scope scope_;
  const std::string role_;
  const Purpose purpose_;
  const std::source_location where_;
  std::vector<Node*> arguments_;
  Endpoints results_;
  HashMap<Endpoint, Endpoint> replacements_;
  HashMap<const Node*, absl::Status> forbidden_;
};

}  // namespace runnel::internal
