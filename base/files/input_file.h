// Reading a file a piece at a time. Every error begins with its path.
#pragma once

#include <limits>
#include <string>

#include "runnel/base/files/descriptor.h"

namespace runnel::internal {

// Opens a file for reading, following links. A pipe or a device is refused.
absl::StatusOr<Descriptor> OpenPlainFile(const std::string& path);

// The rest of an open file, which may be a pipe. Fails if that is more than `max_bytes`, or does
// not fit the memory. Errors begin with `path`.
absl::StatusOr<std::string> ReadToEnd(const Descriptor& file, const std::string& path,
                                      size_t max_bytes = std::numeric_limits<size_t>::max());

// A file that is open for reading. It may be a pipe.
class InputFile {
 public:
  // A file is refused as soon as it is known to hold more than `max_bytes`.
  explicit InputFile(std::string path, size_t max_bytes = std::numeric_limits<size_t>::max());

  // The first error, of opening or of reading.
  const absl::Status& status() const { return status_; }

  // Reads up to `capacity` bytes. Returns 0 at the end, and after an error.
  size_t Read(void* buffer, size_t capacity);
  absl::StatusOr<std::string> ReadAll();

 private:
  const std::string path_;
  const size_t max_bytes_;
  const Descriptor file_;
  size_t bytes_read_ = 0;
  absl::Status status_;
};

}  // namespace runnel::internal
