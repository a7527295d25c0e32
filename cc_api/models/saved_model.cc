#include "runnel/cc_api/models/saved_model.h"

#include "runnel/base/errors.h"
#include "runnel/cc_api/models/model_loader.h"
#include "runnel/io/saved_model/saved_model_version.h"

namespace runnel {
namespace {

internal::StoredModel AsStored(MetaGraphDef meta_graph, const std::string& path) {
  return {internal::ModelFormat::kSavedModel, path, path, std::move(meta_graph)};
}

}  // namespace

absl::StatusOr<Model> LoadMetaGraph(MetaGraphDef meta_graph, const std::string& path,
                                    const LoadOptions& options) {
  return internal::Guarded(
      [&] { return internal::Load(AsStored(std::move(meta_graph), path), options); });
}

absl::StatusOr<Model> LoadSavedModel(const std::string& path, const LoadOptions& options) {
  return internal::Guarded([&]() -> absl::StatusOr<Model> {
    absl::StatusOr<Model> model;
    RUNNEL_RETURN_IF_ERROR(internal::ReadOneVersion(path, [&]() -> absl::Status {
      model = Model();  // Frees that of an earlier attempt.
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
      internal::StoredModel stored = AsStored(std::move(meta_graph), export_dir);
      RUNNEL_ASSIGN_OR_RETURN(
          session, internal::LoadSession(stored, {.session = session_options, .run = run_options}));
      meta_graph = std::move(stored.meta_graph);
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
