// TensorFlow's SavedModel loader and its constants.
#pragma once

#include <memory>
#include <string>
#include <unordered_set>

#include "runnel/compat/session.h"
#include "runnel/io/saved_model/saved_model_file.h"

namespace tensorflow {

using runnel::kDefaultServingSignatureDefKey, runnel::kSavedModelTagServe;
using runnel::kSavedModelTagGpu, runnel::kSavedModelTagTpu, runnel::kSavedModelTagTrain;
using runnel::MaybeSavedModelDirectory, runnel::ReadMetaGraphDefFromSavedModel;

inline constexpr char kSavedModelAssetsDirectory[] = "assets";
inline constexpr char kSavedModelFilenamePb[] = "saved_model.pb";
inline constexpr char kSavedModelFilenamePbTxt[] = "saved_model.pbtxt";
inline constexpr char kSavedModelVariablesDirectory[] = "variables";
inline constexpr char kSavedModelVariablesFilename[] = "variables";

inline constexpr char kClassifyInputs[] = "inputs";
inline constexpr char kClassifyMethodName[] = "tensorflow/serving/classify";
inline constexpr char kClassifyOutputClasses[] = "classes";
inline constexpr char kClassifyOutputScores[] = "scores";
inline constexpr char kPredictInputs[] = "inputs";
inline constexpr char kPredictMethodName[] = "tensorflow/serving/predict";
inline constexpr char kPredictOutputs[] = "outputs";
inline constexpr char kRegressInputs[] = "inputs";
inline constexpr char kRegressMethodName[] = "tensorflow/serving/regress";
inline constexpr char kRegressOutputs[] = "outputs";

class SavedModelBundleInterface {
 public:
  virtual ~SavedModelBundleInterface() = default;

  // Null if nothing is loaded.
  virtual Session* GetSession() const = 0;
  virtual const runnel::SignatureDefs& GetSignatures() const = 0;
};

struct SavedModelBundle : SavedModelBundleInterface {
  std::unique_ptr<Session> session;
  MetaGraphDef meta_graph_def;

  const runnel::SignatureDefs& GetSignatures() const final {
    return meta_graph_def.signature_def();
  }
  Session* GetSession() const final { return session.get(); }
};

// It keeps no second copy of the graph.
class SavedModelBundleLite : public SavedModelBundleInterface {
 public:
  SavedModelBundleLite() = default;
  SavedModelBundleLite(std::unique_ptr<Session> loaded, const runnel::SignatureDefs& signatures) {
    bundle_.session = std::move(loaded);
    *bundle_.meta_graph_def.mutable_signature_def() = signatures;
  }

  const runnel::SignatureDefs& GetSignatures() const final { return bundle_.GetSignatures(); }
  Session* GetSession() const final { return bundle_.GetSession(); }

 private:
  SavedModelBundle bundle_;
};

// On failure `bundle` is unchanged.
Status LoadSavedModel(const SessionOptions& options, const RunOptions& run,
                      const std::string& folder, const std::unordered_set<std::string>& tags,
                      SavedModelBundle* bundle);
Status LoadSavedModel(const SessionOptions& options, const RunOptions& run,
                      const std::string& folder, const std::unordered_set<std::string>& tags,
                      SavedModelBundleLite* bundle);

}  // namespace tensorflow
