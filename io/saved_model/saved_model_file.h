// The protos of a SavedModel, read without loading it.
#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "runnel/graph/graph_summary.h"
#include "runnel/io/messages/message_format.h"
#include "runnel/io/quantization.h"
#include "runnel/proto/saved_model.pb.h"

namespace runnel {

inline constexpr char kSavedModelTagServe[] = "serve";
inline constexpr char kSavedModelTagTrain[] = "train";
inline constexpr char kSavedModelTagGpu[] = "gpu";
inline constexpr char kSavedModelTagTpu[] = "tpu";
inline constexpr char kDefaultServingSignatureDefKey[] = "serving_default";

// Whether the folder holds saved_model.pb or saved_model.pbtxt.
bool MaybeSavedModelDirectory(const std::string& folder);
// Whether `path` is for the functions below rather than for ReadGraph: a folder, or a file that
// begins as a SavedModel does. A GraphDef that is called saved_model.pb is not.
bool IsSavedModel(const std::string& path);

// `path` is the model's folder, or its binary or text file. `unknown` is as for ReadGraph.
absl::Status ReadSavedModel(const std::string& path, SavedModel* model,
                            UnknownFields unknown = UnknownFields::kDrop);
// Writes that file alone, in the format that its name gives. `unknown` is as for WriteGraph.
absl::Status WriteSavedModel(const std::string& path, const SavedModel& model,
                             UnknownFields unknown = UnknownFields::kRefuse);

// Copies a GraphDef, a .meta file or a SavedModel's file into the format that the name `to` gives.
// Unless `unknown` allows it, nothing is written if a field would be lost in reading or in writing.
absl::Status ConvertModelFile(const std::string& from, const std::string& to,
                              UnknownFields unknown = UnknownFields::kRefuse);

// Reads the graph that has exactly these tags. With none: the only graph, or the one for "serve".
absl::Status ReadMetaGraphDefFromSavedModel(const std::string& path,
                                            const std::unordered_set<std::string>& tags,
                                            MetaGraphDef* meta_graph);

// The nodes that a loader runs once the variables are restored, to fill tables and the like.
std::vector<std::string> InitOps(const MetaGraphDef& meta_graph);

// A SignatureDef in plain form. Inputs and outputs are sorted by key.
struct Signature {
  // A sparse tensor "x" has the keys "x/indices", "x/values" and "x/dense_shape", and the parts of
  // another composite tensor have "x/0", "x/1" and so on.
  struct Entry {
    std::string key;
    TensorSummary tensor;
    Tensor default_value;  // For an input that is not given. It usually holds nothing.
    // Of the integers that a .tflite file takes or gives, in a signature from Model::GetSignature.
    std::optional<Quantization> quantization;
  };

  // Null if absent.
  const Entry* FindInput(absl::string_view name) const;
  const Entry* FindOutput(absl::string_view name) const;

  std::string key;
  std::vector<Entry> inputs;
  std::vector<Entry> outputs;
};

using SignatureDefs = google::protobuf::Map<std::string, SignatureDef>;

// Sorted, and without those that only name an init or a train op.
std::vector<std::string> SignatureKeys(const SignatureDefs& signatures);
// With no key: "serving_default", or the only signature. An error lists the keys.
absl::StatusOr<Signature> FindSignature(const SignatureDefs& signatures, const std::string& key);

}  // namespace runnel
