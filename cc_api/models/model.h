// Loading and running a model of any format: a GraphDef, a SavedModel, a .meta file or a .tflite
// file. See docs/saved-models.md.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "runnel/executor/session.h"
#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel {

namespace internal {
struct TensorNotes;
}

// What can be done with a model whose variables are restored and whose tables are filled. It is
// safe to run from many threads at once. An empty signature key stands for "serving_default", or
// for the only signature. A Model also takes the key of a function: see Model::FunctionKeys.
class ModelInterface {
 public:
  virtual ~ModelInterface() = default;

  // Null if nothing is loaded.
  virtual Session* GetSession() const = 0;
  virtual const SignatureDefs& GetSignatures() const = 0;
  // The keys, types and shapes of the inputs and outputs, and the scales of quantised ones.
  virtual absl::StatusOr<Signature> GetSignature(const std::string& signature = "") const;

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

// A graph, its signatures and its weights.
class Model : public ModelInterface {
 public:
  Model() = default;
  Model(std::unique_ptr<Session> session, SignatureDefs signatures,
        std::shared_ptr<const internal::TensorNotes> notes = nullptr)
      : session_(std::move(session)),
        signatures_(std::move(signatures)),
        notes_(std::move(notes)) {}

  Session* GetSession() const override { return session_.get(); }
  const SignatureDefs& GetSignatures() const override { return signatures_; }
  absl::StatusOr<Signature> GetSignature(const std::string& signature = "") const override;

  // The functions of a TensorFlow 2 model's objects, such as "score" or "encoder.call", sorted.
  // They serve as signatures. If a function was saved in several versions, "score#0", "score#1" and
  // so on name each. "score" is then the first, but Run takes the first that fits its inputs.
  std::vector<std::string> FunctionKeys() const;

  // The same model in another session, which shares the weights: see Session::Replicate.
  absl::StatusOr<Model> Replicate(const SessionOptions& options = {}) const;

  // What the session calls the tensor that the file calls `name`. The two differ only for a .tflite
  // file, whose names need not be valid in a graph.
  std::string TensorName(const std::string& name) const;

 private:
  std::unique_ptr<Session> session_;
  SignatureDefs signatures_;
  std::shared_ptr<const internal::TensorNotes> notes_;
};

struct LoadOptions {
  // Which of a SavedModel's graphs: see ReadMetaGraphDefFromSavedModel.
  std::unordered_set<std::string> tags;
  // Keys of signatures or functions, or names of tensors or nodes. If any are given, a variable
  // that none of them needs, such as an optimiser's, may be left unread.
  std::vector<std::string> only_for;
  SessionOptions session;
  RunOptions run;  // For restoring and initialising.
  // Whether the LSTM, RNN and SVDF operators of a .tflite file carry their state from one run to
  // the next, as in TensorFlow Lite. If not, each run starts from zeros, and the model can be
  // frozen.
  bool keep_state = true;
  // For a model that is loaded from memory: the folder that holds a SavedModel's variables/ and
  // assets/, or a .meta file's checkpoint.
  std::string folder;
};

// `path` is a GraphDef, a .tflite file, a .meta file, or a SavedModel's folder or file; its content
// tells which. A GraphDef gets the signature "serving_default", whose keys are the names of its
// placeholders and of the outputs that no node reads. So does a .meta file that has none, without
// its nodes for training. Its variables come from the checkpoint with the same prefix, or else from
// the latest in its folder.
absl::StatusOr<Model> LoadModel(const std::string& path, const LoadOptions& options = {});
// The same for the bytes of such a file, which need not outlive the call.
absl::StatusOr<Model> LoadModelFromMemory(absl::string_view bytes, const LoadOptions& options = {});

}  // namespace runnel
