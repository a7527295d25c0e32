// Open files, and the system calls on them that a signal may interrupt or leave half done.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <string>
#include <utility>

#include "runnel/base/status.h"

namespace runnel::internal {

// "path: cannot read: Permission denied".
absl::Status SystemError(const std::string& path, const char* action, int number = errno);

// Makes a system call, again for as long as a signal interrupts it.
template <typename Call>
auto Uninterrupted(Call call) {
  while (true) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

// Owns a file descriptor, or none. A method that fails leaves its reason in errno.
class Descriptor {
 public:
  Descriptor() = default;
  // A negative number, as from a failed open, gives none.
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  // Leaves errno as it is.
  ~Descriptor();

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

  // Reads `count` bytes, or fewer if the file ends first. Returns how many, or -1.
  ssize_t ReadAt(uint64_t offset, char* bytes, size_t count) const;
  bool WriteAll(absl::string_view bytes) const;
  // Returns once the file is on the disk, where the file system can tell.
  bool Sync() const;
  // Takes or gives up a lock, as flock does. The system gives it up when the process dies.
  bool Lock(int operation) const;

 private:
  int number_ = -1;
};

inline bool IsSameFile(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// FAILED_PRECONDITION for a folder, a link, a pipe or a device.
absl::Status CheckIsPlain(const struct stat& facts, const std::string& path);

}  // namespace runnel::internal
