// Whole reads and writes of an open file, which a system call may leave half done.
#pragma once

#include <cstddef>
#include <limits>
#include <string>

#include "runnel/tensor/status.h"

namespace runnel::internal {

// `expected_bytes` is the file's size, or 0 if that is not known. It stops early once it has more
// than `max_bytes`, and fails if the bytes do not fit the memory. Errors begin with `path`.
absl::StatusOr<std::string> ReadToEnd(int descriptor, size_t expected_bytes,
                                      const std::string& path,
                                      size_t max_bytes = std::numeric_limits<size_t>::max());

// Returns 0, or an errno.
int WriteAll(int descriptor, absl::string_view bytes);

}  // namespace runnel::internal
