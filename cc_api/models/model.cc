#include "runnel/cc_api/models/model.h"

#include "runnel/base/errors.h"
#include "runnel/cc_api/models/freezing.h"
#include "runnel/cc_api/models/model_loader.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/cc_api/models/signatures.h"
#include "runnel/graph/graphdef/diagnoses.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/io/saved_model/saved_model_layout.h"

namespace runnel {
namespace {

using internal::ModelFormat;
using internal::StoredModel;

// The command finds a GraphDef's outputs only if it is told of none, so this is not part of Load.
absl::StatusOr<Model> LoadWithSignature(StoredModel stored, const LoadOptions& options) {
  if (!internal::IsBareGraph(stored)) return internal::Load(std::move(stored), options);
  RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, internal::LoadSession(stored, options));
  const std::shared_ptr<const Graph> graph = session->graph();
  SignatureDefs signatures;
  // A graph with a cycle has none, and the run that meets the cycle reports it.
  const absl::StatusOr<Signature> implied =
      internal::SignatureFor(*graph, internal::DefaultOutputs(stored.format, *graph));
  if (implied.ok() && !implied->outputs.empty()) {
    signatures[kDefaultServingSignatureDefKey] = internal::AsProto(*implied);
  }
  return Model(std::move(session), std::move(signatures));
}

// The signature with this key; or of a function's versions, the first that the inputs fit.
absl::StatusOr<Signature> SignatureToRun(const ModelInterface& model, const std::string& key,
                                         const Session::NamedTensors& inputs) {
  if (!model.GetSession() || key.empty() || model.GetSignatures().contains(key)) {
    // A run has no use for the scales, but an error should list the functions.
    absl::StatusOr<Signature> found = model.ModelInterface::GetSignature(key);
    return found.ok() ? std::move(found) : model.GetSignature(key);
  }
  for (size_t i = 0;; ++i) {
    absl::StatusOr<Signature> version = model.GetSignature(internal::VersionKey(key, i));
    if (!version.ok()) return model.GetSignature(key);
    version->key = key;
    if (internal::Accepts(*version, inputs)) return version;
  }
}

// A signature need not list a PlaceholderWithDefault, or what an iterator or a queue gives. These
// can then be fed by their names.
void AddOptionalInputs(const Session& session, const Session::NamedTensors& inputs,
                       Signature& signature) {
  for (const auto& [key, value] : inputs) {
    if (signature.FindInput(key) || !session.graph()) continue;
    const Node* node = session.graph()->FindNode(internal::ParseTensorName(key).node);
    if (node && (node->type_string() == "PlaceholderWithDefault" ||
                 !internal::PipelineOutputTypes(*node).empty())) {
      signature.inputs.push_back({key, {key}});
    }
  }
}

}  // namespace

absl::StatusOr<Signature> ModelInterface::GetSignature(const std::string& signature) const {
  if (!GetSession()) return absl::FailedPreconditionError("no model is loaded");
  return FindSignature(GetSignatures(), signature);
}

absl::StatusOr<std::map<std::string, Tensor>> ModelInterface::Run(
    const Session::NamedTensors& inputs, const std::string& signature,
    const RunOptions& options) const {
  return internal::Guarded([&]() -> absl::StatusOr<std::map<std::string, Tensor>> {
    RUNNEL_ASSIGN_OR_RETURN(Signature found, SignatureToRun(*this, signature, inputs));
    AddOptionalInputs(*GetSession(), inputs, found);
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> feeds, internal::FeedsFor(found, inputs));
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

absl::StatusOr<Callable> ModelInterface::Prepare(const std::string& signature) const {
  return internal::Guarded([&]() -> absl::StatusOr<Callable> {
    RUNNEL_ASSIGN_OR_RETURN(const Signature found, GetSignature(signature));
    return GetSession()->Prepare(TensorNames(found));
  });
}

absl::StatusOr<GraphDef> ModelInterface::Freeze(const std::string& signature) const {
  return internal::Guarded([&]() -> absl::StatusOr<GraphDef> {
    RUNNEL_ASSIGN_OR_RETURN(const Signature found, GetSignature(signature));
    return FreezeSignature(*GetSession(), found);
  });
}

absl::StatusOr<Signature> Model::GetSignature(const std::string& signature) const {
  if (!session_ || !notes_) return ModelInterface::GetSignature(signature);
  return internal::Guarded([&] { return notes_->FindSignature(signatures_, signature); });
}

std::vector<std::string> Model::FunctionKeys() const {
  return notes_ ? notes_->functions.Keys() : std::vector<std::string>();
}

absl::StatusOr<Model> Model::Replicate(const SessionOptions& options) const {
  if (!session_) return absl::FailedPreconditionError("no model is loaded");
  return internal::Guarded([&]() -> absl::StatusOr<Model> {
    RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<Session> replica, session_->Replicate(options));
    return Model(std::move(replica), signatures_, notes_);
  });
}

std::string Model::TensorName(const std::string& name) const {
  const std::string* found = notes_ ? notes_->FindName(name) : nullptr;
  return found ? *found : name;
}

absl::StatusOr<Model> LoadModel(const std::string& path, const LoadOptions& options) {
  return internal::Guarded([&]() -> absl::StatusOr<Model> {
    if (internal::ModelFormatOf(path) == ModelFormat::kSavedModel) {
      return LoadSavedModel(path, options);
    }
    RUNNEL_ASSIGN_OR_RETURN(StoredModel stored, internal::ReadModel(path, options));
    return LoadWithSignature(std::move(stored), options);
  });
}

absl::StatusOr<Model> LoadModelFromMemory(absl::string_view bytes, const LoadOptions& options) {
  return internal::Guarded([&]() -> absl::StatusOr<Model> {
    RUNNEL_ASSIGN_OR_RETURN(StoredModel stored, internal::ParseModel(bytes, "<memory>", options));
    if (!options.folder.empty()) stored.path = options.folder + "/" + internal::kSavedModelFile;
    return LoadWithSignature(std::move(stored), options);
  });
}

}  // namespace runnel
