// Loading SavedModels, also under TensorFlow's names. See docs/saved-models.md.
#pragma once

#include <memory>
#include <string>
#include <unordered_set>

#include "runnel/cc_api/models/model.h"

namespace runnel {

using SavedModelBundleInterface = ModelInterface;
using SavedModelBundleLite = Model;

// It keeps the whole proto, and so a second copy of the graph's constants.
struct SavedModelBundle : ModelInterface {
  Session* GetSession() const override { return session.get(); }
  const SignatureDefs& GetSignatures() const override { return meta_graph_def.signature_def(); }

  std::unique_ptr<Session> session;
  MetaGraphDef meta_graph_def;
};

// As LoadModel, but it refuses other formats. `path` is the model's folder, or its saved_model.pb
// or saved_model.pbtxt.
absl::StatusOr<Model> LoadSavedModel(const std::string& path, const LoadOptions& options = {});
// The same for a graph that has been read from `path` already, and perhaps changed.
absl::StatusOr<Model> LoadMetaGraph(MetaGraphDef meta_graph, const std::string& path,
                                    const LoadOptions& options = {});

// As TensorFlow spells it. On failure `bundle` is unchanged.
absl::Status LoadSavedModel(const SessionOptions& session_options, const RunOptions& run_options,
                            const std::string& export_dir,
                            const std::unordered_set<std::string>& tags, SavedModelBundle* bundle);
absl::Status LoadSavedModel(const SessionOptions& session_options, const RunOptions& run_options,
                            const std::string& export_dir,
                            const std::unordered_set<std::string>& tags,
                            SavedModelBundleLite* bundle);

}  // namespace runnel
