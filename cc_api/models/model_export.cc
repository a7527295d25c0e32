#include "runnel/cc_api/models/model_export.h"

#include <algorithm>
#include <filesystem>

#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/utf8.h"
#include "runnel/cc_api/models/freezing.h"
#include "runnel/cc_api/models/saver_nodes.h"
#include "runnel/cc_api/models/vocabulary_assets.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/executor/session_resources.h"
#include "runnel/graph/functions/function_library.h"
#include "runnel/graph/graphdef/versions.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/subgraph.h"
#include "runnel/io/graph_file.h"
#include "runnel/io/saved_model/saved_model_writer.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel {
namespace internal {
namespace {

using TensorInfos = google::protobuf::Map<std::string, TensorInfo>;

// Protocol Buffers writes any bytes as a string, but then refuses to read the file.
absl::Status CheckKey(const std::string& key) {
  const std::string valid = ValidUtf8(key);
  if (valid == key) return absl::OkStatus();
  return InvalidArgument("the key \"", valid, "\" is not valid UTF-8");
}

// Returns the tensors.
absl::StatusOr<std::vector<Endpoint>> Describe(const Graph& graph,
                                               const std::map<std::string, Output>& tensors,
                                               TensorInfos& infos) {
  std::vector<Endpoint> endpoints;
  for (const auto& [key, output] : tensors) {
    RUNNEL_RETURN_IF_ERROR(CheckKey(key));
    const absl::Status status = CheckBelongs(graph, output.node());
    if (!status.ok()) return InvalidArgument("\"", key, "\" ", status.message());
    if (output.type() == DT_INVALID || IsHandle(output.type())) {
      return InvalidArgument("\"", key, "\" must be a tensor of values, not a handle or a fault");
    }
    TensorInfo& info = infos[key];
    info.set_name(output.name());
    info.set_dtype(BaseType(output.type()));
    output.shape().AsProto(info.mutable_tensor_shape());
    endpoints.push_back({output.node(), output.index()});
  }
  return endpoints;
}

// Adds the nodes of its inputs and outputs to `roots`.
absl::Status AddSignature(const Graph& graph, const ExportedSignature& signature,
                          MetaGraphDef& meta_graph, std::vector<Node*>& roots) {
  if (signature.key.empty() || signature.outputs.empty() ||
      meta_graph.signature_def().contains(signature.key)) {
    return InvalidArgument("a signature needs a key of its own, and an output");
  }
  RUNNEL_RETURN_IF_ERROR(CheckKey(signature.key));
  if (signature.key.starts_with("__saved_model_")) {
    return InvalidArgument("keys that begin with \"__saved_model_\" name what a loader runs");
  }
  SignatureDef& def = (*meta_graph.mutable_signature_def())[signature.key];
  def.set_method_name("tensorflow/serving/predict");
  RUNNEL_ASSIGN_OR_RETURN(const auto feeds,
                          Describe(graph, signature.inputs, *def.mutable_inputs()));
  RUNNEL_ASSIGN_OR_RETURN(const auto fetches,
                          Describe(graph, signature.outputs, *def.mutable_outputs()));
  RUNNEL_ASSIGN_OR_RETURN(const auto needed, NeededNodes(graph, feeds, fetches, {}));
  for (const Node* node : needed) {
    if (!IsPlaceholder(*node)) continue;
    return InvalidArgument("the outputs need the placeholder \"", node->name(),
                           "\", which is not among the inputs");
  }
  for (const auto* list : {&feeds, &fetches}) {
    for (const Endpoint& tensor : *list) roots.push_back(tensor.node);
  }
  return absl::OkStatus();
}

// The first node that fills each table among `nodes` that no checkpoint holds.
std::vector<Node*> TableInitializers(const Graph& graph, const std::vector<Node*>& nodes) {
  HashSet<const Node*> unfilled(nodes.begin(), nodes.end());
  std::vector<Node*> initializers;
  for (Node* node : graph.nodes()) {
    const std::string& op = node->type_string();
    if ((op.starts_with("InitializeTable") || op.starts_with("LookupTableImport")) &&
        node->num_inputs() > 0 && !IsSaved(*node->input(0).node) &&
        unfilled.erase(node->input(0).node)) {
      initializers.push_back(node);
    }
  }
  return initializers;
}

// The constant that names the file which `node` reads; or null.
const Node* FileConstant(const Node& node) {
  const std::string& op = node.type_string();
  const int input = op == "ReadFile" ? 0 : op.starts_with("InitializeTableFromTextFile") ? 1 : -1;
  if (input < 0 || input >= node.num_inputs()) return nullptr;
  const Node* source = node.input(input).node;
  const Tensor& value = source->attrs()["value"].TensorValue();
  return source->IsConstant() && value.dtype() == DT_STRING && value.dims() == 0 ? source : nullptr;
}

absl::Status AddAssets(const std::vector<Node*>& nodes, const SessionResources& resources,
                       SavedModelContents& model) {
  HashMap<const Node*, std::string> names;  // By constant.
  for (const Node* node : nodes) {
    const Node* constant = FileConstant(*node);
    if (!constant) continue;
    const std::string& path = constant->attrs()["value"].TensorValue().scalar<std::string>()();
    RUNNEL_ASSIGN_OR_RETURN(std::string bytes, resources.ReadAllowedFile(path));
    RUNNEL_ASSIGN_OR_RETURN(bytes, AssetBytes(*node, path, std::move(bytes)));
    if (names.contains(constant)) {
      if (model.assets[names[constant]] == bytes) continue;
      return InvalidArgument(path,
                             ": a table skips bytes of it that ReadFile keeps, so each needs ",
                             "a constant of its own in place of \"", constant->name(), "\"");
    }
    std::string name = ValidUtf8(std::filesystem::path(path).filename().native());
    while (model.assets.contains(name) && model.assets[name] != bytes) name += "_1";
    model.assets[name] = std::move(bytes);
    names[constant] = name;
    AssetFileDef& asset = *model.meta_graph.add_asset_file_def();
    asset.mutable_tensor_info()->set_name(constant->name() + ":0");
    asset.set_filename(name);
  }
  return absl::OkStatus();
}

NodeDef ExportedNode(const Node& node) {
  NodeDef def = node.def();
  auto& attrs = *def.mutable_attr();
  // It may name a node that is left out.
  attrs.erase("_class");
  // TensorFlow takes all unnamed resource variables for one, and an unnamed table for a new one in
  // each function that it cuts from the graph.
  const bool is_resource = IsSaved(node) || node.type_string().starts_with("HashTable");
  if (is_resource && attrs["shared_name"].s().empty()) attrs["shared_name"].set_s(node.name());
  return def;
}

absl::StatusOr<SavedModelContents> Gather(const SessionResources& resources,
                                          const std::vector<ExportedSignature>& signatures) {
  const Graph& graph = resources.graph();
  SavedModelContents model;
  MetaGraphDef& meta_graph = model.meta_graph;
  meta_graph.mutable_meta_info_def()->add_tags(kSavedModelTagServe);
  if (signatures.empty()) return InvalidArgument("a SavedModel needs a signature");
  std::vector<Node*> roots;
  for (const ExportedSignature& signature : signatures) {
    RUNNEL_RETURN_IF_ERROR(WithContext(AddSignature(graph, signature, meta_graph, roots),
                                       Text("signature \"", signature.key, "\"")));
  }
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Node*> nodes, NeededNodes(graph, {}, {}, roots));
  const std::vector<Node*> initializers = TableInitializers(graph, nodes);
  RUNNEL_ASSIGN_OR_RETURN(const auto for_tables, NeededNodes(graph, {}, {}, initializers));
  for (const Node* node : for_tables) {
    if (!IsPlaceholder(*node)) continue;
    return InvalidArgument("a table is filled from the placeholder \"", node->name(),
                           "\", which a loader cannot feed; use a mutable table");
  }
  roots.insert(roots.end(), initializers.begin(), initializers.end());
  RUNNEL_ASSIGN_OR_RETURN(nodes, NeededNodes(graph, {}, {}, roots));
  std::ranges::sort(nodes, {}, &Node::id);

