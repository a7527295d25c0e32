#include "runnel/base/files/descriptor.h"

#include <sys/file.h>
#include <unistd.h>

#include <system_error>

#include "runnel/base/errors.h"

namespace runnel::internal {

absl::Status SystemError(const std::string& path, const char* action, int number) {
  return Error(absl::ErrnoToStatusCode(number), path, ": cannot ", action, ": ",
               std::generic_category().message(number));
}

Descriptor::~Descriptor() {
  if (!is_open()) return;
  const int number = errno;
  close(number_);  // Linux closes it even when interrupted, so this is never repeated.
  errno = number;
}

ssize_t Descriptor::ReadAt(uint64_t offset, char* bytes, size_t count) const {
  size_t done = 0;
  while (done < count) {
    const ssize_t got =
        Uninterrupted([&] { return pread(number_, bytes + done, count - done, offset + done); });
    if (got < 0) return -1;
    if (got == 0) break;
    done += got;
  }
  return static_cast<ssize_t>(done);
}

bool Descriptor::WriteAll(absl::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = Uninterrupted([&] { return write(number_, bytes.data(), bytes.size()); });
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

bool Descriptor::Sync() const {
  return Uninterrupted([&] { return fsync(number_); }) == 0 || errno == EINVAL || errno == ENOSYS ||
         errno == EOPNOTSUPP;
}

bool Descriptor::Lock(int operation) const {
  return Uninterrupted([&] { return flock(number_, operation); }) == 0;
}

absl::Status CheckIsPlain(const struct stat& facts, const std::string& path) {
  if (S_ISREG(facts.st_mode)) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition, path,
               S_ISDIR(facts.st_mode) ? ": is a folder" : ": is not a plain file");
}

}  // namespace runnel::internal
