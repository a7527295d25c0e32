#include "runnel/cli/model_file.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "runnel/base/errors.h"
#include "runnel/cc_api/models/model_loader.h"
#include "runnel/cc_api/models/object_paths.h"
#include "runnel/cc_api/models/signatures.h"
#include "runnel/cli/feed_value.h"
#include "runnel/cli/output_files.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/ops/builtin_ops.h"

namespace runnel::cli {

absl::StatusOr<std::vector<std::string>> ModelFile::DefaultFetches(const Graph& graph) const {
  if (graph.num_nodes() == 0) return InvalidArgument("the graph has no nodes");
  std::vector<std::string> fetches = internal::DefaultOutputs(format(), graph);
  if (!fetches.empty()) return fetches;
  return InvalidArgument(FindSinks(graph).empty()
                             ? "the graph has no sinks"
                             : "each of the graph's sinks saves, restores or writes something",
                         "; name a tensor with --fetch");
}

SessionOptions SessionOptionsOf(const Arguments& arguments) {
  return {
      .num_threads = arguments.threads,
      .optimize = !arguments.no_optimize,
      .precision = arguments.precision == "bfloat16" ? Precision::kBfloat16 : Precision::kFloat32,
      .memory_limit = arguments.memory_limit,
      .readable_folders = arguments.readable_folders,
      .writable_folders = arguments.writable_folders,
      .output_files = OutputPaths(arguments)};
}

absl::StatusOr<ModelFile> ModelFile::Read(const Arguments& arguments, Outputs outputs) {
  ModelFile file(arguments);
  const std::string& path = arguments.model;
  const bool freezes =
      arguments.command == Command::kFreeze || arguments.command == Command::kQuantize;
  const LoadOptions options = {.tags = {arguments.tags.begin(), arguments.tags.end()},
                               .keep_state = !freezes};
  RUNNEL_ASSIGN_OR_RETURN(file.stored_, internal::ReadModel(path, options));
  file.is_bare_graph_ = internal::IsBareGraph(file.stored_);
  if (!file.is_bare_graph()) {
    RUNNEL_RETURN_IF_ERROR(internal::WithContext(file.ChooseSignature(outputs), path));
  } else if (!arguments.signature.empty()) {
    return InvalidArgument(path, ": is ", internal::Describe(file.format()),
                           ", which has no signatures");
  }

  file.fetches_ = arguments.fetches;
  if (file.fetches_.empty() && file.signature_) {
    for (const Signature::Entry& output : file.signature_->outputs) {
      file.fetches_.push_back({.name = output.key});
    }
  }
  for (const Binding& feed : arguments.feeds) {
    RUNNEL_ASSIGN_OR_RETURN(file.tensors_.feeds.emplace_back(), file.TensorName(feed.name, true));
  }
  for (const Binding& fetch : file.fetches_) {
    RUNNEL_ASSIGN_OR_RETURN(file.tensors_.fetches.emplace_back(),
                            file.TensorName(fetch.name, false));
  }
  return file;
}

absl::Status ModelFile::ChooseSignature(Outputs outputs) {
  const std::string& key = arguments_->signature;
  internal::ObjectFunctions& functions = stored_.notes.functions;
  functions.Bind({key}, stored_.meta_graph);
  absl::StatusOr<Signature> found = notes().FindSignature(meta_graph().signature_def(), key);
  // The others are bound only to be listed.
  const bool is_missed = !found.ok() && (!key.empty() || arguments_->fetches.empty());
  if (is_missed || arguments_->command == Command::kInspect) {
    functions.Bind(internal::PublicFunctions(meta_graph().object_graph_def()), stored_.meta_graph);
    found = notes().FindSignature(meta_graph().signature_def(), key);
  }
  if (found.ok()) {
    signature_ = *std::move(found);
    ChooseVersion();
    return absl::OkStatus();
  }
  if (!key.empty() || !absl::IsNotFound(found.status())) return found.status();
  if (outputs == Outputs::kOptional || !arguments_->fetches.empty()) return absl::OkStatus();
  if (SignatureKeys(meta_graph().signature_def()).empty()) {
    const std::vector<std::string> keys = functions.Keys();
    return InvalidArgument("the model has no signature; name a tensor with --fetch",
                           keys.empty() ? "" : ", or give --signature one of its functions: ",
                           absl::StrJoin(keys, ", "));
  }
  return InvalidArgument(found.status().message(), "; use --signature or --fetch");
}

// Of a function's versions, takes the first that the feeds fit as they are, or else once converted.
void ModelFile::ChooseVersion() {
  const std::vector<Signature> versions = notes().functions.Versions(arguments_->signature);
  const auto is_pipe = [](const Binding& feed) {  // It can be read only once.
    std::error_code error;
    return std::filesystem::is_other(FeedFile(feed.value), error);
  };
  if (versions.size() < 2 || arguments_->feeds.empty() ||
      std::ranges::any_of(arguments_->feeds, is_pipe)) {
    return;
  }
  for (const bool converts : {false, true}) {
    for (const Signature& version : versions) {
      Session::NamedTensors feeds;
      for (const auto& [name, value] : arguments_->feeds) {
        const Signature::Entry* input = converts ? version.FindInput(name) : nullptr;
        feeds.emplace_back(
            name, ReadFeed(value, input ? input->tensor.dtype : DT_INVALID).value_or(Tensor()));
      }
      if (!internal::Accepts(version, feeds)) continue;
      signature_ = version;
      return;
    }
  }
}

absl::StatusOr<std::string> ModelFile::TensorName(const std::string& name, bool is_feed) const {
  if (signature_) {
    const Signature::Entry *input = signature_->FindInput(name),
                           *output = signature_->FindOutput(name);
    if (input || output) return (input && (is_feed || !output) ? input : output)->tensor.name;
  }
  if (const std::string* tensor = notes().FindName(name)) return *tensor;
  const std::vector<std::string> keys = SignatureKeys(meta_graph().signature_def());
  const std::string node = name.substr(0, name.rfind(':'));
  const auto is_named = [&](const NodeDef& def) { return def.name() == node; };
  if ((keys.empty() && !signature_) ||
      std::ranges::any_of(meta_graph().graph_def().node(), is_named))
    return name;
  if (!signature_) {
    return InvalidArgument("no tensor \"", name,
                           "\" in the graph; to use a signature's keys, give ",
                           "--signature one of: ", absl::StrJoin(keys, ", "));
  }
  const auto append_key = [](std::string* text, const Signature::Entry& entry) {
    *text += entry.key;
  };
  return InvalidArgument(
      "\"", name, "\" is no tensor of the graph, and no key of signature \"", signature_->key,
      "\", whose ", is_feed ? "inputs" : "outputs", " are: ",
      absl::StrJoin(is_feed ? signature_->inputs : signature_->outputs, ", ", append_key));
}

std::string ModelFile::InputKey(const std::string& node) const {
  if (!signature_) return node;
  for (const Signature::Entry& input : signature_->inputs) {
    if (input.tensor.name == node || input.tensor.name == node + ":0") return input.key;
  }
  return node;
}

absl::StatusOr<std::unique_ptr<Graph>> ModelFile::Import() {
  std::unique_ptr<Graph> graph = NewGraph();
  RUNNEL_RETURN_IF_ERROR(internal::WithContext(
      ImportGraphDef(std::move(*stored_.meta_graph.mutable_graph_def()), graph.get()),
      arguments_->model));
  return graph;
}

absl::StatusOr<Model> ModelFile::Load(const RunOptions& options) {
  return Load(std::move(stored_), tensors_.fetches, options);
}

absl::StatusOr<Model> ModelFile::Load(internal::StoredModel stored,
                                      std::vector<std::string> fetches,
                                      const RunOptions& options) const {
  const Arguments& arguments = *arguments_;
  if (!fetches.empty())
    fetches.insert(fetches.end(), arguments.inits.begin(), arguments.inits.end());
  stored.feeds = tensors_.feeds;
  stored.runs_default_outputs = true;
  stored.will_initialize =
      format() == internal::ModelFormat::kMetaGraph && !arguments.inits.empty();
  absl::StatusOr<Model> model = internal::Load(
      std::move(stored),
      {.only_for = std::move(fetches), .session = SessionOptionsOf(arguments), .run = options});
  if (format() == internal::ModelFormat::kSavedModel) {
    RUNNEL_RETURN_IF_ERROR(version_.CheckIsCurrent());
  }
  return model;
}

absl::StatusOr<Signature> ModelFile::WholeSignature(const Graph& graph) const {
  if (signature_ && arguments_->fetches.empty()) return *signature_;
  std::vector<std::string> fetches = tensors_.fetches;
  if (fetches.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(fetches, DefaultFetches(graph));
  }
  RUNNEL_ASSIGN_OR_RETURN(Signature whole, internal::SignatureFor(graph, fetches));
  for (Signature::Entry& input : whole.inputs) input.key = InputKey(input.key);
  for (size_t i = 0; i < fetches_.size(); ++i) whole.outputs[i].key = fetches_[i].name;
  return whole;
}

}  // namespace runnel::cli
