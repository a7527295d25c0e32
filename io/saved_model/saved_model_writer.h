#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel::internal {

struct SavedModelContents {
  MetaGraphDef meta_graph;
  std::vector<CheckpointTensor> variables;
  std::map<std::string, std::string> assets;  // Bytes by file name.
};

// Whenever the process or the machine stops, the folder holds the old model or the new one; or
// none, if it had none. Files that the old model does not name are not touched, so an asset gets
// another name if one of them has its own.
absl::Status WriteSavedModelFolder(const std::string& folder, SavedModelContents contents);

}  // namespace runnel::internal
