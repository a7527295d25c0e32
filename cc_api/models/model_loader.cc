#include "runnel/cc_api/models/model_loader.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <optional>
#include <vector>

#include "runnel/base/errors.h"
#include "runnel/base/hash_tables.h"
#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"
#include "runnel/cc_api/models/restore_plan.h"
#include "runnel/cc_api/models/unread_value.h"
#include "runnel/cc_api/models/vocabulary_assets.h"
#include "runnel/executor/session_resources.h"
#include "runnel/graph/subgraph.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/graph/variable_node.h"
#include "runnel/io/checkpoint/checkpoint_index.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/saved_model/saved_model_assets.h"
#include "runnel/io/saved_model/saved_model_layout.h"
#include "runnel/ops/kernel/variable.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr char kObjectGraphKey[] = "_CHECKPOINTABLE_OBJECT_GRAPH";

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
    node.set_op("Const");
    node.clear_input();
    node.clear_attr();
    auto& attrs = *node.mutable_attr();
    attrs["dtype"].set_type(DT_STRING);
    paths.push_back(folder / AssetName(folder, found.mapped()->filename()));
    Tensor(paths.back()).AsProtoField(attrs["value"].mutable_tensor());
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

absl::Status CheckInterrupt(const RunOptions& options) {
  if (options.cancellation && options.cancellation->IsCancelled()) {
    return absl::CancelledError("restoring was cancelled");
  }
  if (options.deadline && RunOptions::Clock::now() >= *options.deadline) {
    return absl::DeadlineExceededError("restoring timed out: its deadline has passed");
  }
  return absl::OkStatus();
}

class Restorer {
 public:
  Restorer(const MetaGraphDef& meta_graph, const RestorePlan& plan, SessionResources resources,
           std::string prefix, const RunOptions& options)
      : meta_graph_(meta_graph),
        plan_(plan),
        resources_(std::move(resources)),
        prefix_(std::move(prefix)),
        options_(options) {}

  // What becomes of a variable that is not needed.
  enum class Others { kLeftOut, kReadOnFirstUse };

  // From now on, only the variables that these signatures or nodes need are read.
  absl::Status RestrictTo(const Names& names, Others others) {
    others_ = others;
    const Graph& graph = resources_.graph();
    std::vector<Node*> roots;
    for (const std::string& name : names) RUNNEL_RETURN_IF_ERROR(AddRoots(name, roots));
    // A cycle is reported by the run that meets it.
    const absl::StatusOr<std::vector<Node*>> nodes = NeededNodes(graph, {}, {}, roots);
    if (!nodes.ok() || plan_.functions_name_variables) return absl::OkStatus();
    needed_.emplace();
    for (const Node* node : *nodes) {
      if (!NamesVariable(*node)) continue;
      RUNNEL_ASSIGN_OR_RETURN(const Variable* variable, resources_.VariableOf(*node));
      needed_->insert(variable);
    }
    return absl::OkStatus();
  }

  absl::Status Restore(const Session& session) {
    const MemoryBudget::Scope scope(resources_.budget());
    if (plan_.assignments) {
      for (const auto& [name, key, slice] : *plan_.assignments) {
        if (const Node* node = IfNeeded(name)) RUNNEL_RETURN_IF_ERROR(Assign(*node, key, slice));
      }
    } else {
      const SaverDef& saver = meta_graph_.saver_def();
      RUNNEL_RETURN_IF_ERROR(session.Run(options_,
                                         {{saver.filename_tensor_name(), Tensor(prefix_)}}, {},
                                         {saver.restore_op_name()}, nullptr));
    }
    return RestoreCaptures();
  }

 private:
  // `name` may be both a signature's and a node's. The work does not grow with the number of
  // either.
  absl::Status AddRoots(const std::string& name, std::vector<Node*>& roots) const {
    const Graph& graph = resources_.graph();
    const SignatureDefs& all = meta_graph_.signature_def();
    const auto def = all.find(name);
    const SignatureDefs named(def, def == all.end() ? def : std::next(def));
    const absl::StatusOr<Signature> signature = FindSignature(name.empty() ? all : named, name);
    if (Node* node = graph.FindNode(ParseTensorName(name).node)) {
      roots.push_back(node);
      if (!signature.ok()) return absl::OkStatus();
    } else if (!signature.ok()) {
      return def == all.end() ? FindTarget(graph, name).status() : signature.status();
    }
    for (const Signature::Entry& output : signature->outputs) {
      RUNNEL_ASSIGN_OR_RETURN(roots.emplace_back(), FindTarget(graph, output.tensor.name));
    }
    return absl::OkStatus();
  }

