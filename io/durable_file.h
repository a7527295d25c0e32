// Files that must survive a crash of the machine, such as checkpoints.
#pragma once

#include <string>

#include "runnel/tensor/status.h"

namespace runnel::internal {

// A name that begins with `path`, and that no other call in any running process gives.
std::string TemporaryName(const std::string& path);
// Removes the files or folders that other processes left under temporary names for `path`.
void RemoveStaleTemporaries(const std::string& path);

// "." for a bare name.
std::string FolderOf(const std::string& path);
// Makes the folder, with its parents.
absl::Status MakeFolder(const std::string& folder);
// Returns once the names in the folder are on the disk, where the file system can tell.
void SyncFolder(const std::string& folder);
// Gives a file or a folder another name at once, in place of what had it.
absl::Status Rename(const std::string& from, const std::string& to);

// A new file that is written under a temporary name, and removed unless it has been renamed.
class DurableFile {
 public:
  // The name is made from `beside`, with which errors also begin.
  explicit DurableFile(std::string beside);
  DurableFile(const DurableFile&) = delete;
  DurableFile& operator=(const DurableFile&) = delete;
  ~DurableFile();

  const std::string& path() const { return path_; }
  size_t size() const { return size_; }

  void Append(absl::string_view bytes);
  // Returns once the bytes are on the disk, or with the first error. Call it once.
  absl::Status Finish();

 private:
  void Write(absl::string_view bytes);

  const std::string beside_;
  const std::string path_;
  int descriptor_;
  int error_;
  size_t size_ = 0;
  std::string pending_;
};

// As WriteFile, but durable. A symbolic link at `path` is replaced, not followed.
absl::Status WriteFileDurably(const std::string& path, absl::string_view bytes);

}  // namespace runnel::internal
