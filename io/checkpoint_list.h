// The file called "checkpoint", in which TensorFlow and Runnel list a folder's checkpoints.
#pragma once

#include <string>

#include "runnel/tensor/status.h"

namespace runnel {

// The prefix of the checkpoint that was last saved in `folder`, even if the folder has moved since.
// NOT_FOUND if none was.
absl::StatusOr<std::string> LatestCheckpoint(const std::string& folder);

namespace internal {

// Makes `prefix` the latest in its folder's list. If `max_to_keep` is positive, removes the oldest
// of the listed checkpoints in that folder, to leave so many.
absl::Status RecordCheckpoint(const std::string& prefix, int max_to_keep);

}  // namespace internal
}  // namespace runnel