  // A broken variable is reported by the run that needs it.
  const Node* IfNeeded(const std::string& name) const {
    const Node* node = resources_.graph().FindNode(name);
    if (!node) return nullptr;
    const absl::StatusOr<Variable*> variable = resources_.VariableOf(*node);
    return variable.ok() && (others_ != Others::kLeftOut || IsNeeded(**variable)) ? node : nullptr;
  }

  bool IsNeeded(const Variable& variable) const { return !needed_ || needed_->contains(&variable); }

  // Leaves a large variable in the checkpoint, unless it is needed. Returns whether it did.
  bool Defer(const Node& node, const std::string& key) const {
    constexpr int64_t kFewestBytes = 64 << 10;
    const DataType type = SavedTypes(node)[0];
    const TensorShape shape(node.attrs()["shape"].Shape());
    Variable& variable = **resources_.VariableOf(node);
    if (IsNeeded(variable) || shape.num_elements() * DataTypeSize(type) < kFewestBytes ||
        !reader_->Contains(key) ||
        !variable.CheckAssignable(type, shape, Variable::ShapeRule::kDeclared).ok()) {
      return false;
    }
    variable.Adopt(std::make_shared<const UnreadValue>(type, shape, *reader_, key));
    return true;
  }

  absl::Status Open() {
    if (!reader_) {
      RUNNEL_ASSIGN_OR_RETURN(reader_, resources_.OpenAllowedCheckpoint(prefix_));
    }
    return absl::OkStatus();
  }

  absl::Status Assign(const Node& variable, const std::string& key, const std::string& slice) {
    RUNNEL_RETURN_IF_ERROR(CheckInterrupt(options_));
    RUNNEL_RETURN_IF_ERROR(Open());
    if (slice.empty() && Defer(variable, key)) return absl::OkStatus();
    Tensor& value = values_[{key, slice}];
    if (!value.IsInitialized()) {
      RUNNEL_ASSIGN_OR_RETURN(value, reader_->Read(key, slice));
    }
    RUNNEL_RETURN_IF_ERROR(WithContext(resources_.Check(variable, {value}),
                                       Text(IndexPath(prefix_), ": \"", key, "\"")));
    return resources_.Store(variable, {value});
  }

