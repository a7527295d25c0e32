#include "runnel/cc_api/models/vocabulary_assets.h"

#include "runnel/base/errors.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/ops/tables/vocabulary.h"

namespace runnel::internal {
namespace {

bool ReadsVocabulary(const std::string& op) {
  return op.starts_with("InitializeTableFromTextFile");
}

// TensorFlow's files state its version and its ops, and name their init op otherwise.
bool IsRunnelExport(const MetaGraphDef& meta_graph) {
  const MetaGraphDef::MetaInfoDef& info = meta_graph.meta_info_def();
  if (!info.tensorflow_version().empty() || info.has_stripped_op_list()) return false;
  const std::vector<std::string> inits = InitOps(meta_graph);
  return inits.size() == 1 && inits[0].starts_with("save") && inits[0].ends_with("/init");
}

}  // namespace

absl::StatusOr<std::string> AssetBytes(const Node& reader, const std::string& path,
                                       std::string bytes) {
  if (!ReadsVocabulary(reader.type_string()) ||
      IsOwnAsset(path, reader.attrs()[kAssetsFolderAttr].String())) {
    return bytes;
  }
  absl::StatusOr<std::string> tidied = TidyVocabulary(std::move(bytes));
  RUNNEL_RETURN_IF_ERROR(WithContext(tidied.status(), path));
  return tidied;
}

void MarkReadersOfAssets(const std::filesystem::path& folder, MetaGraphDef& meta_graph) {
  // What Runnel trained read tidied text, and an export may hold the file as the editor saved it. A
  // node that has the attr came from TensorFlow's model, through a frozen graph.
  const bool is_tidied = IsRunnelExport(meta_graph);
  const auto mark = [&](google::protobuf::RepeatedPtrField<NodeDef>& nodes) {
    for (NodeDef& node : nodes) {
      const bool is_verbatim =
          ReadsVocabulary(node.op()) && (!is_tidied || node.attr().contains(kAssetsFolderAttr));
      if (!is_verbatim && node.op() != "ReadFile") continue;
      (*node.mutable_attr())[kAssetsFolderAttr].set_s((folder / "").native());
    }
  };
  GraphDef& graph = *meta_graph.mutable_graph_def();
  mark(*graph.mutable_node());
  if (!graph.has_library()) return;
  for (FunctionDef& function : *graph.mutable_library()->mutable_function()) {
    mark(*function.mutable_node_def());
  }
}

}  // namespace runnel::internal
