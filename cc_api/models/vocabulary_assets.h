// Keeping the ids of a vocabulary the same in training and in a SavedModel. A loader reads the
// model's assets byte for byte, as TensorFlow does, so an export stores them as they were
// understood.
#pragma once

#include <filesystem>
#include <string>

#include "runnel/graph/graph.h"
#include "runnel/proto/saved_model.pb.h"

namespace runnel::internal {

// What an export stores for the file at `path`, which holds `bytes` and which `reader` reads.
absl::StatusOr<std::string> AssetBytes(const Node& reader, const std::string& path,
                                       std::string bytes);

// Makes the model's nodes read the vocabularies in `folder` byte for byte, unless it was trained on
// their tidied text. Tells its ReadFile nodes of the folder too, for freezing.
void MarkReadersOfAssets(const std::filesystem::path& folder, MetaGraphDef& meta_graph);

}  // namespace runnel::internal
