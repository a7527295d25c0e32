#include "runnel/io/descriptor_io.h"

#include <unistd.h>

#include <cerrno>

#include "runnel/io/file.h"
#include "runnel/tensor/memory_budget.h"

namespace runnel::internal {
namespace {

constexpr size_t kPipeBytes = 64 << 10;

}  // namespace

absl::StatusOr<std::string> ReadToEnd(int descriptor, size_t expected_bytes,
                                      const std::string& path, size_t max_bytes) try {
  RUNNEL_RETURN_IF_ERROR(WithContext(CheckRoomFor("the file", expected_bytes), path));
  // The spare byte lets the read that finds the end do so without growing the string.
  std::string bytes(expected_bytes + 1, '\0');
  size_t size = 0;
  while (size <= max_bytes) {
    if (size == bytes.size()) {
      // A pipe may never end. A string that grows has its old bytes and twice as many new ones.
      RUNNEL_RETURN_IF_ERROR(WithContext(CheckRoomFor("the file", size, 3), path));
      bytes.resize(size + kPipeBytes);
    }
    const ssize_t count = read(descriptor, bytes.data() + size, bytes.size() - size);
    if (count == 0) break;
    if (count > 0) {
      size += count;
    } else if (errno != EINTR) {
      return SystemError(path, "read");
    }
  }
  bytes.resize(size);
  return bytes;
} catch (...) {
  return WithContext(CaughtException(), path);
}

int WriteAll(int descriptor, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace runnel::internal
