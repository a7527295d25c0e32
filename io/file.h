// Reading and writing whole files. Every error begins with the file's path.
#pragma once

#include <cerrno>
#include <limits>
#include <string>

#include "runnel/tensor/status.h"

namespace runnel {

absl::StatusOr<std::string> ReadFile(const std::string& path);

// Replaces the file at once, keeping its permissions: a failed write leaves the old file whole, and
// nothing else behind. A symbolic link is followed. A device, a pipe, or an open descriptor such as
// /dev/stdout is written in place.
absl::Status WriteFile(const std::string& path, absl::string_view bytes);

// Whether `path` ends with `extension` (".npy"), in any letter case.
bool HasExtension(absl::string_view path, absl::string_view extension);

namespace internal {

// "path: cannot read: Permission denied".
absl::Status SystemError(const std::string& path, const char* action, int number = errno);

// A file that is open for reading. It may be a pipe.
class InputFile {
 public:
  // A file is refused as soon as it is known to hold more than `max_bytes`.
  explicit InputFile(std::string path, size_t max_bytes = std::numeric_limits<size_t>::max());
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  // The first error, of opening or of reading.
  const absl::Status& status() const { return status_; }

  // Reads up to `capacity` bytes. Returns 0 at the end, and after an error.
  size_t Read(void* buffer, size_t capacity);
  absl::StatusOr<std::string> ReadAll();

 private:
  void CheckSize(size_t bytes);

  const std::string path_;
  const size_t max_bytes_;
  const int descriptor_;
  size_t expected_bytes_ = 0;
  size_t bytes_read_ = 0;
  absl::Status status_;
};

// WriteFile in two steps, so that several files are replaced only once all have been written.
class PendingFile {
 public:
  explicit PendingFile(std::string path) : path_(std::move(path)) {}
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  // Removes what was written but not committed.
  ~PendingFile();

  // Call one of these, once. Open gives a descriptor for the caller to write and close, or -1 with
  // errno set.
  absl::Status Write(absl::string_view bytes);
  int Open();
  absl::Status Commit();

 private:
  const std::string path_;
  std::string target_;     // `path_`, with links followed.
  std::string temporary_;  // Empty if there is nothing to commit.
};

}  // namespace internal
}  // namespace runnel
