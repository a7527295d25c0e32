#include "runnel/base/files/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

namespace runnel::internal {

namespace fs = std::filesystem;

std::string FolderOf(const std::string& path) {
  const fs::path parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent.native();
}

std::string NameOf(const std::string& path) { return fs::path(path).filename(); }

absl::StatusOr<Folder> Folder::Open(const std::string& path, Missing missing, Links links) {
  const int flags = O_PATH | O_DIRECTORY | (links == Links::kRefused ? O_NOFOLLOW : 0);
  const bool makes = missing == Missing::kIsMade;
  Folder folder;
  for (const fs::path& part : fs::path(path)) {
    if (part.empty()) continue;  // After a last slash.
    Descriptor next = folder.OpenFile(part, flags);
    if (!next.is_open() && errno == ENOENT && makes &&
        (mkdirat(folder.descriptor(), part.c_str(), 0777) == 0 || errno == EEXIST)) {
      folder.Sync();
      next = folder.OpenFile(part, flags);
    }
    if (!next.is_open()) return SystemError(path, makes ? "make the folder" : "open the folder");
    folder.descriptor_ = std::make_shared<Descriptor>(std::move(next));
  }
  if (path != ".") folder.path_ = path;
  return folder;
}

int Folder::descriptor() const { return descriptor_ ? descriptor_->get() : AT_FDCWD; }

std::string Folder::PathOf(const std::string& name) const { return fs::path(path_) / name; }

Descriptor Folder::OpenFile(const std::string& name, int flags, mode_t mode) const {
  return Descriptor(Uninterrupted(
      [&] { return openat(descriptor(), name.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode); }));
}

absl::StatusOr<Descriptor> Folder::OpenPlainFile(const std::string& name, Links links,
                                                 const std::string& shown) const {
  Descriptor file =
      OpenFile(name, O_RDONLY | O_NONBLOCK | (links == Links::kRefused ? O_NOFOLLOW : 0));
  struct stat facts;
  if (!file.is_open() || fstat(file.get(), &facts) != 0) return SystemError(shown, "open");
  RUNNEL_RETURN_IF_ERROR(CheckIsPlain(facts, shown));
  return file;
}

std::optional<struct stat> Folder::Examine(const std::string& name) const {
  struct stat facts;
  if (fstatat(descriptor(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return facts;
}

bool Folder::Holds(const std::string& name, const Descriptor& file) const {
  const std::optional<struct stat> named = Examine(name);
  struct stat opened;
  return named && fstat(file.get(), &opened) == 0 && IsSameFile(*named, opened);
}

std::vector<std::string> Folder::List(const std::string& inner) const {
  std::vector<std::string> names;
  const Descriptor folder = OpenFile(inner, O_RDONLY | O_DIRECTORY);
  std::vector<char> block(32 << 10);
  const auto read_block = [&] { return getdents64(folder.get(), block.data(), block.size()); };
  for (ssize_t size; (size = Uninterrupted(read_block)) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(block.data() + at);
      const absl::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      at += entry->d_reclen;
    }
  }
  std::ranges::sort(names);
  return names;
}

bool Folder::Rename(const std::string& name, const Folder& to, const std::string& new_name) const {
  return Uninterrupted([&] {
           return renameat(descriptor(), name.c_str(), to.descriptor(), new_name.c_str());
         }) == 0;
}

bool Folder::RenameIfAbsent(const std::string& name, const std::string& new_name) const {
  const auto rename = [&] {
    return renameat2(descriptor(), name.c_str(), descriptor(), new_name.c_str(), RENAME_NOREPLACE);
  };
  if (Uninterrupted(rename) == 0) return true;
  if (errno != EINVAL && errno != ENOSYS) return false;
  // NFS lacks that flag, and some file systems lack hard links as well.
  if (Link(name, *this, new_name)) return Remove(name);
  if (!Examine(new_name)) return Rename(name, *this, new_name);
  errno = EEXIST;
  return false;
}

bool Folder::Link(const std::string& name, const Folder& to, const std::string& new_name) const {
  return Uninterrupted([&] {
           return linkat(descriptor(), name.c_str(), to.descriptor(), new_name.c_str(), 0);
         }) == 0;
}

bool Folder::Remove(const std::string& name) const {
  return Uninterrupted([&] { return unlinkat(descriptor(), name.c_str(), 0); }) == 0;
}

void Folder::Sync(const std::string& inner) const {
  const Descriptor folder = OpenFile(inner, O_RDONLY | O_DIRECTORY);
  if (folder.is_open()) folder.Sync();
}

}  // namespace runnel::internal
