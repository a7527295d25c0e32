#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/base/files/descriptor.h"
#include "runnel/base/files/input_file.h"

namespace runnel::internal {

// The part of a path before its name; "." for a bare name.
std::string FolderOf(const std::string& path);
std::string NameOf(const std::string& path);

// An open folder. It stays the same folder, whatever becomes of the path that led to it. A `name`
// may also be a path, which starts from here. A method that gives no status leaves the reason for a
// failure in errno.
class Folder {
 public:
  enum class Missing { kFails, kIsMade };
  enum class Links { kFollowed, kRefused };

  // The current folder, whichever that is at each call.
  Folder() = default;
  // Opens each part of `path` from the one before.
  static absl::StatusOr<Folder> Open(const std::string& path, Missing missing,
                                     Links links = Links::kFollowed);

  int descriptor() const;
  // For messages.
  std::string PathOf(const std::string& name) const;

  // Takes the flags and the mode of open.
  Descriptor OpenFile(const std::string& name, int flags, mode_t mode = 0) const;
  // Opens a file for reading. It never waits, as it would for a pipe. Errors begin with `shown`.
  absl::StatusOr<Descriptor> OpenPlainFile(const std::string& name, Links links,
                                           const std::string& shown) const;

  // Of a symbolic link itself.
  std::optional<struct stat> Examine(const std::string& name) const;
  // Whether `name` still is a name of `file`.
  bool Holds(const std::string& name, const Descriptor& file) const;
  // The names in the folder `inner`, sorted; none if it cannot be listed.
  std::vector<std::string> List(const std::string& inner = ".") const;

  bool Rename(const std::string& name, const Folder& to, const std::string& new_name) const;
  // Fails with EEXIST if anything has the new name.
  bool RenameIfAbsent(const std::string& name, const std::string& new_name) const;
  // Makes a hard link.
  bool Link(const std::string& name, const Folder& to, const std::string& new_name) const;
  bool Remove(const std::string& name) const;
  // Returns once the names in the folder `inner` are on the disk, where the file system can tell.
  void Sync(const std::string& inner = ".") const;

 private:
  std::shared_ptr<const Descriptor> descriptor_;
  std::string path_;
};

}  // namespace runnel::internal
