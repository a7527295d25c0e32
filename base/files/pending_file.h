// The one way in which Runnel replaces a file.
#pragma once

#include <optional>
#include <string>

#include "runnel/base/files/permissions.h"

namespace runnel::internal {

// A new file that is written under a temporary name, and takes its own only when it is committed.
// So whenever the process or the machine stops, that name has the old file or the whole new one.
// Creating one removes the temporary files that killed writers left in its folder.
//
// For one thread at a time. The first error is kept, and nothing is written after it.
class PendingFile {
 public:
  // For a path that a user gave. A symbolic link is followed, and an old file's permissions are
  // kept; one that may not be written is refused. A device, a pipe, or an open descriptor such as
  // /dev/stdout is written in place.
  explicit PendingFile(std::string path);
  // For whatever has `name` in `folder`, even a link. With no `permissions` it gets those of any
  // new file. Errors begin with `shown`.
  PendingFile(Folder folder, std::string name, const std::optional<Permissions>& permissions,
              std::string shown);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  // Removes what was not committed.
  ~PendingFile();

  absl::Status status() const;
  // The bytes appended so far.
  size_t size() const { return size_; }
  // The name that it is to take, without its folder.
  std::string name() const { return NameOf(target_); }

  // Allocates nothing.
  void Append(absl::string_view bytes);
  // Returns once the bytes are on the disk. Append no more after it.
  absl::Status Finish();
  // Append and Finish.
  absl::Status Write(absl::string_view bytes);

  // Finishes the file, puts it in place of the old one, and syncs the folder.
  absl::Status Commit() { return CommitAs(name()); }
  // The same under another name in the same folder.
  absl::Status CommitAs(const std::string& name);
  // Gives the file that name as it stands, even after an error, unless something has the name
  // already: that is ALREADY_EXISTS, and another may be tried.
  absl::Status KeepAs(const std::string& name);

 private:
  void Create(const std::optional<Permissions>& permissions);
  void Flush();
  // Keeps errno if `succeeded` is false.
  void Check(bool succeeded);

  const Folder folder_;
  const std::string shown_;
  std::string target_;     // This and `temporary_` lead from `folder_`.
  std::string temporary_;  // Empty if there is nothing to commit.
  std::string buffer_;
  Descriptor file_;  // Open until the end, since its lock keeps sweeps away.
  size_t size_ = 0;
  int error_ = 0;
  bool is_finished_ = false;
};

// An error if `name` is there but may not be written: renaming would get round that protection.
absl::Status CheckIsWritable(const Folder& folder, const std::string& name,
                             const std::string& shown);

}  // namespace runnel::internal
