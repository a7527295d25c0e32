#pragma once

#include <optional>
#include <string>

#include "runnel/base/files/folder.h"

namespace runnel::internal {

// Who may use a file or a folder: its owner, its group, its mode and its access control list.
class Permissions {
 public:
  // Follows a symbolic link. Nothing if `name` leads nowhere.
  static std::optional<Permissions> Of(const Folder& folder, const std::string& name);

  // Gives `file` as much of these as this process and the file system may. Only root can give a
  // file away. If the group cannot be kept, the one that `file` has gets no more than everyone.
  void GiveTo(const Descriptor& file) const;

 private:
  uid_t owner_ = 0;
  gid_t group_ = 0;
  mode_t mode_ = 0;
  std::string access_list_;
};

}  // namespace runnel::internal
