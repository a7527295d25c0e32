// The MODEL of a command: a GraphDef or a SavedModel, read but not loaded yet.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/cc_api/models/saved_model.h"
#include "runnel/cli/command_line.h"
#include "runnel/io/saved_model/saved_model_version.h"

namespace runnel::cli {

class ModelFile {
 public:
  // A SavedModel with several signatures and no default needs --signature or --fetch, unless the
  // command can do without outputs.
  enum class Outputs { kNeeded, kOptional };

  // `arguments` must outlive the object.
  static absl::StatusOr<ModelFile> Read(const Arguments& arguments, Outputs outputs);

  // Of a GraphDef, only the graph is set.
  const MetaGraphDef& meta_graph() const { return meta_graph_; }
  bool is_saved_model() const { return is_saved_model_; }
  const std::optional<Signature>& signature() const { return signature_; }

  // Those of --fetch; or else the signature's outputs, if there is one.
  const std::vector<Binding>& fetches() const { return fetches_; }
  // The tensors that --feed and fetches() name, in order, with the signature's keys looked up.
  const CallableOptions& tensors() const { return tensors_; }
  // The key of the signature's input that is this placeholder; or else `node`.
  std::string InputKey(const std::string& node) const;

  // Takes the graph, to be looked at and not run.
  absl::StatusOr<std::unique_ptr<Graph>> Import();
  // Takes the graph, and restores what the fetches and the --init nodes need.
  absl::StatusOr<SavedModelBundleLite> Load(const RunOptions& options);

 private:
  explicit ModelFile(const Arguments& arguments)
      : arguments_(&arguments), version_(arguments.model) {}

  absl::Status ChooseSignature(Outputs outputs);
  absl::StatusOr<std::string> TensorName(const std::string& name, bool is_feed) const;

  const Arguments* arguments_;
  internal::SavedModelVersion version_;
  bool is_saved_model_ = false;
  MetaGraphDef meta_graph_;
  std::optional<Signature> signature_;
  std::vector<Binding> fetches_;
  CallableOptions tensors_;
};

}  // namespace runnel::cli
