#include "runnel/compat/node_builder.h"

#include <algorithm>

#include "runnel/proto/node_def.pb.h"

namespace tensorflow {

using runnel::InvalidArgument;

NodeBuilder& NodeBuilder::Input(absl::Span<const NodeOut> list) {
  std::vector<NodeDefBuilder::NodeOut> named;
  for (const auto& [node, index] : list) {
    if (!node || node->output_type(index) == runnel::DT_INVALID) {
      status_.Update(InvalidArgument("node \"", node_name(), "\": an input ",
                                     node ? "names an output that does not exist" : "is null"));
      return *this;
    }
    sources_.push_back(node);
    named.emplace_back(node->name(), index, node->output_type(index));
  }
  def_.Input(named);
  return *this;
}

NodeBuilder& NodeBuilder::ControlInput(Node* node) {
  if (!node) {
    status_.Update(InvalidArgument("node \"", node_name(), "\": a control input is null"));
    return *this;
  }
  sources_.push_back(node);
  def_.ControlInput(node->name());
  return *this;
}

NodeBuilder& NodeBuilder::ControlInputs(absl::Span<Node* const> nodes) {
  for (Node* node : nodes) ControlInput(node);
  return *this;
}

NodeBuilder& NodeBuilder::Device(absl::string_view device) {
  def_.Device(device);
  return *this;
}

absl::Status NodeBuilder::Finalize(Graph* graph, Node** created, bool /*consume*/) const {
  if (created) *created = nullptr;
  if (!graph) return InvalidArgument("graph must not be null");
  RUNNEL_RETURN_IF_ERROR(status_);
  if (!std::ranges::all_of(sources_, [&](const Node* node) { return graph->Contains(node); })) {
    return InvalidArgument("node \"", node_name(), "\": an input belongs to another graph");
  }
  runnel::NodeDef def;
  RUNNEL_RETURN_IF_ERROR(def_.Finalize(&def));
  RUNNEL_ASSIGN_OR_RETURN(Node* const node, graph->AddNode(def));
  if (created) *created = node;
  return absl::OkStatus();
}

}  // namespace tensorflow