  GraphDef& graph_def = *meta_graph.mutable_graph_def();
  graph_def.mutable_versions()->set_producer(kGraphDefVersion);
  *graph_def.mutable_library() = LibraryOf(graph).proto();
  std::vector<Node*> saved;
  for (Node* node : nodes) {
    // Import has dropped the edge or the attr that was at fault.
    RUNNEL_RETURN_IF_ERROR(AtNode(node->status(), SpecOf(*node)));
    *graph_def.add_node() = ExportedNode(*node);
    if (IsSaved(*node)) saved.push_back(node);
  }
  RUNNEL_ASSIGN_OR_RETURN(model.variables, resources.Snapshot(saved));
  RUNNEL_RETURN_IF_ERROR(AddAssets(nodes, resources, model));
  AddSaverNodes(saved, initializers, meta_graph);
  return model;
}

}  // namespace
}  // namespace internal

absl::Status ExportSavedModel(const ClientSession& session, const std::string& folder,
                              const std::vector<ExportedSignature>& signatures) {
  return internal::Guarded([&]() -> absl::Status {
    RUNNEL_RETURN_IF_ERROR(session.scope().status());
    RUNNEL_ASSIGN_OR_RETURN(const auto resources,
                            internal::SessionResources::Of(session.session()));
    RUNNEL_ASSIGN_OR_RETURN(auto model, internal::Gather(resources, signatures));
    return internal::WriteSavedModelFolder(folder, std::move(model));
  });
}

absl::Status ExportFrozenGraph(const ClientSession& session, const std::string& path,
                               const ExportedSignature& signature) {
  return internal::Guarded([&]() -> absl::Status {
    RUNNEL_RETURN_IF_ERROR(session.scope().status());
    MetaGraphDef checked;
    std::vector<Node*> roots;
    RUNNEL_RETURN_IF_ERROR(
        internal::AddSignature(*session.scope().graph(), signature, checked, roots));
    RUNNEL_ASSIGN_OR_RETURN(const Signature found,
                            FindSignature(checked.signature_def(), signature.key));
    RUNNEL_ASSIGN_OR_RETURN(const GraphDef frozen, FreezeSignature(session.session(), found));
    return WriteGraph(path, frozen);
  });
}

}  // namespace runnel
