#include "runnel/cli/model_file.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "runnel/base/errors.h"
#include "runnel/cc_api/models/effects.h"
#include "runnel/cc_api/models/model_loader.h"
#include "runnel/cc_api/models/signatures.h"
#include "runnel/cli/output_files.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/ops/builtin_ops.h"

namespace runnel::cli {

absl::StatusOr<std::vector<std::string>> DefaultFetches(const Graph& graph) {
  if (graph.num_nodes() == 0) return InvalidArgument("the graph has no nodes");
  std::vector<std::string> fetches = internal::Effects(graph).HarmlessSinks();
  if (!fetches.empty()) return fetches;
  return InvalidArgument(FindSinks(graph).empty()
                             ? "the graph has no sinks"
                             : "each of the graph's sinks saves, restores or writes something",
                         "; name a tensor with --fetch");
}

SessionOptions SessionOptionsOf(const Arguments& arguments) {
  return {.num_threads = arguments.threads,
          .optimize = !arguments.no_optimize,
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
  if (!file.is_graph_def()) {
    RUNNEL_RETURN_IF_ERROR(internal::WithContext(file.ChooseSignature(outputs), path));
  } else if (!arguments.signature.empty()) {
    return InvalidArgument(path, ": is a GraphDef, which has no signatures");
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
  absl::StatusOr<Signature> found =
      notes().FindSignature(meta_graph().signature_def(), arguments_->signature);
  if (found.ok()) {
    signature_ = *std::move(found);
    return absl::OkStatus();
  }
  if (!arguments_->signature.empty() || !absl::IsNotFound(found.status())) return found.status();
  if (outputs == Outputs::kOptional || !arguments_->fetches.empty()) return absl::OkStatus();
  if (SignatureKeys(meta_graph().signature_def()).empty()) {
    return InvalidArgument("the model has no signature; name a tensor with --fetch");
  }
  return InvalidArgument(found.status().message(), "; use --signature or --fetch");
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
  if (keys.empty() || std::ranges::any_of(meta_graph().graph_def().node(), is_named)) return name;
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
  const Arguments& arguments = *arguments_;
  std::vector<std::string> wanted = tensors_.fetches;
  wanted.insert(wanted.end(), arguments.inits.begin(), arguments.inits.end());
  const bool has_several_files = stored_.format == internal::ModelFormat::kSavedModel;
  absl::StatusOr<Model> model =
      internal::Load(std::move(stored_),
                     {.only_for = wanted, .session = SessionOptionsOf(arguments), .run = options});
  if (has_several_files) RUNNEL_RETURN_IF_ERROR(version_.CheckIsCurrent());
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
