#pragma once

#include <mutex>
#include <string>

#include "runnel/base/files/folder.h"

namespace runnel::internal {

// Lets one thread of one process at a time work in a folder. The file is there only while the lock
// is held, or after its holder was killed. The folder itself is not locked, because a program may
// have been started by `flock FOLDER PROGRAM`, and because NFS keeps such a lock to one machine.
class LockFile {
 public:
  // Waits for the lock.
  static absl::StatusOr<LockFile> Take(const Folder& folder, const std::string& name);
  LockFile(LockFile&&) = default;
  ~LockFile();

  // A holder notes what it is working on, so that the next can tidy up if it is killed. A note has
  // up to 255 bytes, and goes with the file.
  void SetNote(const std::string& note) const;
  std::string ReadNote() const;

 private:
  LockFile(Folder folder, std::string name) : folder_(std::move(folder)), name_(std::move(name)) {}

  Folder folder_;
  std::string name_;
  Descriptor file_;
  // Where the file system has no locks, this at least keeps the process's own threads apart.
  std::unique_lock<std::recursive_mutex> substitute_;
};

}  // namespace runnel::internal
