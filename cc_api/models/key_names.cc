#include "runnel/cc_api/models/key_names.h"

#include <map>
#include <set>
#include <string>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/graph/node_name.h"
#include "runnel/graph/tensor_name.h"

namespace runnel::internal {
namespace {

void MakeIdentity(const std::string& input, DataType type, NodeDef& node) {
  node.set_op("Identity");
  node.add_input(input);
  node.clear_attr();
  (*node.mutable_attr())["T"].set_type(BaseType(type));
}

// Gives a signature's keys to nodes of a graph.
class KeyNamer {
 public:
  // Renames the nodes that have a key's name but are not its tensor, or else a fetch by that key
  // would quietly give another value.
  KeyNamer(const Signature& signature, GraphDef& graph) : graph_(graph) {
    for (NodeDef& node : *graph.mutable_node()) nodes_.emplace(node.name(), &node);
    for (const auto* entries : {&signature.inputs, &signature.outputs}) {
      for (const Signature::Entry& entry : *entries) {
        if (!keys_.insert(entry.key).second) continue;
        const TensorName tensor = ParseTensorName(entry.tensor.name);
        if (nodes_.contains(entry.key) && (tensor.node != entry.key || tensor.index != 0)) {
          new_names_[entry.key];
        }
      }
    }
    for (auto& [key, name] : new_names_) {
      for (name = key; nodes_.contains(name) || keys_.contains(name);) name += "_1";
      NodeDef* node = nodes_.extract(key).mapped();
      node->set_name(name);
      nodes_.emplace(name, node);
    }
    for (NodeDef& node : *graph.mutable_node()) {
      for (std::string& input : *node.mutable_input()) input = Renamed(input);
    }
  }

  // The key becomes the Placeholder, and the old one a copy of it.
  void AddInput(const Signature::Entry& input) {
    const std::string name = Renamed(input.tensor.name);
    const auto fed = nodes_.find(ParseTensorName(name).node);
    if (fed == nodes_.end() || !fed->second->op().starts_with("Placeholder")) return;
    NodeDef& placeholder = *fed->second;
    if (input.default_value.IsInitialized()) SetDefault(input.default_value, placeholder);
    NodeDef* by_key = AddNode(input.key);
    if (!by_key) return;
    by_key->set_op(placeholder.op());
    by_key->mutable_input()->Swap(placeholder.mutable_input());
    *by_key->mutable_attr() = placeholder.attr();
    MakeIdentity(input.key, by_key->attr().at("dtype").type(), placeholder);
  }

  void AddOutput(const Signature::Entry& output, DataType type) {
    if (NodeDef* by_key = AddNode(output.key))
      MakeIdentity(Renamed(output.tensor.name), type, *by_key);
  }

 private:
  void SetDefault(const Tensor& value, NodeDef& placeholder) {
    if (placeholder.input_size() > 0 || value.dtype() != placeholder.attr().at("dtype").type())
      return;
    std::string name = placeholder.name() + "/default";
    while (nodes_.contains(name) || keys_.contains(name)) name += "_1";
    NodeDef* constant = AddNode(name);
    if (!constant) return;
    constant->set_op("Const");
    (*constant->mutable_attr())["dtype"].set_type(value.dtype());
    value.AsProtoField((*constant->mutable_attr())["value"].mutable_tensor());
    placeholder.set_op("PlaceholderWithDefault");
    placeholder.add_input(name);
  }

  std::string Renamed(std::string input) const {
    const TensorName name = ParseTensorName(input);
    const auto found = new_names_.find(std::string(name.node));
    if (found != new_names_.end()) input.replace(name.is_control, name.node.size(), found->second);
    return input;
  }

  NodeDef* AddNode(const std::string& name) {
    if (!IsValidNodeName(name) || nodes_.contains(name)) return nullptr;
    NodeDef* node = nodes_[name] = graph_.add_node();
    node->set_name(name);
    return node;
  }

  GraphDef& graph_;
  HashMap<std::string, NodeDef*> nodes_;
  std::set<std::string> keys_;
  std::map<std::string, std::string> new_names_;
};

}  // namespace

absl::Status NameByKeys(const Signature& signature, const Graph& source, GraphDef& frozen) {
  KeyNamer namer(signature, frozen);
  for (const Signature::Entry& input : signature.inputs) namer.AddInput(input);
  for (const Signature::Entry& output : signature.outputs) {
    RUNNEL_ASSIGN_OR_RETURN(const DataType type, TensorType(source, output.tensor.name));
    namer.AddOutput(output, type);
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
