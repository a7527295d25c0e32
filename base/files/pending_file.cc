#include "runnel/base/files/pending_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/numbers.h"
#include "runnel/base/files/temporary_file.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // Linux's own limit.
// Small pieces, such as strings, are gathered up to this size to save system calls.
constexpr size_t kBufferBytes = 128 << 10;

// Where a path leads, whether or not a file is there yet.
struct Destination {
  fs::path path;
  int descriptor = -1;  // If the path names one that this process has open.
};

Destination FollowLinks(fs::path path) {
  std::error_code error;
  for (int i = 0; i < kMaxLinks; ++i) {
    const fs::path next = fs::read_symlink(path, error);
    if (error) break;
    int descriptor;
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", error) &&
        absl::SimpleAtoi(path.filename().native(), &descriptor)) {
      return {path, descriptor};
    }
    path = path.parent_path() / next;
  }
  return {path};
}

// The current folder may change before the commit. Holding the file's folder open instead would
// halve the number of files that a program can write at once.
fs::path Anchored(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  // A process need not have the right to walk down to its current folder.
  return fs::is_directory(absolute.parent_path(), error) ? absolute : path;
}

bool MayReplace(const Folder& folder, const std::string& name) {
  return faccessat(folder.descriptor(), name.c_str(), W_OK, 0) == 0 || errno == ENOENT;
}

}  // namespace

absl::Status CheckIsWritable(const Folder& folder, const std::string& name,
                             const std::string& shown) {
  return MayReplace(folder, name) ? absl::OkStatus() : SystemError(shown, "write");
}

PendingFile::PendingFile(std::string path) : shown_(std::move(path)) {
  buffer_.reserve(kBufferBytes);
  const Destination destination = FollowLinks(shown_);
  target_ = Anchored(destination.path);
  if (destination.descriptor >= 0) {
    file_ = Descriptor(fcntl(destination.descriptor, F_DUPFD_CLOEXEC, 0));
  } else if (struct stat old; stat(shown_.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    file_ = folder_.OpenFile(shown_, O_WRONLY);
  } else if (MayReplace(folder_, shown_)) {
    Create(Permissions::Of(folder_, target_));
  }
  Check(file_.is_open());
}

PendingFile::PendingFile(Folder folder, std::string name,
                         const std::optional<Permissions>& permissions, std::string shown)
    : folder_(std::move(folder)), shown_(std::move(shown)), target_(std::move(name)) {
  buffer_.reserve(kBufferBytes);
  Create(permissions);
}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) folder_.Remove(temporary_);
}

void PendingFile::Create(const std::optional<Permissions>& permissions) {
  const std::string inner = FolderOf(target_);
  // First, since what a killed writer left may be what fills the disk.
  SweepTemporaryFiles(folder_, inner);
  // Whoever opened it while it was open to more people could go on reading it.
  file_ = CreateTemporaryFile(folder_, inner, permissions ? 0600 : 0666, temporary_);
  Check(file_.is_open());
  if (file_.is_open() && permissions) permissions->GiveTo(file_);
}

void PendingFile::Check(bool succeeded) {
  if (!succeeded && error_ == 0) error_ = errno;
}

absl::Status PendingFile::status() const {
  return error_ == 0 ? absl::OkStatus() : SystemError(shown_, "write", error_);
}

void PendingFile::Flush() {
  if (error_ == 0) Check(file_.WriteAll(buffer_));
  buffer_.clear();
}

void PendingFile::Append(absl::string_view bytes) {
  size_ += bytes.size();
  if (buffer_.size() + bytes.size() > kBufferBytes) Flush();
  if (bytes.size() <= kBufferBytes) {
    buffer_.append(bytes.data(), bytes.size());
  } else if (error_ == 0) {
    Check(file_.WriteAll(bytes));
  }
}

absl::Status PendingFile::Finish() {
  if (std::exchange(is_finished_, true)) return status();
  Flush();
  if (temporary_.empty()) {
    file_ = Descriptor();  // A pipe's reader waits for this.
  } else if (error_ == 0) {
    Check(file_.Sync());
  }
  return status();
}

absl::Status PendingFile::Write(absl::string_view bytes) {
  Append(bytes);
  return Finish();
}

absl::Status PendingFile::CommitAs(const std::string& name) {
  RUNNEL_RETURN_IF_ERROR(Finish());
  if (temporary_.empty()) return absl::OkStatus();
  const std::string inner = FolderOf(target_), path = Text(inner, "/", name);
  Check(folder_.Rename(temporary_, folder_, path));
  RUNNEL_RETURN_IF_ERROR(status());
  temporary_.clear();
  folder_.Sync(inner);
  return absl::OkStatus();
}

absl::Status PendingFile::KeepAs(const std::string& name) {
  Finish().IgnoreError();
  if (temporary_.empty()) return status();
  const std::string inner = FolderOf(target_), path = Text(inner, "/", name);
  if (!folder_.RenameIfAbsent(temporary_, path)) return SystemError(shown_, "write");
  temporary_.clear();
  folder_.Sync(inner);
  return absl::OkStatus();
}

}  // namespace runnel::internal
