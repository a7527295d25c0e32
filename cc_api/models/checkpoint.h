// Saving and restoring a session's variables, in TensorFlow's format. See docs/saved-models.md.
#pragma once

#include <string>

#include "runnel/cc_api/client_session.h"
#include "runnel/io/checkpoint/checkpoint_list.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"

namespace runnel {

struct CheckpointOptions {
  // Variables of either kind, and mutable tables. If empty, all that the graph has.
  OutputList variables;
  // If positive, a save removes the oldest checkpoints of its own series, to leave so many. Those
  // are the ones in its folder and its folder's list whose names differ from its own only in the
  // last number: "step-100" and "step-200", but not "best" or "best-100".
  int max_to_keep = 0;
};

// Writes each variable under its node's name, to files whose paths begin with `prefix`, such as
// "run/model-100", and makes that the LatestCheckpoint of its folder. A save that fails or is
// killed leaves the earlier ones whole. A step that runs meanwhile may be saved in part.
absl::Status SaveCheckpoint(const ClientSession& session, const std::string& prefix,
                            const CheckpointOptions& options = {});
absl::Status SaveCheckpoint(const Session& session, const std::string& prefix,
                            const CheckpointOptions& options = {});

// Gives the variables their saved values; they need not have been initialised. If one is absent or
// damaged, or has another type or shape, none is changed.
absl::Status RestoreCheckpoint(const ClientSession& session, const std::string& prefix,
                               const CheckpointOptions& options = {});
absl::Status RestoreCheckpoint(const Session& session, const std::string& prefix,
                               const CheckpointOptions& options = {});

}  // namespace runnel
