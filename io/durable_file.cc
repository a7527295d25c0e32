#include "runnel/io/durable_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <random>
#include <utility>

#include "runnel/io/descriptor_io.h"
#include "runnel/io/file.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

// Small pieces, such as strings, are gathered up to this size to save system calls.
constexpr size_t kPendingBytes = 256 << 10;

constexpr char kTemporaryMark[] = ".runnel-tmp-";

// A process id alone repeats each time that a container starts.
std::string OwnMark() {
  static const uint32_t token = std::random_device()();
  return Text(kTemporaryMark, getpid(), "-", token, "-");
}

}  // namespace

std::string TemporaryName(const std::string& path) {
  static std::atomic<uint64_t> count = 0;
  return Text(path, OwnMark(), count++);
}

void RemoveStaleTemporaries(const std::string& path) {
  const std::string stem = fs::path(path).filename();
  const std::string any = stem + kTemporaryMark, own = stem + OwnMark();
  std::error_code error, ignored;
  for (fs::directory_iterator it(FolderOf(path), error), end; it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    if (name.starts_with(any) && !name.starts_with(own)) fs::remove_all(it->path(), ignored);
  }
}

std::string FolderOf(const std::string& path) {
  const fs::path parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent.native();
}

absl::Status MakeFolder(const std::string& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) SyncFolder(folder + "/..");
  return error ? SystemError(folder, "make the folder", error.value()) : absl::OkStatus();
}

void SyncFolder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

absl::Status Rename(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : SystemError(to, "write", errno);
}

DurableFile::DurableFile(std::string beside)
    : beside_(std::move(beside)),
      path_(TemporaryName(beside_)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)),
      error_(descriptor_ < 0 ? errno : 0) {}

DurableFile::~DurableFile() {
  if (descriptor_ >= 0) close(descriptor_);
  unlink(path_.c_str());
}

void DurableFile::Write(absl::string_view bytes) {
  if (!error_) error_ = WriteAll(descriptor_, bytes);
}

void DurableFile::Append(absl::string_view bytes) {
  size_ += bytes.size();
  if (pending_.size() + bytes.size() > kPendingBytes) {
    Write(pending_);
    pending_.clear();
  }
  if (bytes.size() > kPendingBytes) return Write(bytes);
  pending_.append(bytes.data(), bytes.size());
}

absl::Status DurableFile::Finish() {
  Write(pending_);
  if (!error_ && fsync(descriptor_) != 0) error_ = errno;
  if (!error_ && close(std::exchange(descriptor_, -1)) != 0) error_ = errno;
  return error_ ? SystemError(beside_, "write", error_) : absl::OkStatus();
}

absl::Status WriteFileDurably(const std::string& path, absl::string_view bytes) {
  DurableFile file(path);
  file.Append(bytes);
  RUNNEL_RETURN_IF_ERROR(file.Finish());
  RUNNEL_RETURN_IF_ERROR(Rename(file.path(), path));
  SyncFolder(FolderOf(path));
  RemoveStaleTemporaries(path);
  return absl::OkStatus();
}

}  // namespace runnel::internal
