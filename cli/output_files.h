// Keeping a command from writing over its own inputs or results.
#pragma once

#include "absl/status/status.h"
#include "runnel/cli/command_line.h"

namespace runnel::cli {

// An error if a file that the command would write is the model, a part of a SavedModel, a feed, or
// another output.
absl::Status CheckOutputFiles(const Arguments& arguments);

}  // namespace runnel::cli
