#include "runnel/io/saved_model/saved_model_assets.h"

#include <filesystem>

#include "runnel/io/messages/message_file.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

constexpr char kAssetsCollection[] = "saved_model_assets";

// The graph sees the outcome, so it must not depend on what lies outside the folder.
bool Holds(fs::path folder, const fs::path& name) {
  std::error_code error;
  for (const fs::path& part : name) {
    if (part == "/" || part == ".." || !fs::is_directory(fs::symlink_status(folder, error))) {
      return false;
    }
    folder /= part;
  }
  return fs::exists(fs::symlink_status(folder, error));
}

}  // namespace

absl::StatusOr<std::vector<AssetFileDef>> AssetsOf(const MetaGraphDef& meta_graph) {
  std::vector<AssetFileDef> assets(meta_graph.asset_file_def().begin(),
                                   meta_graph.asset_file_def().end());
  const auto collection = meta_graph.collection_def().find(kAssetsCollection);
  if (!assets.empty() || collection == meta_graph.collection_def().end()) return assets;
  for (const auto& any : collection->second.any_list().value()) {
    RUNNEL_RETURN_IF_ERROR(ParseMessage(any.value(), MessageFormat::kBinary, kAssetsCollection,
                                        assets.emplace_back()));
  }
  return assets;
}

std::string AssetName(const std::string& assets_folder, const std::string& stored) {
  return Holds(assets_folder, stored) ? stored : stored.substr(stored.find_last_of("/\\") + 1);
}

void SetAssetPath(const std::string& path, NodeDef& node) {
  node.set_op("Const");
  node.clear_input();
  node.clear_attr();
  auto& attrs = *node.mutable_attr();
  attrs["dtype"].set_type(DT_STRING);
  Tensor(path).AsProtoField(attrs["value"].mutable_tensor());
}

}  // namespace runnel::internal
