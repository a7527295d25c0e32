#pragma once

#include <vector>

#include "runnel/io/checkpoint/checkpoint_files.h"

namespace runnel::internal {

// Makes one checkpoint of several, as safely as WriteCheckpoint writes one, and removes them. Their
// shards are moved, not copied.
absl::Status MergeCheckpoints(const std::vector<CheckpointPlace>& sources,
                              const CheckpointPlace& destination);

}  // namespace runnel::internal
