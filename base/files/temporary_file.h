// A temporary file is called ".runnel-", 16 hexadecimal digits and ".tmp", and its writer holds a
// lock on it. So one that can be locked has lost its writer, in whatever process or container.
#pragma once

#include <string>

#include "runnel/base/files/folder.h"

namespace runnel::internal {

// Creates one in the folder `inner`, open for writing, and sets `path` to lead to it from `folder`.
// On failure it gives no descriptor, sets errno and leaves `path` alone.
Descriptor CreateTemporaryFile(const Folder& folder, const std::string& inner, mode_t mode,
                               std::string& path);

// Removes those in the folder `inner` that have lost their writers. Of the calls for a very large
// folder only some list it, so that writing n files into it does not take time in n squared.
void SweepTemporaryFiles(const Folder& folder, const std::string& inner);

}  // namespace runnel::internal
