#include "runnel/cc_api/models/model_loader.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <vector>

#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/interruption.h"
#include "runnel/cc_api/models/init_steps.h"
#include "runnel/cc_api/models/meta_file.h"
#include "runnel/cc_api/models/object_paths.h"
#include "runnel/cc_api/models/restorer.h"
#include "runnel/cc_api/models/vocabulary_assets.h"
#include "runnel/executor/session_resources.h"
#include "runnel/graph/subgraph.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/graph/variable_node.h"
#include "runnel/io/checkpoint/checkpoint_names.h"
#include "runnel/io/saved_model/saved_model_assets.h"
#include "runnel/io/saved_model/saved_model_layout.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// TensorFlow feeds the paths to the init op alone. As constants they also reach the signatures.
// Returns the paths.
absl::StatusOr<Names> PlaceAssets(const fs::path& folder, MetaGraphDef& meta_graph) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<AssetFileDef> assets, AssetsOf(meta_graph));
  HashMap<absl::string_view, const AssetFileDef*> by_node;
  for (const AssetFileDef& asset : assets) {
    by_node.emplace(ParseTensorName(asset.tensor_info().name()).node, &asset);
  }
  Names paths;
  for (NodeDef& node : *meta_graph.mutable_graph_def()->mutable_node()) {
    const auto found = by_node.extract(node.name());
    if (!found) continue;
    paths.push_back(folder / AssetName(folder, found.mapped()->filename()));
    SetAssetPath(paths.back(), node);
  }
  return paths;
}

// Whether a run may read an asset long after loading, when an export may have replaced it.
bool ReadsFiles(const GraphDef& graph) {
  const auto reads = [](const auto& nodes) {
    return std::ranges::count(nodes, "ReadFile", &NodeDef::op) > 0;
  };
  return reads(graph.node()) ||
         std::ranges::any_of(graph.library().function(), [&](const FunctionDef& function) {
           return reads(function.node_def());
         });
}

// The assets beside the model's file; and if that is a link, as in a build tool's tree of links,
// those beside the file that it leads to. A folder that is itself a link could lead anywhere.
void AllowAssets(const fs::path& file, SessionOptions& options) {
  std::error_code error;
  for (const fs::path& home : {file.parent_path(), fs::canonical(file, error).parent_path()}) {
    if (home.empty() || fs::is_symlink(home / kAssetsFolder, error)) continue;
    options.readable_folders.push_back(home / kAssetsFolder);
  }
}

// Protocol Buffers builds these maps on first use, under a lock that it keeps if that throws. Later
// calls would then wait for ever, so the first use is here.
void BuildSignatureMaps(const MetaGraphDef& meta_graph) {
  for (const auto& [key, signature] : meta_graph.signature_def()) {
    static_cast<void>(signature.inputs_size() + signature.outputs_size() +
                      signature.defaults_size());
  }
}

// `name` may be a signature's, a function's and a node's at once. The work does not grow with the
// number of any of them.
absl::Status AddRoots(const StoredModel& model, const Graph& graph, const std::string& name,
                      std::vector<Node*>& roots) {
  const SignatureDefs& all = model.meta_graph.signature_def();
  const auto def = all.find(name);
  const SignatureDefs named(def, def == all.end() ? def : std::next(def));
  const bool is_key = def != all.end() || model.notes.functions.Contains(name);
  const absl::StatusOr<Signature> signature =
      model.notes.FindSignature(name.empty() ? all : named, name);
  if (Node* node = graph.FindNode(ParseTensorName(name).node)) {
    roots.push_back(node);
    if (!signature.ok()) return absl::OkStatus();
  } else if (!signature.ok()) {
    return is_key ? signature.status() : FindTarget(graph, name).status();
  }
  std::vector<Signature> versions = model.notes.functions.Versions(name);
  if (versions.empty()) versions = {*signature};
  for (const Signature& version : versions) {
    for (const Signature::Entry& output : version.outputs) {
      RUNNEL_ASSIGN_OR_RETURN(Node * node, FindTarget(graph, output.tensor.name));
      roots.push_back(node);
    }
  }
  return absl::OkStatus();
}

