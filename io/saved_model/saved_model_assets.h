// The files in its assets/ that a SavedModel names.
#pragma once

#include <string>
#include <vector>

#include "runnel/base/status.h"
#include "runnel/proto/saved_model.pb.h"

namespace runnel::internal {

// From where TensorFlow 2 lists them, or else from where TensorFlow 1 does.
absl::StatusOr<std::vector<AssetFileDef>> AssetsOf(const MetaGraphDef& meta_graph);

// The path from `assets_folder` that an asset's stored name means. That name is usually bare, but
// may be a whole path from the machine that wrote it.
std::string AssetName(const std::string& assets_folder, const std::string& stored);

// Makes the node that stands for an asset a constant with this path.
void SetAssetPath(const std::string& path, NodeDef& node);

}  // namespace runnel::internal
