// The MODEL of a command: in any format, read but not loaded yet.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/cc_api/models/model.h"
#include "runnel/cc_api/models/stored_model.h"
#include "runnel/cli/command_line.h"
#include "runnel/io/saved_model/saved_model_version.h"

namespace runnel::cli {

SessionOptions SessionOptionsOf(const Arguments& arguments);

class ModelFile {
 public:
  // A model with several signatures and no default needs --signature or --fetch, unless the
  // command can do without outputs.
  enum class Outputs { kNeeded, kOptional };

  // `arguments` must outlive the object.
  static absl::StatusOr<ModelFile> Read(const Arguments& arguments, Outputs outputs);

  // These two are gone after Load.
  const MetaGraphDef& meta_graph() const { return stored_.meta_graph; }
  const internal::TensorNotes& notes() const { return stored_.notes; }
  internal::ModelFormat format() const { return stored_.format; }
  bool is_graph_def() const { return format() == internal::ModelFormat::kGraphDef; }
  // Whether it is a GraphDef, or a .meta file with no signature.
  bool is_bare_graph() const { return is_bare_graph_; }
  const std::optional<Signature>& signature() const { return signature_; }

  // Those of --fetch; or else the signature's outputs, if there is one.
  const std::vector<Binding>& fetches() const { return fetches_; }
  // The tensors that --feed and fetches() name, in order, with the signature's keys looked up.
  const CallableOptions& tensors() const { return tensors_; }
  // The key of the signature's input that is this placeholder; or else `node`.
  std::string InputKey(const std::string& node) const;
  // The tensors to compute, and the placeholders that they need, by the names that the user knows.
  absl::StatusOr<Signature> WholeSignature(const Graph& graph) const;

  // What a command fetches when it has no --fetch and no signature. An error, with advice, if there
  // is nothing.
  absl::StatusOr<std::vector<std::string>> DefaultFetches(const Graph& graph) const;

  // Takes the graph, to be looked at and not run.
  absl::StatusOr<std::unique_ptr<Graph>> Import();
  // Takes the graph, and restores what the fetches and the --init nodes need.
  absl::StatusOr<Model> Load(const RunOptions& options);
  // The same for a copy of stored() that was made before Import, and for these tensors.
  absl::StatusOr<Model> Load(internal::StoredModel stored, std::vector<std::string> fetches,
                             const RunOptions& options) const;
  const internal::StoredModel& stored() const { return stored_; }

 private:
  explicit ModelFile(const Arguments& arguments)
      : arguments_(&arguments), version_(arguments.model) {}

  absl::Status ChooseSignature(Outputs outputs);
  void ChooseVersion();
  absl::StatusOr<std::string> TensorName(const std::string& name, bool is_feed) const;

  const Arguments* arguments_;
  internal::SavedModelVersion version_;
  internal::StoredModel stored_;
  bool is_bare_graph_ = false;
  std::optional<Signature> signature_;
  std::vector<Binding> fetches_;
  CallableOptions tensors_;
};

}  // namespace runnel::cli
