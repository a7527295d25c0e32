#pragma once

#include <string>
#include <utility>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/functions/function_library.h"

namespace runnel::internal {

// Writes nodes of a graph as a function. The arguments come first.
class FunctionWriter {
 public:
  // `node` has one output, and is not written.
  void AddArgument(std::string name, const Node& node);
  bool IsArgument(const Node& node) const { return arguments_.contains(&node); }
  // With these edges in place of its own.
  void AddNode(const Node& node, absl::Span<const Endpoint> inputs,
               absl::Span<const Node* const> waits);
  void AddResult(const std::string& name, const Endpoint& value);
  // Has each call run `node`. A name that is taken adds nothing.
  void AddEffect(const std::string& name, const Node& node);

  // It has no name yet.
  FunctionDef Finish() && { return std::move(function_); }

 private:
  const std::string& NameOf(const Node& node) const;
  std::string NameOf(const Endpoint& value) const;

  FunctionDef function_;
  HashMap<const Node*, std::string> arguments_;
};

// The function that `graph` computes. `arguments` are nodes of one output, which are left out. A
// call runs `effects` whichever of its results are used.
FunctionDef ExportFunction(const Graph& graph, const std::string& name,
                           absl::Span<Node* const> arguments, absl::Span<const Endpoint> results,
                           absl::Span<Node* const> effects);

}  // namespace runnel::internal
