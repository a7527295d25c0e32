// Reading and writing by a path that was resolved earlier. Each of its parts is opened from the one
// before, and none may be a symbolic link, so a link that has appeared since leads nowhere.
#pragma once

#include <filesystem>
#include <string>

#include "runnel/base/files/folder.h"

namespace runnel::internal {

// `resolved` is absolute and has no dots. Errors begin with `shown`.

absl::StatusOr<Folder> OpenLinklessFolder(const std::filesystem::path& resolved,
                                          const std::string& shown, Folder::Missing missing);

// Opens a plain file for reading.
absl::StatusOr<Descriptor> OpenLinkless(const std::filesystem::path& resolved,
                                        const std::string& shown);

// As WriteFile, but only of a plain file. It makes the folders.
absl::Status WriteLinkless(const std::filesystem::path& resolved, const std::string& shown,
                           absl::string_view bytes);

}  // namespace runnel::internal
