#include "runnel/cc_api/models/stored_model.h"

#include <filesystem>
#include <limits>

#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/input_file.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/io/graph_file.h"
#include "runnel/io/messages/file_kind.h"
#include "runnel/io/messages/message_file.h"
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
  RUNNEL_ASSIGN_OR_RETURN(Signature signature, runnel::FindSignature(signatures, key));
  for (auto* entries : {&signature.inputs, &signature.outputs}) {
    for (Signature::Entry& entry : *entries) entry.quantization = QuantizationOf(entry.tensor.name);
  }
  return signature;
}

ModelFormat ModelFormatOf(const std::string& path) {
  const std::string head = HeadOf(path);
  if (BeginsAsTfLite(head)) return ModelFormat::kTfLite;
  if (IsSavedModel(path)) return ModelFormat::kSavedModel;
  // A damaged file gets the reason from the reader that it was meant for.
  const bool is_known = BeginsAsGraphDef(head) || !ForeignKind(head).empty();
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
  } else if (model.format == ModelFormat::kTfLite) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    RUNNEL_RETURN_IF_ERROR(Translate(bytes, options, model));
  } else {
    RUNNEL_RETURN_IF_ERROR(ReadGraph(path, model.meta_graph.mutable_graph_def()));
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
  } else {
    RUNNEL_RETURN_IF_ERROR(
        ParseMessage(bytes, encoding, source, *model.meta_graph.mutable_graph_def()));
  }
  RUNNEL_RETURN_IF_ERROR(CheckTags(model, options));
  return model;
}

absl::string_view Describe(ModelFormat format) {
  return format == ModelFormat::kGraphDef     ? "a GraphDef"
         : format == ModelFormat::kSavedModel ? "a SavedModel"
                                              : "a .tflite model";
}

}  // namespace runnel::internal
