// The file called "checkpoint", in which TensorFlow and Runnel list a folder's checkpoints.
#pragma once

#include <string>

#include "runnel/base/status.h"

namespace runnel {

// The prefix of the checkpoint that was last saved in `folder`, even if the folder has moved since.
// NOT_FOUND if none was.
absl::StatusOr<std::string> LatestCheckpoint(const std::string& folder);

}  // namespace runnel