// Those of `only_for`; or else of all the signatures, and of `others`.
absl::StatusOr<ResourceNeeds> NeedsOf(const StoredModel& model, const Graph& graph,
                                      const Names& only_for, Names others = {}) {
  std::ranges::move(SignatureKeys(model.meta_graph.signature_def()), std::back_inserter(others));
  std::vector<Node*> roots;
  for (const std::string& name : only_for.empty() ? others : only_for) {
    const absl::Status found = AddRoots(model, graph, name, roots);
    // A broken signature is reported by the run that asks for it.
    if (!only_for.empty()) RUNNEL_RETURN_IF_ERROR(found);
  }
  Endpoints feeds;
  for (const std::string& name : model.feeds) {
    if (const auto fed = FindTensor(graph, name); fed.ok()) feeds.push_back(*fed);
  }
  return ResourceNeeds(graph, std::move(feeds), std::move(roots));
}

absl::StatusOr<std::vector<Node*>> FindInitOps(const StoredModel& model, const Graph& graph) {
  std::vector<Node*> nodes;
  for (const std::string& name : InitOps(model.meta_graph)) {
    const absl::StatusOr<Node*> node = FindTarget(graph, name);
    // A .meta file's collections may outlive the nodes that were stripped from its graph.
    if (!node.ok() && model.format == ModelFormat::kMetaGraph) continue;
    RUNNEL_RETURN_IF_ERROR(WithContext(node.status(), Text(model.source, ": in the init op")));
    nodes.push_back(*node);
  }
  return nodes;
}

absl::Status Initialize(const StoredModel& model, const Session& session,
                        const std::vector<Node*>& init_ops, const ResourceNeeds& needs,
                        const RunOptions& options) {
  const absl::Status status = RunInitOps(session, init_ops, needs, options);
  if (model.will_initialize && !StopsLoading(status)) return absl::OkStatus();
  return WithContext(status, Text(model.source, ": in the init op"));
}

absl::StatusOr<std::unique_ptr<Session>> NewSession(StoredModel& model,
                                                    const SessionOptions& session_options,
                                                    const RunOptions& run) {
  auto session = std::make_unique<Session>(session_options);
  const InterruptScope watch([&] { return CheckRestoringMayGoOn(run); });
  RUNNEL_RETURN_IF_ERROR(
      WithContext(session->Create(std::move(*model.meta_graph.mutable_graph_def())), model.source));
  return session;
}

absl::StatusOr<std::unique_ptr<Session>> LoadFromOneFile(StoredModel& model,
                                                         const LoadOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(auto session, NewSession(model, options.session, options.run));
  const std::shared_ptr<const Graph> graph = session->graph();
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> init_ops, FindInitOps(model, *graph));
  if (init_ops.empty()) return session;
  RUNNEL_ASSIGN_OR_RETURN(const ResourceNeeds needs, NeedsOf(model, *graph, options.only_for));
  RUNNEL_RETURN_IF_ERROR(Initialize(model, *session, init_ops, needs, options.run));
  return session;
}

