#include "runnel/io/saved_model/saved_model_file.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_join.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/io/graph_file.h"
#include "runnel/io/messages/file_kind.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/saved_model/meta_graph_file.h"
#include "runnel/io/saved_model/saved_model_layout.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using internal::HeadOf;
using internal::kInitOpKey;
using internal::Text;
using TagSet = std::set<std::string>;

// Empty if there is none.
std::string FileIn(const fs::path& folder) {
  for (const char* name : {internal::kSavedModelFile, internal::kSavedModelTextFile}) {
    std::error_code error;
    if (fs::is_regular_file(folder / name, error)) return folder / name;
  }
  return "";
}

TagSet TagsOf(const MetaGraphDef& meta_graph) {
  const auto& tags = meta_graph.meta_info_def().tags();
  return {tags.begin(), tags.end()};
}

std::string Braced(const TagSet& tags) { return "{" + absl::StrJoin(tags, ", ") + "}"; }

void AddEntries(const std::string& key, const TensorInfo& info,
                std::vector<Signature::Entry>& entries) {
  const auto add = [&](const char* part, const std::string& name, DataType type,
                       const PartialShape& shape) {
    entries.push_back({key + part, {name, BaseType(type), shape}});
  };
  const PartialShape shape = info.has_tensor_shape() ? info.tensor_shape() : PartialShape();
  if (info.has_coo_sparse()) {
    const TensorInfo::CooSparse& sparse = info.coo_sparse();
    add("/indices", sparse.indices_tensor_name(), DT_INT64, {kUnknownDim, shape.rank()});
    add("/values", sparse.values_tensor_name(), info.dtype(), {kUnknownDim});
    add("/dense_shape", sparse.dense_shape_tensor_name(), DT_INT64, {shape.rank()});
  } else if (info.has_composite_tensor()) {
    int i = 0;
    for (const TensorInfo& part : info.composite_tensor().components()) {
      AddEntries(Text(key, "/", i++), part, entries);
    }
  } else {
    add("", info.name(), info.dtype(), shape);
  }
}

std::vector<Signature::Entry> Entries(const google::protobuf::Map<std::string, TensorInfo>& infos) {
  std::set<std::string> keys;
  for (const auto& [key, info] : infos) keys.insert(key);
  std::vector<Signature::Entry> entries;
  for (const std::string& key : keys) AddEntries(key, infos.at(key), entries);
  return entries;
}

const Signature::Entry* Find(const std::vector<Signature::Entry>& entries, absl::string_view key) {
  for (const Signature::Entry& entry : entries) {
    if (entry.key == key) return &entry;
  }
  return nullptr;
}

absl::Status WriteMessage(const std::string& path, const google::protobuf::Message& message,
                          UnknownFields unknown) {
  const absl::StatusOr<std::string> bytes =
      internal::SerializeMessage(message, MessageFormatOf(path), unknown);
  return bytes.ok() ? WriteFile(path, *bytes) : internal::WithContext(bytes.status(), path);
}

}  // namespace

absl::StatusOr<std::string> internal::FindSavedModelFile(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return path;
  if (std::string file = FileIn(path); !file.empty()) return file;
  // A server keeps each version of a model in a folder of its own.
  std::string inner, meta;
  for (fs::directory_iterator it(path, error), end; it != end; it.increment(error)) {
    if (!FileIn(it->path()).empty()) inner = std::max(inner, it->path().native());
    if (HasExtension(it->path().native(), ".meta")) meta = std::max(meta, it->path().native());
  }
  if (inner.empty()) inner = meta;
  if (inner.empty() && fs::exists(fs::path(path) / "model.weights.h5", error)) {
    return InvalidArgument(path, ": is an unpacked .keras model; ", KerasAdvice(path));
  }
  return Error(absl::StatusCode::kNotFound, path, ": is a folder with no ", kSavedModelFile, " or ",
               kSavedModelTextFile, inner.empty() ? "" : "; did you mean " + inner + "?");
}

absl::Status internal::TakeMetaGraph(SavedModel& model, const std::unordered_set<std::string>& tags,
                                     MetaGraphDef& meta_graph) {
  TagSet wanted(tags.begin(), tags.end());
  if (wanted.empty()) {
    wanted =
        model.meta_graphs_size() == 1 ? TagsOf(model.meta_graphs(0)) : TagSet{kSavedModelTagServe};
  }
  std::vector<std::string> present;
  for (MetaGraphDef& candidate : *model.mutable_meta_graphs()) {
    if (TagsOf(candidate) == wanted) {
      meta_graph = std::move(candidate);
      return absl::OkStatus();
    }
    present.push_back(Braced(TagsOf(candidate)));
  }
  return Error(absl::StatusCode::kNotFound, "has no graph with the tags ", Braced(wanted),
               "; it has ", absl::StrJoin(present, " and "));
}

bool MaybeSavedModelDirectory(const std::string& folder) { return !FileIn(folder).empty(); }

