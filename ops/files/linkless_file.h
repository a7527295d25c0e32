// Reading and writing by a path that was resolved earlier. Each of its parts is opened from the one
// before, and none may be a symbolic link, so a link that has appeared since leads nowhere.
#pragma once

#include <filesystem>
#include <string>

#include "runnel/tensor/status.h"

namespace runnel::internal {

// `resolved` is absolute and has no dots. Errors begin with `shown`.

// As ReadFile, but only of a plain file.
absl::StatusOr<std::string> ReadLinkless(const std::filesystem::path& resolved,
                                         const std::string& shown);

// As WriteFile, but only of a plain file. It makes the folders.
absl::Status WriteLinkless(const std::filesystem::path& resolved, const std::string& shown,
                           absl::string_view bytes);

}  // namespace runnel::internal
