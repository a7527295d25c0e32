// The file called "checkpoint", in which TensorFlow and Runnel list a folder's checkpoints.
#pragma once

#include <string>
#include <vector>

#include "runnel/io/checkpoint_writer.h"
#include "runnel/tensor/status.h"

namespace runnel {

// The prefix of the checkpoint that was last saved in `folder`, even if the folder has moved since.
// NOT_FOUND if none was.
absl::StatusOr<std::string> LatestCheckpoint(const std::string& folder);

namespace internal {

// Writes a checkpoint, and makes it the latest in its folder's list. If `max_to_keep` is positive,
// removes the oldest of its series, to leave so many: see CheckpointOptions.
absl::Status WriteListedCheckpoint(const std::string& prefix,
                                   const std::vector<CheckpointTensor>& tensors, int max_to_keep);

}  // namespace internal
}  // namespace runnel
