#include "runnel/cc_api/models/saved_model.h"

#include "absl/strings/str_join.h"
#include "runnel/base/errors.h"
#include "runnel/cc_api/models/freezing.h"
#include "runnel/cc_api/models/model_loader.h"
#include "runnel/io/saved_model/saved_model_version.h"

namespace runnel {
namespace {

absl::StatusOr<Signature> SignatureOf(const SavedModelBundleInterface& model,
                                      const std::string& key) {
  if (!model.GetSession()) return absl::FailedPreconditionError("no model is loaded");
  return FindSignature(model.GetSignatures(), key);
}

// One for each of the signature's inputs.
absl::StatusOr<std::vector<Tensor>> FeedsFor(const Signature& signature,
                                             const Session::NamedTensors& given) {
  const auto refuse = [&](const char* fault, const std::string& key) {
    const auto append_key = [](std::string* text, const Signature::Entry& input) {
      *text += "\"" + input.key + "\"";
    };
    return InvalidArgument(
        "signature \"", signature.key, "\" ", fault, " \"", key, "\"; it takes ",
        signature.inputs.empty() ? "none" : absl::StrJoin(signature.inputs, ", ", append_key));
  };
  std::vector<Tensor> feeds(signature.inputs.size());
  for (const auto& [key, value] : given) {
    const Signature::Entry* input = signature.FindInput(key);
    if (!input) return refuse("has no input", key);
    Tensor& feed = feeds[input - signature.inputs.data()];
    if (feed.IsInitialized()) return refuse("is given two values for", key);
    feed = value;
  }
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (!feeds[i].IsInitialized()) feeds[i] = signature.inputs[i].default_value;
    if (!feeds[i].IsInitialized()) return refuse("needs a value for", signature.inputs[i].key);
  }
  return feeds;
}

}  // namespace

absl::StatusOr<std::map<std::string, Tensor>> SavedModelBundleInterface::Run(
    const Session::NamedTensors& inputs, const std::string& signature,
    const RunOptions& options) const {
  return internal::Guarded([&]() -> absl::StatusOr<std::map<std::string, Tensor>> {
    RUNNEL_ASSIGN_OR_RETURN(const Signature found, SignatureOf(*this, signature));
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> feeds, FeedsFor(found, inputs));
    RUNNEL_ASSIGN_OR_RETURN(const Callable callable,
                            GetSession()->Prepare(TensorNames(found), options));
    std::vector<Tensor> results;
    RUNNEL_RETURN_IF_ERROR(callable.Run(feeds, &results, options));
    std::map<std::string, Tensor> outputs;
    for (size_t i = 0; i < results.size(); ++i)
      outputs[found.outputs[i].key] = std::move(results[i]);
    return outputs;
  });
}

absl::StatusOr<Callable> SavedModelBundleInterface::Prepare(const std::string& signature) const {
  return internal::Guarded([&]() -> absl::StatusOr<Callable> {
    RUNNEL_ASSIGN_OR_RETURN(const Signature found, SignatureOf(*this, signature));
    return GetSession()->Prepare(TensorNames(found));
  });
}

absl::StatusOr<GraphDef> SavedModelBundleInterface::Freeze(const std::string& signature) const {
  return internal::Guarded([&]() -> absl::StatusOr<GraphDef> {
    RUNNEL_ASSIGN_OR_RETURN(const Signature found, SignatureOf(*this, signature));
    return FreezeSignature(*GetSession(), found);
  });
}

absl::StatusOr<SavedModelBundleLite> LoadMetaGraph(MetaGraphDef meta_graph, const std::string& path,
                                                   const LoadOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session,
                          internal::LoadSession(meta_graph, path, options));
  return SavedModelBundleLite(std::move(session), std::move(*meta_graph.mutable_signature_def()));
}

absl::StatusOr<SavedModelBundleLite> LoadSavedModel(const std::string& path,
                                                    const LoadOptions& options) {
  return internal::Guarded([&]() -> absl::StatusOr<SavedModelBundleLite> {
    absl::StatusOr<SavedModelBundleLite> model;
    RUNNEL_RETURN_IF_ERROR(internal::ReadOneVersion(path, [&]() -> absl::Status {
      model = SavedModelBundleLite();  // Frees that of an earlier attempt.
      MetaGraphDef meta_graph;
      RUNNEL_RETURN_IF_ERROR(ReadMetaGraphDefFromSavedModel(path, options.tags, &meta_graph));
      model = LoadMetaGraph(std::move(meta_graph), path, options);
      return model.status();
    }));
    return model;
  });
}

absl::Status LoadSavedModel(const SessionOptions& session_options, const RunOptions& run_options,
                            const std::string& export_dir,
                            const std::unordered_set<std::string>& tags, SavedModelBundle* bundle) {
  return internal::Guarded([&]() -> absl::Status {
    if (!bundle) return InvalidArgument("bundle must not be null");
    MetaGraphDef meta_graph;
    std::unique_ptr<Session> session;
    RUNNEL_RETURN_IF_ERROR(internal::ReadOneVersion(export_dir, [&]() -> absl::Status {
      session.reset();
      RUNNEL_RETURN_IF_ERROR(ReadMetaGraphDefFromSavedModel(export_dir, tags, &meta_graph));
      GraphDef kept = meta_graph.graph_def();
      RUNNEL_ASSIGN_OR_RETURN(
          session, internal::LoadSession(meta_graph, export_dir,
                                         {.session = session_options, .run = run_options}));
      *meta_graph.mutable_graph_def() = std::move(kept);
      return absl::OkStatus();
    }));
    bundle->session = std::move(session);
    bundle->meta_graph_def = std::move(meta_graph);
    return absl::OkStatus();
  });
}

absl::Status LoadSavedModel(const SessionOptions& session_options, const RunOptions& run_options,
                            const std::string& export_dir,
                            const std::unordered_set<std::string>& tags,
                            SavedModelBundleLite* bundle) {
  if (!bundle) return InvalidArgument("bundle must not be null");
  RUNNEL_ASSIGN_OR_RETURN(
      *bundle,
      LoadSavedModel(export_dir, {.tags = tags, .session = session_options, .run = run_options}));
  return absl::OkStatus();
}

}  // namespace runnel
