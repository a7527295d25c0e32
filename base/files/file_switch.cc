#include "runnel/base/files/file_switch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/input_file.h"
#include "runnel/base/files/pending_file.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

constexpr char kStage[] = ".runnel-switch";
// In the stage. Whatever is to replace something by a rename is made as kNext.
constexpr char kOld[] = "old", kNew[] = "new", kCurrent[] = "current", kNext[] = "next";

absl::Status Checked(bool succeeded, const fs::path& path, const char* action) {
  return succeeded ? absl::OkStatus() : SystemError(path.native(), action);
}

ptrdiff_t DepthOf(const fs::path& file) { return std::distance(file.begin(), file.end()) - 1; }

std::vector<fs::path> ShallowestFirst(const FileSet& files) {
  std::vector<fs::path> sorted(files.begin(), files.end());
  std::ranges::sort(sorted, {}, DepthOf);
  return sorted;
}

// Every folder on the way to the files, each after the one that holds it. The first is "".
FileSet FoldersOf(const FileSet& files) {
  FileSet folders = {""};
  for (fs::path path : files) {
    while (path.has_parent_path()) folders.insert(path = path.parent_path());
  }
  return folders;
}

void SyncFoldersOf(const fs::path& root, const FileSet& files) {
  for (const fs::path& inner : FoldersOf(files)) Folder().Sync(root / inner);
}

// What the link in the place of `file` says.
fs::path LinkTextOf(const fs::path& file) {
  fs::path text;
  for (ptrdiff_t i = DepthOf(file); i > 0; --i) text /= "..";
  return text / kStage / kCurrent / file;
}

// Makes the folder `path`, if it is not there, with the permissions of the folder `model`.
absl::Status MakeFolderLike(const fs::path& model, const fs::path& path) {
  if (mkdir(path.c_str(), 0700) != 0) return Checked(errno == EEXIST, path, "make the folder");
  if (const std::optional<Permissions> permissions = Permissions::Of(Folder(), model)) {
    permissions->GiveTo(Folder().OpenFile(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  }
  return absl::OkStatus();
}

// Some file systems have no hard links, and Linux may refuse one to another user's file.
absl::Status LinkOrCopy(const fs::path& from, const fs::path& to) {
  if (linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    return absl::OkStatus();
  }
  InputFile original(from);
  PendingFile copy(Folder(), to, Permissions::Of(Folder(), from), to);
  std::vector<char> block(256 << 10);
  while (const size_t count = original.Read(block.data(), block.size())) {
    copy.Append({block.data(), count});
  }
  RUNNEL_RETURN_IF_ERROR(original.status());
  return copy.Commit();
}

absl::Status MakeLink(const fs::path& text, const fs::path& path) {
  return Checked(symlink(text.c_str(), path.c_str()) == 0, path, "make a symbolic link");
}

absl::Status ReplaceByLink(const fs::path& stage, const fs::path& text, const fs::path& path) {
  RUNNEL_RETURN_IF_ERROR(MakeLink(text, stage / kNext));
  return Checked(Folder().Rename(stage / kNext, Folder(), path), path, "replace it");
}

absl::Status MakeStage(const fs::path& folder, const FileSet& files) {
  const fs::path stage = folder / kStage;
  RUNNEL_RETURN_IF_ERROR(MakeFolderLike(folder, stage));
  for (const fs::path& inner : FoldersOf(files)) {
    RUNNEL_RETURN_IF_ERROR(MakeFolderLike(folder, folder / inner));
    for (const char* side : {kOld, kNew}) {
      RUNNEL_RETURN_IF_ERROR(MakeFolderLike(folder / inner, stage / side / inner));
    }
  }
  return WithContext(MakeLink(kOld, stage / kCurrent),
                     Text(folder.native(), ": its files cannot be replaced at once, so write to a ",
                          "new folder"));
}

// All up to the rename that switches over.
absl::Status Switch(const fs::path& folder, const FileSet& old_files, const FileSet& files,
                    absl::FunctionRef<absl::Status(const fs::path&)> write) {
  return Guarded([&]() -> absl::Status {
    const fs::path stage = folder / kStage;
    RUNNEL_RETURN_IF_ERROR(MakeStage(folder, files));
    RUNNEL_RETURN_IF_ERROR(write(stage / kNew));
    for (const fs::path& file : old_files) {
      std::error_code error;
      if (!fs::is_regular_file(folder / file, error)) continue;  // A broken link, say.
      RUNNEL_RETURN_IF_ERROR(LinkOrCopy(folder / file, stage / kOld / file));
    }
    for (const char* side : {kOld, kNew}) SyncFoldersOf(stage / side, files);
    for (const fs::path& path : {stage, folder}) Folder().Sync(path);

    for (const fs::path& file : ShallowestFirst(files)) {
      RUNNEL_RETURN_IF_ERROR(old_files.contains(file)
                                 ? ReplaceByLink(stage, LinkTextOf(file), folder / file)
                                 : MakeLink(LinkTextOf(file), folder / file));
    }
    SyncFoldersOf(folder, files);
    return ReplaceByLink(stage, kNew, stage / kCurrent);
  });
}

// Puts the file that its link leads to in the place of `file`; or nothing, if it leads to none.
absl::Status Settle(const fs::path& folder, const fs::path& file) {
  const Folder here;
  const fs::path path = folder / file, source = folder / kStage / kCurrent / file;
  const fs::path next = folder / kStage / kNext;
  if (!here.Examine(source))
    return Checked(errno == ENOENT && here.Remove(path), path, "remove it");
  here.Remove(next);
  // With a hard link, a reader that is half way through the symbolic one still finds the file.
  const fs::path& moved = here.Link(source, here, next) ? next : source;
  return Checked(here.Rename(moved, here, path), path, "replace it");
}

// Adds the files under `root` / `inner`, as paths from `root`.
void ListFiles(const fs::path& root, const fs::path& inner, FileSet& files) {
  for (const std::string& name : Folder().List(root / inner)) {
    const std::optional<struct stat> facts = Folder().Examine(root / inner / name);
    if (facts && S_ISDIR(facts->st_mode)) {
      ListFiles(root, inner / name, files);
    } else {
      files.insert(inner / name);
    }
  }
}

}  // namespace

absl::Status CheckCanSwitch(const fs::path& folder, const fs::path& file) {
  struct statx top;
  if (statx(AT_FDCWD, folder.c_str(), 0, STATX_TYPE, &top) != 0) return SystemError(folder, "open");
  fs::path path = folder;
  for (const fs::path& part : file) {
    path /= part;
    struct statx facts;
    if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_TYPE, &facts) != 0) {
      return Checked(errno == ENOENT, path, "open");
    }
    const bool is_folder = S_ISDIR(facts.stx_mode), is_last = path == folder / file;
    // Linux before 5.8 lacks the attribute. On an overlay, only folders have its own device.
    const bool is_mount = (facts.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
                          (is_folder && (facts.stx_dev_major != top.stx_dev_major ||
                                         facts.stx_dev_minor != top.stx_dev_minor));
    if (!is_mount && is_folder != is_last) continue;
    return Error(absl::StatusCode::kFailedPrecondition, path.native(), ": is ",
                 is_mount    ? "a mount point"
                 : is_folder ? "a folder"
                             : "a link or a file, not a folder",
                 ", so \"", file.native(), "\" cannot be replaced; write to a new folder");
  }
  return absl::OkStatus();
}

