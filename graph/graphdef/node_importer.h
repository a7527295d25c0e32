#pragma once

#include <string>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/graph/node_spec.h"

namespace runnel::internal {

// Turns NodeDefs into nodes that have no edges yet. A fault is noted in its node.
class NodeImporter {
 public:
  // `bindings` gives the values of attr placeholders, which only functions have.
  NodeImporter(Graph& graph, const FunctionLibrary& library, int producer, AttrMap bindings = {})
      : graph_(graph), library_(library), producer_(producer), bindings_(std::move(bindings)) {}

  // Takes over what it can of `def`, but leaves its inputs.
  Node& Add(NodeDef& def);
  // These two fill no map of Protocol Buffers, which a failed allocation would leave corrupt.
  Node& AddCopy(const NodeDef& def);
  Node& AddPlaceholder(const std::string& name, DataType type);

 private:
  const OpSchema* Schema(const std::string& op);
  // `attrs` is a NodeDef's map, whose values are taken unless it is const.
  template <typename Attrs>
  Node& AddNode(NodeSpec spec, Attrs& attrs);
  template <typename Attrs>
  absl::Status ReadAttrs(Attrs& attrs, NodeSpec& spec) const;

  Graph& graph_;
  const FunctionLibrary& library_;
  const int producer_;
  const AttrMap bindings_;
  HashMap<std::string, const OpSchema*> schemas_;
  int64_t unusual_outputs_ = 0;
};

}  // namespace runnel::internal
