// Reading and writing whole files. Every error begins with the file's path.
#pragma once

#include <limits>
#include <string>

#include "runnel/io/pending_file.h"
#include "runnel/tensor/status.h"

namespace runnel {

absl::StatusOr<std::string> ReadFile(const std::string& path);

// Replaces the file at once, keeping its mode and owner, and returns once it is on the disk. A
// failed write leaves the old file whole, and nothing else behind; what a killed one leaves is
// removed by a later write into that folder. A symbolic link is followed. A device, a pipe, or an
// open descriptor such as /dev/stdout is written in place.
absl::Status WriteFile(const std::string& path, absl::string_view bytes);

// Whether `path` ends with `extension` (".npy"), in any letter case.
bool HasExtension(absl::string_view path, absl::string_view extension);

namespace internal {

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

}  // namespace internal
}  // namespace runnel
