#include "runnel/ops/node_def/node_builder.h"

#include "runnel/ops/node_def/node_attrs.h"
#include "runnel/proto/node_def.pb.h"

namespace runnel {

NodeBuilder& NodeBuilder::Input(absl::Span<const NodeOut> list) {
  std::vector<NodeDefBuilder::NodeOut> sources;
  for (const auto& [node, index] : list) {
    if (!node || node->output_type(index) == DT_INVALID) {
      status_.Update(InvalidArgument("node \"", node_name(), "\": input ", inputs_.size(),
                                     node ? " names an output that does not exist" : " is null"));
      return *this;
    }
    inputs_.push_back({node, index});
    sources.emplace_back(node->name(), index, node->output_type(index));
  }
  def_.Input(sources);
  return *this;
}

NodeBuilder& NodeBuilder::ControlInput(Node* node) {
  if (!node) status_.Update(InvalidArgument("node \"", node_name(), "\": a control input is null"));
  control_inputs_.push_back(node);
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

absl::Status NodeBuilder::Finalize(Graph* graph, Node** created, bool /*consume*/) const try {
  if (created) *created = nullptr;
  if (!graph) return InvalidArgument("graph must not be null");
  RUNNEL_RETURN_IF_ERROR(status_);
  NodeDef def;
  RUNNEL_RETURN_IF_ERROR(def_.Finalize(&def));
  NodeSpec spec{.name = def.name(),
                .schema = graph->registry().Find(def.op()),
                .inputs = inputs_,
                .control_inputs = control_inputs_,
                .device = def.device()};
  if (!spec.schema) return InvalidArgument("the graph's registry has no op \"", def.op(), "\"");
  for (const auto& entry : def.attr()) {
    RUNNEL_ASSIGN_OR_RETURN(Attribute value, ReadNodeAttr(def, entry.first));
    spec.attrs.Set(entry.first, std::move(value));
  }
  RUNNEL_ASSIGN_OR_RETURN(Node* const node, graph->AddNode(std::move(spec)));
  if (created) *created = node;
  return absl::OkStatus();
} catch (...) {
  return internal::CaughtException();
}

}  // namespace runnel