absl::StatusOr<std::unique_ptr<Session>> LoadFromFolder(StoredModel& model,
                                                        const LoadOptions& options) {
  MetaGraphDef& meta_graph = model.meta_graph;
  const bool is_meta = model.format == ModelFormat::kMetaGraph;
  RUNNEL_ASSIGN_OR_RETURN(const std::string found, FindSavedModelFile(model.path));
  // Assets are opened by later runs, when the current folder may be another.
  const fs::path file = fs::absolute(found), folder = file.parent_path();
  if (is_meta) FindMovedAssets(folder, meta_graph);
  const absl::StatusOr<Names> assets = PlaceAssets(folder / kAssetsFolder, meta_graph);
  RUNNEL_RETURN_IF_ERROR(WithContext(assets.status(), model.source));
  MarkReadersOfAssets(is_meta ? folder : folder / kAssetsFolder, meta_graph);
  const Names held = ReadsFiles(meta_graph.graph_def()) ? *assets : Names();
  const RestorePlan plan = is_meta ? PlanForMetaFile(meta_graph) : RestorePlan(meta_graph);

  SessionOptions session_options = options.session;
  AllowAssets(file, session_options);
  RUNNEL_ASSIGN_OR_RETURN(auto session, NewSession(model, session_options, options.run));
  RUNNEL_ASSIGN_OR_RETURN(const SessionResources resources, SessionResources::Of(*session));
  const absl::StatusOr<std::string> prefix =
      is_meta ? CheckpointFor(file) : (folder / kVariablesPrefix).native();
  if (prefix.ok()) resources.AllowOwnCheckpoint(file, *prefix);
  for (const std::string& asset : held) resources.HoldFile(asset);

  const Graph& graph = resources.graph();
  const Names& only_for = options.only_for;
  // An optimiser's variables are most of a training graph's, and its outputs do not need them.
  const Names likely = only_for.empty() && IsBareGraph(model) ? InferenceOutputs(graph) : Names();
  RUNNEL_ASSIGN_OR_RETURN(const ResourceNeeds read, NeedsOf(model, graph, only_for, likely));
  RUNNEL_ASSIGN_OR_RETURN(
      const ResourceNeeds needs,
      NeedsOf(model, graph, only_for, model.runs_default_outputs ? likely : Names()));
  RUNNEL_ASSIGN_OR_RETURN(
      const ResourceNeeds offered,
      NeedsOf(model, graph, only_for, likely.empty() ? model.notes.functions.Keys() : likely));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> init_ops, FindInitOps(model, graph));
  using enum RestoreRequest::Others;
  RUNNEL_RETURN_IF_ERROR(
      RestoreResources(*session, {.meta_graph = meta_graph,
                                  .plan = plan,
                                  .prefix = prefix,
                                  .read = read.With(init_ops),
                                  .required = needs,
                                  .offered = offered,
                                  .others = options.only_for.empty() ? kReadOnFirstUse : kLeftOut,
                                  .will_initialize = model.will_initialize,
                                  .options = options.run}));
  RUNNEL_RETURN_IF_ERROR(Initialize(model, *session, init_ops, needs, options.run));
  return session;
}

// For a model that came from memory or a pipe.
absl::Status CheckNeedsNoFolder(const StoredModel& model) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<AssetFileDef> assets, AssetsOf(model.meta_graph));
  const auto is_variable = [](const NodeDef& node) { return IsVariableOp(node.op()); };
  if (assets.empty() && std::ranges::none_of(model.meta_graph.graph_def().node(), is_variable)) {
    return absl::OkStatus();
  }
  return InvalidArgument("is ", Describe(model.format), " whose ",
                         assets.empty() ? "variables" : "assets", " are in other files; load ",
                         model.format == ModelFormat::kSavedModel ? "its folder" : "it by its path",
                         ", or set LoadOptions::folder");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> LoadSession(StoredModel& model,
                                                     const LoadOptions& options) {
  return Guarded(
      [&]() -> absl::StatusOr<std::unique_ptr<Session>> {
        BuildSignatureMaps(model.meta_graph);
        if (model.format == ModelFormat::kSavedModel || model.format == ModelFormat::kMetaGraph) {
          if (!model.path.empty()) return LoadFromFolder(model, options);
          RUNNEL_RETURN_IF_ERROR(WithContext(CheckNeedsNoFolder(model), model.source));
        }
        return LoadFromOneFile(model, options);
      },
      model.source);
}

absl::StatusOr<Model> Load(StoredModel model, const LoadOptions& options) {
  model.notes.functions.Bind(options.only_for.empty()
                                 ? PublicFunctions(model.meta_graph.object_graph_def())
                                 : options.only_for,
                             model.meta_graph);
  RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, LoadSession(model, options));
  return Model(std::move(session), std::move(*model.meta_graph.mutable_signature_def()),
               std::make_shared<const TensorNotes>(std::move(model.notes)));
}

}  // namespace runnel::internal
