#include "runnel/base/files/permissions.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace runnel::internal {
namespace {

constexpr char kAccessList[] = "system.posix_acl_access";

// Empty if there is none. Only a path can name the attributes of a file that is not open to read.
std::string AccessListOf(const Descriptor& file) {
  const std::string path = Text("/proc/self/fd/", file.get());
  const ssize_t size = getxattr(path.c_str(), kAccessList, nullptr, 0);
  if (size <= 0) return "";
  std::string list(size, '\0');
  return getxattr(path.c_str(), kAccessList, list.data(), list.size()) == size ? list : "";
}

}  // namespace

std::optional<Permissions> Permissions::Of(const Folder& folder, const std::string& name) {
  const Descriptor file = folder.OpenFile(name, O_PATH);
  struct stat facts;
  if (!file.is_open() || fstat(file.get(), &facts) != 0) return std::nullopt;
  Permissions permissions;
  permissions.owner_ = facts.st_uid;
  permissions.group_ = facts.st_gid;
  // New contents must not run as the old ones' owner.
  permissions.mode_ = facts.st_mode & (S_ISDIR(facts.st_mode) ? 07777 : 0777);
  permissions.access_list_ = AccessListOf(file);
  return permissions;
}

void Permissions::GiveTo(const Descriptor& file) const {
  const auto give = [&](uid_t owner) {
    return Uninterrupted([&] { return fchown(file.get(), owner, group_); }) == 0;
  };
  const bool keeps_group = give(owner_) || give(static_cast<uid_t>(-1));
  if (keeps_group && !access_list_.empty()) {
    fsetxattr(file.get(), kAccessList, access_list_.data(), access_list_.size(), 0);
  } else {
    fremovexattr(file.get(), kAccessList);  // One that the folder handed down.
  }
  const mode_t denied = keeps_group ? 0 : (~mode_ & S_IRWXO) << 3;
  Uninterrupted([&] { return fchmod(file.get(), mode_ & ~denied); });
}

}  // namespace runnel::internal
