// Replacing several files of a folder at one instant, and touching nothing else in it.
//
// The new files are written under ".runnel-switch/new" in the folder, and the old ones get second
// names under ".runnel-switch/old". Each file of either set then becomes a symbolic link that leads
// through ".runnel-switch/current", itself a link to "old". One rename points that at "new". Last,
// each link is replaced by the file that it leads to. No step but that rename changes what a path
// reads, so the folder has all the old files or all the new ones whenever the process or the
// machine stops.
//
// The files directly in the folder are the first to become links, and the last to be files again.
// The caller keeps other switches out of the folder.
#pragma once

#include <filesystem>
#include <set>

#include "absl/functional/function_ref.h"
#include "runnel/base/status.h"

namespace runnel::internal {

// Paths from a folder, with no dots.
using FileSet = std::set<std::filesystem::path>;

// An error if `file` is a folder, or if a mount point or a link to a folder is on the way to it. It
// need not exist.
absl::Status CheckCanSwitch(const std::filesystem::path& folder, const std::filesystem::path& file);

// Replaces `old_files` by `new_files`, which `write` makes under the folder that it is given. After
// an error the old ones are still there. A new file never replaces one that is not among the old.
absl::Status SwitchFiles(const std::filesystem::path& folder, const FileSet& old_files,
                         const FileSet& new_files,
                         absl::FunctionRef<absl::Status(const std::filesystem::path&)> write);

// Makes plain files again of the links that a killed switch left, and removes the rest of its work.
absl::Status SettleSwitch(const std::filesystem::path& folder);

}  // namespace runnel::internal