bool IsSavedModel(const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return true;
  const std::string head = HeadOf(path);
  return internal::BeginsAsSavedModel(head) ||
         (fs::path(path).stem() == "saved_model" && !internal::BeginsAsGraphDef(head) &&
          !internal::BeginsAsTfLite(head));
}

absl::Status ReadSavedModel(const std::string& path, SavedModel* model, UnknownFields unknown) {
  return internal::Guarded([&]() -> absl::Status {
    model->Clear();
    RUNNEL_ASSIGN_OR_RETURN(const std::string file, internal::FindSavedModelFile(path));
    if (internal::BeginsAsGraphDef(HeadOf(file))) {
      return InvalidArgument(file, ": is a GraphDef, not a SavedModel; read it with ReadGraph, or ",
                             "give the command this file in place of its folder");
    }
    RUNNEL_RETURN_IF_ERROR(internal::ReadMessage(file, *model, unknown));
    if (model->meta_graphs().empty()) return InvalidArgument(file, ": holds no graph");
    return absl::OkStatus();
  });
}

absl::Status WriteSavedModel(const std::string& path, const SavedModel& model,
                             UnknownFields unknown) {
  return internal::Guarded([&] { return WriteMessage(path, model, unknown); });
}

absl::Status ConvertModelFile(const std::string& from, const std::string& to,
                              UnknownFields unknown) {
  return internal::Guarded([&]() -> absl::Status {
    if (internal::IsMetaGraphFile(from)) {
      MetaGraphDef meta_graph;
      RUNNEL_RETURN_IF_ERROR(internal::ReadMetaGraphFile(from, meta_graph, unknown));
      return WriteMessage(to, meta_graph, unknown);
    }
    if (!IsSavedModel(from)) {
      GraphDef graph;
      RUNNEL_RETURN_IF_ERROR(ReadGraph(from, &graph, unknown));
      return WriteGraph(to, graph, unknown);
    }
    SavedModel model;
    RUNNEL_RETURN_IF_ERROR(ReadSavedModel(from, &model, unknown));
    return WriteSavedModel(to, model, unknown);
  });
}

absl::Status ReadMetaGraphDefFromSavedModel(const std::string& path,
                                            const std::unordered_set<std::string>& tags,
                                            MetaGraphDef* meta_graph) {
  return internal::Guarded([&]() -> absl::Status {
    SavedModel model;
    RUNNEL_RETURN_IF_ERROR(ReadSavedModel(path, &model));
    return internal::WithContext(internal::TakeMetaGraph(model, tags, *meta_graph), path);
  });
}

// Looks first where the newest TensorFlow puts them.
std::vector<std::string> InitOps(const MetaGraphDef& meta_graph) {
  const auto signature = meta_graph.signature_def().find(kInitOpKey);
  if (signature != meta_graph.signature_def().end() &&
      signature->second.outputs().contains(kInitOpKey)) {
    return {signature->second.outputs().at(kInitOpKey).name()};
  }
  for (const char* key : {internal::kMainOpCollection, "legacy_init_op", "table_initializer"}) {
    if (!meta_graph.collection_def().contains(key)) continue;
    const auto& nodes = meta_graph.collection_def().at(key).node_list().value();
    return {nodes.begin(), nodes.end()};
  }
  return {};
}

const Signature::Entry* Signature::FindInput(absl::string_view name) const {
  return Find(inputs, name);
}

const Signature::Entry* Signature::FindOutput(absl::string_view name) const {
  return Find(outputs, name);
}

std::vector<std::string> SignatureKeys(const SignatureDefs& signatures) {
  std::set<std::string> keys;
  for (const auto& [key, signature] : signatures) {
    if (!key.starts_with("__saved_model_")) keys.insert(key);
  }
  return {keys.begin(), keys.end()};
}

absl::StatusOr<Signature> FindSignature(const SignatureDefs& signatures, const std::string& key) {
  return internal::Guarded([&]() -> absl::StatusOr<Signature> {
    const std::vector<std::string> keys = SignatureKeys(signatures);
    Signature signature{.key = key};
    if (key.empty()) signature.key = keys.size() == 1 ? keys[0] : kDefaultServingSignatureDefKey;
    if (!std::ranges::binary_search(keys, signature.key)) {
      return internal::Error(absl::StatusCode::kNotFound, "the model has no signature \"",
                             signature.key, "\"; it has ",
                             keys.empty() ? "none" : "\"" + absl::StrJoin(keys, "\", \"") + "\"");
    }
    const SignatureDef& def = signatures.at(signature.key);
    signature.inputs = Entries(def.inputs());
    signature.outputs = Entries(def.outputs());
    for (Signature::Entry& input : signature.inputs) {
      const auto found = def.defaults().find(input.key);
      if (found == def.defaults().end()) continue;
      absl::StatusOr<Tensor> value = TensorFromProto(found->second);
      RUNNEL_RETURN_IF_ERROR(
          internal::WithContext(value.status(), Text("the default of input \"", input.key, "\"")));
      input.default_value = *std::move(value);
    }
    return signature;
  });
}

}  // namespace runnel
