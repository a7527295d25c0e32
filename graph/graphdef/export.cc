// Graphs and nodes as protos.

#include "runnel/base/heap.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/graph/graphdef/versions.h"
#include "runnel/proto/graph.pb.h"

namespace runnel {
namespace {

void NodeToProto(const Node& node, NodeDef& def) {
  def.set_name(node.name());
  def.set_op(node.type_string());
  if (!node.requested_device().empty()) def.set_device(node.requested_device());
  for (const Endpoint& input : node.inputs()) {
    input.index == 0 ? def.add_input(input.node->name()) : def.add_input(input.name());
  }
  for (const Node* input : node.control_inputs()) def.add_input("^" + input->name());
  auto& attrs = *def.mutable_attr();
  for (const auto& [name, value] : node.attrs()) internal::AttributeToProto(value, &attrs[name]);
}

}  // namespace

NodeDef Node::def() const {
  NodeDef def;
  NodeToProto(*this, def);
  return def;
}

void Graph::ToGraphDef(GraphDef* graph_def) const {
  graph_def->Clear();
  graph_def->mutable_node()->Reserve(num_nodes());
  // A NodeDef with an attr or two is a dozen small allocations.
  constexpr size_t kBytesPerNode = 1000;
  constexpr int kNodesAtOnce = internal::kMaxExpectedBytes / kBytesPerNode;
  for (const Node* node : nodes()) {
    if (node->id() % kNodesAtOnce == 0) {
      internal::ExpectSmallAllocations((num_nodes() - node->id()) * kBytesPerNode);
    }
    NodeToProto(*node, *graph_def->add_node());
  }
  if (storage_->library) *graph_def->mutable_library() = storage_->library->proto();
  graph_def->mutable_versions()->set_producer(internal::kGraphDefVersion);
}

}  // namespace runnel
