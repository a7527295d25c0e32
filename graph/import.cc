#include "runnel/graph/import.h"

#include "runnel/graph/function_library.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/node_importer.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/graph/versions.h"

namespace runnel {
namespace internal {
namespace {

void Connect(const Graph& graph, const NodeDef& def, Node& node) {
  NodeSpec& spec = GraphEditor::spec(node);
  for (const std::string& input : def.input()) {
    const TensorName name = ParseTensorName(input);
    Node* source = graph.FindNode(name.node);
    if (!source) {
      GraphEditor::NoteError(node, InvalidArgument("input \"", input, "\" is not in the graph"));
    } else if (name.is_control) {
      spec.control_inputs.push_back(source);
    } else {
      spec.inputs.push_back({source, name.index});
    }
  }
}

absl::Status CheckImportable(const GraphDef& graph_def, const Graph& graph) {
  if (graph_def.versions().min_consumer() > kGraphDefVersion) {
    return InvalidArgument("the graph needs a reader of GraphDef version ",
                           graph_def.versions().min_consumer(), "; Runnel reads up to ",
                           kGraphDefVersion);
  }
  for (const NodeDef& def : graph_def.node()) {
    if (!graph.FindNode(def.name())) continue;
    return Error(absl::StatusCode::kAlreadyExists, "the graph already has a node \"", def.name(),
                 "\"");
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace internal

absl::Status ImportGraphDef(GraphDef graph_def, Graph* graph) {
  RUNNEL_RETURN_IF_ERROR(internal::CheckImportable(graph_def, *graph));
  if (graph_def.has_library()) {
    internal::LibraryOf(*graph).Add(std::move(*graph_def.mutable_library()));
  }
  auto& storage = internal::GraphEditor::storage(*graph);
  storage.has_imports = true;
  const int first = graph->num_nodes();
  internal::MakeRoom(storage.named, graph_def.node_size());
  internal::NodeImporter importer(*graph, internal::LibraryOf(std::as_const(*graph)),
                                  graph_def.versions().producer());
  for (NodeDef& def : *graph_def.mutable_node()) importer.Add(def);
  for (int i = 0; i < graph_def.node_size(); ++i) {
    internal::Connect(*graph, graph_def.node(i), *graph->nodes()[first + i]);
  }
  return absl::OkStatus();
}

}  // namespace runnel
