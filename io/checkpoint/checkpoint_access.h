// Reading and writing checkpoints in the ways that the library needs, and users do not.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runnel/io/checkpoint/checkpoint_files.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"

namespace runnel::internal {

using FileOpener = std::function<absl::StatusOr<Descriptor>(const std::string& path)>;

// As CheckpointReader::Open, with each file opened by `open`.
absl::StatusOr<CheckpointReader> OpenCheckpointWith(const std::string& prefix,
                                                    const FileOpener& open);

// As WriteCheckpoint. Gives the folder's lock, under which the checkpoint took its place.
absl::StatusOr<CheckpointLock> WriteCheckpointAt(const CheckpointPlace& place,
                                                 const std::vector<CheckpointTensor>& tensors,
                                                 const CheckpointPermissions& permissions);

// Writes a checkpoint, and makes it the latest in its folder's list. If `max_to_keep` is positive,
// removes the oldest of its series, to leave so many: see CheckpointOptions.
absl::Status WriteListedCheckpoint(const std::string& prefix,
                                   const std::vector<CheckpointTensor>& tensors, int max_to_keep);

}  // namespace runnel::internal
