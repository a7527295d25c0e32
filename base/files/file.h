// Reading and writing whole files. Every error begins with the file's path.
#pragma once

#include <string>

#include "runnel/base/status.h"

namespace runnel {

absl::StatusOr<std::string> ReadFile(const std::string& path);

// Replaces the file at once, keeping its mode and owner, and returns once it is on the disk. A
// failed write leaves the old file whole, and nothing else behind; what a killed one leaves is
// removed by a later write into that folder. A symbolic link is followed. A device, a pipe, or an
// open descriptor such as /dev/stdout is written in place.
absl::Status WriteFile(const std::string& path, absl::string_view bytes);

// Whether `path` ends with `extension` (".npy"), in any letter case.
bool HasExtension(absl::string_view path, absl::string_view extension);

}  // namespace runnel