  absl::Status RestoreCaptures() {
    std::optional<HashMap<int, std::string>> keys;
    for (const auto& [name, object] : plan_.captures) {
      const Node* node = IfNeeded(name);
      if (!node || resources_.IsInitialized(*node)) continue;
      if (!keys) {
        RUNNEL_ASSIGN_OR_RETURN(keys, ReadVariableKeys());
      }
      if (keys->contains(object)) RUNNEL_RETURN_IF_ERROR(Assign(*node, keys->at(object), ""));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<HashMap<int, std::string>> ReadVariableKeys() {
    RUNNEL_RETURN_IF_ERROR(Open());
    RUNNEL_ASSIGN_OR_RETURN(const Tensor stored, reader_->Read(kObjectGraphKey));
    TrackableObjectGraph objects;
    if (stored.dtype() == DT_STRING && stored.dims() == 0) {
      RUNNEL_RETURN_IF_ERROR(ParseMessage(stored.scalar<std::string>()(), MessageFormat::kBinary,
                                          Text(prefix_, ": ", kObjectGraphKey), objects));
    }
    return VariableKeys(meta_graph_.object_graph_def(), objects);
  }

  const MetaGraphDef& meta_graph_;
  const RestorePlan& plan_;
  const SessionResources resources_;
  const std::string prefix_;
  const RunOptions& options_;
  std::optional<HashSet<const Variable*>> needed_;
  Others others_ = Others::kLeftOut;
  std::optional<CheckpointReader> reader_;
  // Variables with one key share its memory, until one of them is written.
  HashMap<std::pair<std::string, std::string>, Tensor> values_;
};

absl::StatusOr<std::unique_ptr<Session>> NewSession(StoredModel& model,
                                                    const SessionOptions& session_options,
                                                    const RunOptions& run) {
  auto session = std::make_unique<Session>(session_options);
  const InterruptScope watch([&] { return CheckInterrupt(run); });
  RUNNEL_RETURN_IF_ERROR(
      WithContext(session->Create(std::move(*model.meta_graph.mutable_graph_def())), model.source));
  return session;
}

absl::StatusOr<std::unique_ptr<Session>> RestoreFromFolder(StoredModel& model,
                                                           const LoadOptions& options) {
  MetaGraphDef& meta_graph = model.meta_graph;
  RUNNEL_ASSIGN_OR_RETURN(const std::string found, FindSavedModelFile(model.path));
  // Assets are opened by later runs, when the current folder may be another.
  const fs::path file = fs::absolute(found);
  const absl::StatusOr<Names> assets = PlaceAssets(file.parent_path() / kAssetsFolder, meta_graph);
  RUNNEL_RETURN_IF_ERROR(WithContext(assets.status(), model.source));
  ReadAssetsVerbatim(file.parent_path() / kAssetsFolder, meta_graph);
  const Names held = ReadsFiles(meta_graph.graph_def()) ? *assets : Names();
  const RestorePlan plan(meta_graph);

  SessionOptions session_options = options.session;
  AllowAssets(file, session_options);
  RUNNEL_ASSIGN_OR_RETURN(auto session, NewSession(model, session_options, options.run));
  RUNNEL_ASSIGN_OR_RETURN(const SessionResources resources, SessionResources::Of(*session));
  const std::string prefix = file.parent_path() / kVariablesPrefix;
  resources.AllowOwnCheckpoint(file, prefix);
  for (const std::string& asset : held) resources.HoldFile(asset);

  Restorer restorer(meta_graph, plan, resources, prefix, options.run);
  Names wanted = options.only_for;
  // A model whose signatures were frozen may have a saver and yet no checkpoint.
  std::error_code error;
  const bool is_whole = wanted.empty() && fs::exists(IndexPath(prefix), error);
  if (wanted.empty()) wanted = SignatureKeys(meta_graph.signature_def());
  if (!wanted.empty()) {
    std::ranges::copy(InitOps(meta_graph), std::back_inserter(wanted));
    using enum Restorer::Others;
    const absl::Status found = restorer.RestrictTo(wanted, is_whole ? kReadOnFirstUse : kLeftOut);
    // A broken signature is reported by the run that asks for it.
    if (!is_whole) RUNNEL_RETURN_IF_ERROR(found);
  }
  RUNNEL_RETURN_IF_ERROR(restorer.Restore(*session));
  return session;
}

// For a SavedModel that came from memory or a pipe.
absl::Status CheckNeedsNoFolder(const MetaGraphDef& meta_graph) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<AssetFileDef> assets, AssetsOf(meta_graph));
  const auto is_variable = [](const NodeDef& node) { return IsVariableOp(node.op()); };
  if (assets.empty() && std::ranges::none_of(meta_graph.graph_def().node(), is_variable)) {
    return absl::OkStatus();
  }
  return InvalidArgument("is a SavedModel whose ", assets.empty() ? "variables" : "assets",
                         " are in other files; load its folder, or set LoadOptions::folder");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> LoadSession(StoredModel& model,
                                                     const LoadOptions& options) {
  return Guarded(
      [&]() -> absl::StatusOr<std::unique_ptr<Session>> {
        BuildSignatureMaps(model.meta_graph);
        const bool is_saved = model.format == ModelFormat::kSavedModel;
        if (is_saved && model.path.empty()) {
          RUNNEL_RETURN_IF_ERROR(WithContext(CheckNeedsNoFolder(model.meta_graph), model.source));
        }
        RUNNEL_ASSIGN_OR_RETURN(auto session,
                                is_saved && !model.path.empty()
                                    ? RestoreFromFolder(model, options)
                                    : NewSession(model, options.session, options.run));
        if (const Names init_ops = InitOps(model.meta_graph); !init_ops.empty()) {
          RUNNEL_RETURN_IF_ERROR(WithContext(session->Run(options.run, {}, {}, init_ops, nullptr),
                                             Text(model.source, ": in the init op")));
        }
        return session;
      },
      model.source);
}

absl::StatusOr<Model> Load(StoredModel model, const LoadOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, LoadSession(model, options));
  return Model(std::move(session), std::move(*model.meta_graph.mutable_signature_def()),
               std::make_shared<const TensorNotes>(std::move(model.notes)));
}

}  // namespace runnel::internal
