// The commands. Each prints its results to standard output, and leaves errors to the caller.
#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runnel/cli/command_line.h"
#include "runnel/executor/profile.h"

namespace runnel::cli {

absl::Status RunOnce(const Arguments& arguments);
absl::Status Bench(const Arguments& arguments);
absl::Status ShowProfile(const Arguments& arguments);
absl::Status Inspect(const Arguments& arguments);
absl::Status Convert(const Arguments& arguments);
absl::Status Freeze(const Arguments& arguments);
absl::Status Quantize(const Arguments& arguments);
absl::Status Draw(const Arguments& arguments);
absl::Status ShowOps(const Arguments& arguments);
absl::Status ShowRecords(const Arguments& arguments);

// Loads and runs the model as `profile` does, and prints nothing.
absl::StatusOr<Profile> TakeProfile(const Arguments& arguments);

}  // namespace runnel::cli