absl::Status SwitchFiles(const fs::path& folder, const FileSet& old_files, const FileSet& new_files,
                         absl::FunctionRef<absl::Status(const fs::path&)> write) {
  FileSet files = old_files;
  files.insert(new_files.begin(), new_files.end());
  for (const fs::path& file : files) {
    RUNNEL_RETURN_IF_ERROR(CheckCanSwitch(folder, file));
    if (old_files.contains(file) || !Folder().Examine(folder / file)) continue;
    return Error(absl::StatusCode::kAlreadyExists, (folder / file).native(),
                 ": is in the way of a new file; move it, or write to a new folder");
  }
  const absl::Status status = Switch(folder, old_files, files, write);
  // The files read the same whether or not this succeeds.
  SettleSwitch(folder).IgnoreError();
  return status;
}

absl::Status SettleSwitch(const fs::path& folder) {
  const fs::path stage = folder / kStage;
  if (!Folder().Examine(stage)) return absl::OkStatus();
  Folder().Sync(stage);  // The switch itself must reach the disk before what follows from it.
  FileSet files;
  for (const char* side : {kOld, kNew}) ListFiles(stage / side, "", files);
  std::error_code error;
  const std::vector<fs::path> order = ShallowestFirst(files);
  for (auto file = order.rbegin(); file != order.rend(); ++file) {
    if (fs::read_symlink(folder / *file, error) != LinkTextOf(*file)) continue;
    RUNNEL_RETURN_IF_ERROR(Settle(folder, *file));
  }
  SyncFoldersOf(folder, files);
  fs::remove_all(stage, error);
  return error ? SystemError(stage, "remove it", error.value()) : absl::OkStatus();
}

}  // namespace runnel::internal
