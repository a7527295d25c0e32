#include "runnel/base/files/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/input_file.h"
#include "runnel/base/files/pending_file.h"
#include "runnel/base/memory_budget.h"

namespace runnel {
namespace internal {
namespace {

constexpr size_t kPipeBytes = 64 << 10;

// 0 where it is not known, as for a pipe.
size_t SizeOf(const Descriptor& file) {
  struct stat facts;
  return fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) ? facts.st_size : 0;
}

absl::Status CheckSize(const std::string& path, size_t bytes, size_t max_bytes) {
  if (bytes <= max_bytes) return absl::OkStatus();
  return InvalidArgument(path, ": has ", bytes, " bytes, but its format's limit is ", max_bytes);
}

ssize_t ReadSome(const Descriptor& file, void* buffer, size_t capacity) {
  return Uninterrupted([&] { return read(file.get(), buffer, capacity); });
}

}  // namespace

absl::StatusOr<Descriptor> OpenPlainFile(const std::string& path) {
  return Folder().OpenPlainFile(path, Folder::Links::kFollowed, path);
}

absl::StatusOr<std::string> ReadToEnd(const Descriptor& file, const std::string& path,
                                      size_t max_bytes) {
  return Guarded(
      [&]() -> absl::StatusOr<std::string> {
        const size_t expected_bytes = SizeOf(file);
        RUNNEL_RETURN_IF_ERROR(CheckSize(path, expected_bytes, max_bytes));
        RUNNEL_RETURN_IF_ERROR(WithContext(CheckRoomFor("the file", expected_bytes), path));
        // The spare byte lets the read that finds the end do so without growing the string.
        std::string bytes(expected_bytes + 1, '\0');
        size_t size = 0;
        while (true) {
          if (size == bytes.size()) {
            // A pipe may never end. A string that grows has its old bytes and twice as many new
            // ones.
            RUNNEL_RETURN_IF_ERROR(WithContext(CheckRoomFor("the file", size, 3), path));
            bytes.resize(size + kPipeBytes);
          }
          const ssize_t count = ReadSome(file, bytes.data() + size, bytes.size() - size);
          if (count < 0) return SystemError(path, "read");
          if (count == 0) break;
          RUNNEL_RETURN_IF_ERROR(CheckSize(path, size += count, max_bytes));
        }
        bytes.resize(size);
        return bytes;
      },
      path);
}

InputFile::InputFile(std::string path, size_t max_bytes)
    : path_(std::move(path)), max_bytes_(max_bytes), file_(Folder().OpenFile(path_, O_RDONLY)) {
  status_ =
      file_.is_open() ? CheckSize(path_, SizeOf(file_), max_bytes_) : SystemError(path_, "open");
}

size_t InputFile::Read(void* buffer, size_t capacity) {
  if (!status_.ok()) return 0;
  const ssize_t count = ReadSome(file_, buffer, capacity);
  status_ =
      count < 0 ? SystemError(path_, "read") : CheckSize(path_, bytes_read_ += count, max_bytes_);
  return status_.ok() ? count : 0;
}

absl::StatusOr<std::string> InputFile::ReadAll() {
  RUNNEL_RETURN_IF_ERROR(status_);
  absl::StatusOr<std::string> bytes = ReadToEnd(file_, path_, max_bytes_);
  status_ =
      bytes.ok() ? CheckSize(path_, bytes_read_ += bytes->size(), max_bytes_) : bytes.status();
  RUNNEL_RETURN_IF_ERROR(status_);
  return bytes;
}

}  // namespace internal

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  return internal::InputFile(path).ReadAll();
}

absl::Status WriteFile(const std::string& path, absl::string_view bytes) {
  internal::PendingFile file(path);
  file.Append(bytes);
  return file.Commit();
}

bool HasExtension(absl::string_view path, absl::string_view extension) {
  return absl::EndsWithIgnoreCase(path, extension);
}

}  // namespace runnel
