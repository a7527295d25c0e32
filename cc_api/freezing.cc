#include "runnel/cc_api/freezing.h"

#include <string>

#include "absl/container/flat_hash_map.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/graph/node_name.h"
#include "runnel/graph/tensor_name.h"

namespace runnel {
namespace {

void MakeIdentity(const std::string& input, DataType type, NodeDef& node) {
  node.set_op("Identity");
  node.add_input(input);
  node.clear_attr();
  (*node.mutable_attr())["T"].set_type(type);
}

}  // namespace

absl::StatusOr<GraphDef> FreezeSignature(const Session& session, const Signature& signature) {
  RUNNEL_ASSIGN_OR_RETURN(GraphDef frozen, session.Freeze(internal::TensorNames(signature)));
  absl::flat_hash_map<std::string, NodeDef*> nodes;
  for (NodeDef& node : *frozen.mutable_node()) nodes.emplace(node.name(), &node);
  const auto add_node = [&](const std::string& name) -> NodeDef* {
    if (!internal::IsValidNodeName(name) || nodes.contains(name)) return nullptr;
    NodeDef* node = nodes[name] = frozen.add_node();
    node->set_name(name);
    return node;
  };

  for (const Signature::Entry& input : signature.inputs) {
    const auto fed = nodes.find(internal::ParseTensorName(input.tensor.name).node);
    if (fed == nodes.end() || fed->second->op() != "Placeholder") continue;
    NodeDef& placeholder = *fed->second;
    NodeDef* by_key = add_node(input.key);
    if (!by_key) continue;
    by_key->set_op("Placeholder");
    *by_key->mutable_attr() = placeholder.attr();
    MakeIdentity(input.key, by_key->attr().at("dtype").type(), placeholder);
  }
  for (const Signature::Entry& output : signature.outputs) {
    RUNNEL_ASSIGN_OR_RETURN(const DataType type, TensorType(*session.graph(), output.tensor.name));
    if (NodeDef* by_key = add_node(output.key))
      MakeIdentity(output.tensor.name, BaseType(type), *by_key);
  }
  return frozen;
}

CallableOptions internal::TensorNames(const Signature& signature) {
  CallableOptions names;
  for (const Signature::Entry& input : signature.inputs) names.add_feed(input.tensor.name);
  for (const Signature::Entry& output : signature.outputs) names.add_fetch(output.tensor.name);
  return names;
}

}  // namespace runnel
