// Telling whether two paths lead to one file, whatever links they pass and however they are spelt.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "runnel/base/status.h"

namespace runnel::internal {

struct FileIdentity {
  auto operator<=>(const FileIdentity&) const = default;

  // Of the file; or if there is none yet, of the folder in which writing would make `name`.
  dev_t device;
  ino_t inode;
  std::string name;
};

// Nothing for a terminal, a socket or /dev/null, where writing replaces nothing, and for a path at
// which no file could be made.
std::optional<FileIdentity> IdentifyFile(const std::string& path);

// An error that names two of the paths, if they lead to one file.
absl::Status CheckDistinctOutputs(absl::Span<const std::string> paths);

}  // namespace runnel::internal
