#include "runnel/cc_api/models/stored_model.h"

#include <filesystem>
#include <limits>

#include "absl/strings/str_join.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/input_file.h"
#include "runnel/cc_api/models/effects.h"
#include "runnel/cc_api/models/meta_file.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/io/checkpoint/checkpoint_names.h"
#include "runnel/io/graph_file.h"
#include "runnel/io/messages/file_kind.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/saved_model/meta_graph_file.h"
#include "runnel/io/saved_model/saved_model_layout.h"
#include "runnel/io/tflite/reader.h"
#include "runnel/ops/builtin_ops.h"

namespace runnel::internal {
namespace {

// As for a binary message. An endless stream is refused when it has given this much.
constexpr size_t kMaxPipeBytes = std::numeric_limits<int>::max();

std::string WithIndex(absl::string_view tensor) {
  const TensorName name = ParseTensorName(tensor);
  return Text(name.node, ":", name.index);
}

absl::Status CheckTags(const StoredModel& model, const LoadOptions& options) {
  if (options.tags.empty() || model.format == ModelFormat::kSavedModel) return absl::OkStatus();
  return InvalidArgument(model.source, ": is ", Describe(model.format), ", which has no tags");
}

absl::Status Translate(absl::string_view bytes, const LoadOptions& options, StoredModel& model) {
  absl::StatusOr<TfLiteModel> read =
      ParseTfLite(bytes, GlobalOpRegistry(), {.keeps_state = options.keep_state});
  RUNNEL_RETURN_IF_ERROR(WithContext(read.status(), model.source));
  model.meta_graph = std::move(read->meta_graph);
  for (auto& [name, tensor] : read->tensors) {
    if (tensor.scale != 0) {
      model.notes.quantization[WithIndex(tensor.name)] = {tensor.scale, tensor.zero_point};
    }
    model.notes.names.emplace(name, std::move(tensor.name));
  }
  return absl::OkStatus();
}

}  // namespace

const std::string* TensorNotes::FindName(absl::string_view name) const {
  const auto found = names.find(std::string(name));
  return found == names.end() ? nullptr : &found->second;
}

std::optional<Quantization> TensorNotes::QuantizationOf(absl::string_view tensor) const {
  const auto found = quantization.find(WithIndex(tensor));
  return found == quantization.end() ? std::nullopt : std::optional(found->second);
}

absl::StatusOr<Signature> TensorNotes::FindSignature(const SignatureDefs& signatures,
                                                     const std::string& key) const {
  if (functions.Contains(key)) return functions.Find(key);
  absl::StatusOr<Signature> found = runnel::FindSignature(signatures, key);
  if (absl::IsNotFound(found.status()) && !functions.Keys().empty()) {
    return Error(found.status().code(), found.status().message(), "; its functions are \"",
                 absl::StrJoin(functions.Keys(), "\", \""), "\"");
  }
  RUNNEL_ASSIGN_OR_RETURN(Signature signature, std::move(found));
  for (auto* entries : {&signature.inputs, &signature.outputs}) {
    for (Signature::Entry& entry : *entries) entry.quantization = QuantizationOf(entry.tensor.name);
  }
  return signature;
}

ModelFormat ModelFormatOf(const std::string& path) {
  const std::string head = HeadOf(path);
  if (BeginsAsTfLite(head)) return ModelFormat::kTfLite;
  if (IsMetaGraphFile(path)) return ModelFormat::kMetaGraph;
  if (IsSavedModel(path)) return ModelFormat::kSavedModel;
  // A damaged file gets the reason from the reader that it was meant for.
  const bool is_known = BeginsAsGraphDef(head) || !ForeignKind(head, path).empty();
  return !is_known && HasExtension(path, ".tflite") ? ModelFormat::kTfLite : ModelFormat::kGraphDef;
}

absl::StatusOr<StoredModel> ReadModel(const std::string& path, const LoadOptions& options) {
  std::error_code error;
  if (std::filesystem::is_fifo(path, error)) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, InputFile(path, kMaxPipeBytes).ReadAll());
    return ParseModel(bytes, path, options);
  }
  StoredModel model{.format = ModelFormatOf(path), .source = path};
  if (model.format == ModelFormat::kSavedModel) {
    model.path = path;
    RUNNEL_RETURN_IF_ERROR(ReadMetaGraphDefFromSavedModel(path, options.tags, &model.meta_graph));
  } else if (model.format == ModelFormat::kMetaGraph) {
    model.path = path;
    RUNNEL_RETURN_IF_ERROR(ReadMetaGraphFile(path, model.meta_graph));
  } else if (model.format == ModelFormat::kTfLite) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    RUNNEL_RETURN_IF_ERROR(Translate(bytes, options, model));
  } else {
    const absl::Status status = ReadGraph(path, model.meta_graph.mutable_graph_def());
    if (const std::string prefix = status.ok() ? "" : CheckpointNamedBy(path); !prefix.empty()) {
      return InvalidArgument(path, ": is a checkpoint, which holds values but no graph; load the ",
                             ".meta file that was saved with it, usually ", prefix, ".meta");
    }
    RUNNEL_RETURN_IF_ERROR(status);
  }
  RUNNEL_RETURN_IF_ERROR(CheckTags(model, options));
  return model;
}

absl::StatusOr<StoredModel> ParseModel(absl::string_view bytes, const std::string& source,
                                       const LoadOptions& options) {
  StoredModel model{.source = source};
  const MessageFormat encoding =
      LooksLikeText(bytes) ? MessageFormat::kText : MessageFormat::kBinary;
  if (BeginsAsTfLite(bytes)) {
    model.format = ModelFormat::kTfLite;
    RUNNEL_RETURN_IF_ERROR(Translate(bytes, options, model));
  } else if (BeginsAsSavedModel(bytes)) {
    model.format = ModelFormat::kSavedModel;
    SavedModel whole;
    RUNNEL_RETURN_IF_ERROR(ParseMessage(bytes, encoding, source, whole));
    RUNNEL_RETURN_IF_ERROR(
        WithContext(TakeMetaGraph(whole, options.tags, model.meta_graph), source));
  } else if (BeginsAsMetaGraph(bytes)) {
    model.format = ModelFormat::kMetaGraph;
    RUNNEL_RETURN_IF_ERROR(ParseMessage(bytes, encoding, source, model.meta_graph));
  } else {
    RUNNEL_RETURN_IF_ERROR(
        ParseMessage(bytes, encoding, source, *model.meta_graph.mutable_graph_def()));
  }
  RUNNEL_RETURN_IF_ERROR(CheckTags(model, options));
  return model;
}

bool IsBareGraph(const StoredModel& model) {
  return model.format == ModelFormat::kGraphDef ||
         (model.format == ModelFormat::kMetaGraph &&
          SignatureKeys(model.meta_graph.signature_def()).empty());
}

std::vector<std::string> DefaultOutputs(ModelFormat format, const Graph& graph) {
  return format == ModelFormat::kMetaGraph ? InferenceOutputs(graph)
                                           : Effects(graph).HarmlessSinks();
}

absl::string_view Describe(ModelFormat format) {
  return format == ModelFormat::kGraphDef     ? "a GraphDef"
         : format == ModelFormat::kSavedModel ? "a SavedModel"
         : format == ModelFormat::kMetaGraph  ? "a .meta file"
                                              : "a .tflite model";
}

}  // namespace runnel::internal
