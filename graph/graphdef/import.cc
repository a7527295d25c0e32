#include "runnel/graph/graphdef/import.h"

#include <memory>
#include <type_traits>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graphdef/diagnoses.h"
#include "runnel/graph/graphdef/node_importer.h"
#include "runnel/graph/graphdef/versions.h"
#include "runnel/graph/tensor_name.h"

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

// A graph as it was at some time, to which it can return without allocating.
class Snapshot {
 public:
  explicit Snapshot(Graph& graph)
      : storage_(GraphEditor::storage(graph)),
        nodes_(storage_.nodes.size()),
        schemas_(storage_.own_schemas.size()),
        library_(storage_.library),
        library_extent_(library_ ? library_->extent() : FunctionLibrary::Extent()) {}

  void Restore() const {
    while (storage_.nodes.size() > nodes_) {
      storage_.named.erase(absl::string_view(storage_.nodes.back()->name()));
      storage_.nodes.pop_back();
      storage_.owned.RemoveLast();
    }
    while (storage_.own_schemas.size() > schemas_) storage_.own_schemas.pop_back();
    storage_.library = library_;
    if (library_) library_->ShrinkTo(library_extent_);
  }

 private:
  using Storage = std::remove_reference_t<decltype(GraphEditor::storage(std::declval<Graph&>()))>;

  Storage& storage_;
  const size_t nodes_;
  const size_t schemas_;
  const std::shared_ptr<FunctionLibrary> library_;
  const FunctionLibrary::Extent library_extent_;
};

void AddAll(GraphDef& graph_def, Graph& graph) {
  if (graph_def.has_library()) LibraryOf(graph).Add(std::move(*graph_def.mutable_library()));
  const int first = graph.num_nodes();
  MakeRoom(GraphEditor::storage(graph).named, graph_def.node_size());
  NodeImporter importer(graph, LibraryOf(std::as_const(graph)), graph_def.versions().producer());
  for (NodeDef& def : *graph_def.mutable_node()) importer.Add(def);
  for (int i = 0; i < graph_def.node_size(); ++i) {
    Connect(graph, graph_def.node(i), *graph.nodes()[first + i]);
  }
  for (Node* node : absl::MakeConstSpan(graph.nodes()).subspan(first)) {
    GraphEditor::NoteError(*node, CheckIsNotBadlyFrozen(*node));
  }
  GraphEditor::storage(graph).has_imports = true;
}

}  // namespace
}  // namespace internal

absl::Status ImportGraphDef(GraphDef graph_def, Graph* graph) {
  const internal::Snapshot before(*graph);
  try {
    RUNNEL_RETURN_IF_ERROR(internal::CheckImportable(graph_def, *graph));
    internal::AddAll(graph_def, *graph);
    return absl::OkStatus();
  } catch (...) {
    before.Restore();
    return internal::CaughtException();
  }
}

}  // namespace runnel
