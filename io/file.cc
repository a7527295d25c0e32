#include "runnel/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "runnel/io/descriptor_io.h"

namespace runnel {
namespace internal {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // Linux's own limit.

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

// Returns 0, or the first errno. A negative descriptor is a failure of the call that made it.
int WriteAndClose(int descriptor, absl::string_view bytes) {
  if (descriptor < 0) return errno;
  const int error = WriteAll(descriptor, bytes);
  return close(descriptor) != 0 && !error ? errno : error;
}

// Creates a file with a new name in the folder of `target`, where renaming it is atomic.
int CreateBeside(const fs::path& target, std::string& name) {
  static std::atomic<uint64_t> count = 0;
  while (true) {
    const fs::path path = target.parent_path() / Text(".runnel-", getpid(), "-", count++, ".tmp");
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) name = path;
    if (descriptor >= 0 || errno != EEXIST) return descriptor;
  }
}

}  // namespace

absl::Status SystemError(const std::string& path, const char* action, int number) {
  return Error(absl::ErrnoToStatusCode(number), path, ": cannot ", action, ": ",
               std::generic_category().message(number));
}

InputFile::InputFile(std::string path, size_t max_bytes)
    : path_(std::move(path)),
      max_bytes_(max_bytes),
      descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat facts;
  if (descriptor_ < 0 || fstat(descriptor_, &facts) != 0) {
    status_ = SystemError(path_, "open");
  } else if (S_ISREG(facts.st_mode)) {
    expected_bytes_ = facts.st_size;
    CheckSize(expected_bytes_);
  }
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void InputFile::CheckSize(size_t bytes) {
  if (bytes <= max_bytes_) return;
  status_ =
      InvalidArgument(path_, ": has ", bytes, " bytes, but its format's limit is ", max_bytes_);
}

size_t InputFile::Read(void* buffer, size_t capacity) {
  while (status_.ok()) {
    const ssize_t count = read(descriptor_, buffer, capacity);
    if (count >= 0) {
      CheckSize(bytes_read_ += count);
      return status_.ok() ? count : 0;
    }
    if (errno != EINTR) status_ = SystemError(path_, "read");
  }
  return 0;
}

absl::StatusOr<std::string> InputFile::ReadAll() {
  RUNNEL_RETURN_IF_ERROR(status_);
  absl::StatusOr<std::string> bytes = ReadToEnd(descriptor_, expected_bytes_, path_, max_bytes_);
  status_ = bytes.status();
  if (bytes.ok()) CheckSize(bytes_read_ += bytes->size());
  RUNNEL_RETURN_IF_ERROR(status_);
  return bytes;
}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

int PendingFile::Open() {
  const Destination destination = FollowLinks(path_);
  target_ = destination.path;
  struct stat old;
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return -1;
  if (destination.descriptor >= 0) return fcntl(destination.descriptor, F_DUPFD_CLOEXEC, 0);
  if (exists && !S_ISREG(old.st_mode)) return open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  // Renaming would get round a file's write protection.
  if (exists && access(path_.c_str(), W_OK) != 0) return -1;
  const int descriptor = CreateBeside(destination.path, temporary_);
  if (exists && descriptor >= 0) fchmod(descriptor, old.st_mode & 0777);
  return descriptor;
}

absl::Status PendingFile::Write(absl::string_view bytes) {
  const int error = WriteAndClose(Open(), bytes);
  return error ? SystemError(path_, "write", error) : absl::OkStatus();
}

absl::Status PendingFile::Commit() {
  if (temporary_.empty()) return absl::OkStatus();
  if (rename(temporary_.c_str(), target_.c_str()) != 0) return SystemError(path_, "write");
  temporary_.clear();
  return absl::OkStatus();
}

}  // namespace internal

absl::StatusOr<std::string> ReadFile(const std::string& path) try {
  return internal::InputFile(path).ReadAll();
} catch (...) {
  return internal::CaughtException();
}

absl::Status WriteFile(const std::string& path, absl::string_view bytes) try {
  internal::PendingFile file(path);
  RUNNEL_RETURN_IF_ERROR(file.Write(bytes));
  return file.Commit();
} catch (...) {
  return internal::CaughtException();
}

bool HasExtension(absl::string_view path, absl::string_view extension) {
  return absl::EndsWithIgnoreCase(path, extension);
}

}  // namespace runnel
