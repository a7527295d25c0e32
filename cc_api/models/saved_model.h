// Loading and running SavedModels. See docs/saved-models.md.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "runnel/executor/session.h"
#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel {

// A model whose variables are restored and whose tables are filled. It is safe to run from many
// threads at once. An empty signature key stands for "serving_default", or for the only signature.
class SavedModelBundleInterface {
 public:
  virtual ~SavedModelBundleInterface() = default;

  // Null if nothing is loaded.
  virtual Session* GetSession() const = 0;
  virtual const SignatureDefs& GetSignatures() const = 0;

  // Inputs and outputs go by the signature's keys. An input that has a default may be left out.
  absl::StatusOr<std::map<std::string, Tensor>> Run(const Session::NamedTensors& inputs,
                                                    const std::string& signature = "",
                                                    const RunOptions& options = {}) const;
  // For running it many times, at the least cost. The callable takes all the inputs and gives all
  // the outputs, each in the order of their keys.
  absl::StatusOr<Callable> Prepare(const std::string& signature = "") const;
  // See FreezeSignature.
  absl::StatusOr<GraphDef> Freeze(const std::string& signature = "") const;
};

// It keeps the whole proto, and so a second copy of the graph's constants.
struct SavedModelBundle : SavedModelBundleInterface {
  Session* GetSession() const override { return session.get(); }
  const SignatureDefs& GetSignatures() const override { return meta_graph_def.signature_def(); }

  std::unique_ptr<Session> session;
  MetaGraphDef meta_graph_def;
};

class SavedModelBundleLite : public SavedModelBundleInterface {
 public:
  SavedModelBundleLite() = default;
  SavedModelBundleLite(std::unique_ptr<Session> session, SignatureDefs signatures)
      : session_(std::move(session)), signatures_(std::move(signatures)) {}

  Session* GetSession() const override { return session_.get(); }
  const SignatureDefs& GetSignatures() const override { return signatures_; }

 private:
  std::unique_ptr<Session> session_;
  SignatureDefs signatures_;
};

struct LoadOptions {
  // Which graph: see ReadMetaGraphDefFromSavedModel.
  std::unordered_set<std::string> tags;
  // Signature keys, or names of tensors or nodes. If any are given, a variable that none of them
  // needs, such as an optimiser's, may be left unread.
  std::vector<std::string> only_for;
  SessionOptions session;
  RunOptions run;  // For restoring and initialising.
};

// `path` is the model's folder, or its saved_model.pb or saved_model.pbtxt.
absl::StatusOr<SavedModelBundleLite> LoadSavedModel(const std::string& path,
                                                    const LoadOptions& options = {});
// The same for a graph that has been read from `path` already, and perhaps changed.
absl::StatusOr<SavedModelBundleLite> LoadMetaGraph(MetaGraphDef meta_graph, const std::string& path,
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
