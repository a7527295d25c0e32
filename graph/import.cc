#include "runnel/graph/import.h"

#include "absl/container/flat_hash_map.h"
#include "runnel/graph/attr_proto.h"
#include "runnel/graph/function_library.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/node_check.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/graph/versions.h"

namespace runnel {
namespace internal {
namespace {

// Both bound what a node that is never run can cost.
constexpr int kMaxAttrs = 1024;
constexpr int64_t kMaxOutputsTypedOnImport = 1024;

class Importer {
 public:
  Importer(Graph& graph, int producer) : graph_(graph), producer_(producer) {}

  void AddNode(NodeDef& def) {
    Node& node = *GraphEditor::Append(graph_, {.name = std::move(*def.mutable_name()),
                                               .schema = Schema(def.op()),
                                               .device = std::move(*def.mutable_device())});
    const auto [twin, is_first] = GraphEditor::storage(graph_).named.emplace(&node);
    if (!is_first) GraphEditor::NoteError(*twin->node, InvalidArgument("two nodes have this name"));
    GraphEditor::NoteError(node, ReadAttrs(def, GraphEditor::spec(node)));
    // Whatever else is wrong is found again when a run needs the node.
    if (CheckAttrs(node.spec()).ok() &&
        CountTensors(node.schema().outputs, node.attrs()) <= kMaxOutputsTypedOnImport) {
      GraphEditor::MakePorts(node);
    }
  }

  void Connect(const NodeDef& def, Node& node) {
    NodeSpec& spec = GraphEditor::spec(node);
    for (const std::string& input : def.input()) {
      const TensorName name = ParseTensorName(input);
      Node* source = graph_.FindNode(name.node);
      if (!source) {
        GraphEditor::NoteError(node, InvalidArgument("input \"", input, "\" is not in the graph"));
      } else if (name.is_control) {
        spec.control_inputs.push_back(source);
      } else {
        spec.inputs.push_back({source, name.index});
      }
    }
  }

 private:
  const OpSchema* Schema(const std::string& op) {
    const OpSchema*& schema = schemas_[op];
    if (schema) return schema;
    schema = graph_.registry().Find(op);
    if (schema && !schema->is_internal()) return schema;
    return schema = &GraphEditor::storage(graph_).own_schemas.emplace_back(
               OpSchema{.name = op, .status = absl::NotFoundError("Runnel has no such op")});
  }

  absl::Status ReadAttrs(NodeDef& def, NodeSpec& spec) const {
    if (def.attr_size() > kMaxAttrs) {
      return InvalidArgument("has ", def.attr_size(), " attrs; the limit is ", kMaxAttrs);
    }
    spec.attrs.reserve(std::max<size_t>(def.attr_size(), spec.schema->attrs.size()));
    absl::Status status;
    for (auto& [name, proto] : *def.mutable_attr()) {
      absl::StatusOr<Attribute> value = AttributeFromProto(std::move(proto));
      if (value.ok()) {
        spec.attrs.Set(name, *std::move(value));
      } else {
        status.Update(WithContext(value.status(), Text("attr \"", name, "\"")));
      }
    }
    FillDefaultAttrs(spec);
    if (producer_ <= kLastVersionWithoutScalarPlaceholders && def.op() == "Placeholder" &&
        spec.attrs["shape"].Shape().rank() == 0) {
      spec.attrs.Set("shape", PartialShape());
    }
    return status;
  }

  Graph& graph_;
  const int producer_;
  absl::flat_hash_map<std::string, const OpSchema*> schemas_;
};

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
  storage.named.reserve(first + graph_def.node_size());
  internal::Importer importer(*graph, graph_def.versions().producer());
  for (NodeDef& def : *graph_def.mutable_node()) importer.AddNode(def);
  for (int i = 0; i < graph_def.node_size(); ++i) {
    importer.Connect(graph_def.node(i), *graph->nodes()[first + i]);
  }
  return absl::OkStatus();
}

}  // namespace runnel
