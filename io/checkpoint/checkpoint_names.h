// Which files a checkpoint's prefix stands for, in either format.
#pragma once

#include <string>
#include <vector>

#include "runnel/base/status.h"

namespace runnel::internal {

// The files of a checkpoint in the single-file format; none if there is no such checkpoint. They
// are `prefix` itself, or its shards, such as "prefix-00001-of-00002". TensorFlow lists a sharded
// checkpoint as "prefix-?????-of-00002", which may also be given. A missing shard is included.
std::vector<std::string> SlicedFilesOf(const std::string& prefix);

bool CheckpointExists(const std::string& prefix);
// Of either format.
std::vector<std::string> FilesOfCheckpoint(const std::string& prefix);

// The prefix of the checkpoint that `path` is the prefix or a file of. Empty if there is none.
std::string CheckpointNamedBy(const std::string& path);

// The checkpoint for a .meta file: the one with the same prefix, or else the latest in its folder.
// A folder whose list does not tell may hold just one checkpoint. One that has no list may also
// hold one series, whose latest has the highest number.
absl::StatusOr<std::string> CheckpointFor(const std::string& meta_file);

}  // namespace runnel::internal
