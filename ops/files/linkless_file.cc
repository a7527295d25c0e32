#include "runnel/ops/files/linkless_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "runnel/io/descriptor_io.h"
#include "runnel/io/durable_file.h"
#include "runnel/io/file.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

enum class Missing { kFails, kIsMade };

absl::StatusOr<Descriptor> OpenFolderOf(const fs::path& resolved, const std::string& shown,
                                        Missing missing) {
  Descriptor folder(AT_FDCWD);  // The first part is "/".
  for (const fs::path& part : resolved.parent_path()) {
    constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int next = openat(folder.get(), part.c_str(), kFlags);
    if (next < 0 && errno == ENOENT && missing == Missing::kIsMade &&
        (mkdirat(folder.get(), part.c_str(), 0777) == 0 || errno == EEXIST)) {
      next = openat(folder.get(), part.c_str(), kFlags);
    }
    if (next < 0) return SystemError(shown, missing == Missing::kFails ? "open" : "write");
    folder = Descriptor(next);
  }
  return folder;
}

absl::Status CheckIsPlain(const struct stat& facts, const std::string& shown) {
  if (S_ISREG(facts.st_mode)) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition, shown,
               S_ISDIR(facts.st_mode) ? ": is a folder" : ": is not a plain file");
}

}  // namespace

absl::StatusOr<std::string> ReadLinkless(const fs::path& resolved, const std::string& shown) {
  RUNNEL_ASSIGN_OR_RETURN(const Descriptor folder, OpenFolderOf(resolved, shown, Missing::kFails));
  const std::string name = resolved.filename();
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const Descriptor file(openat(folder.get(), name.c_str(),
                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat facts;
  if (!file.is_open() || fstat(file.get(), &facts) != 0) return SystemError(shown, "open");
  RUNNEL_RETURN_IF_ERROR(CheckIsPlain(facts, shown));
  return ReadToEnd(file.get(), facts.st_size, shown);
}

absl::Status WriteLinkless(const fs::path& resolved, const std::string& shown,
                           absl::string_view bytes) {
  RUNNEL_ASSIGN_OR_RETURN(const Descriptor folder, OpenFolderOf(resolved, shown, Missing::kIsMade));
  const std::string name = resolved.filename(), temporary = TemporaryName("");
  struct stat old;
  const bool exists = fstatat(folder.get(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
  if (exists) {
    RUNNEL_RETURN_IF_ERROR(CheckIsPlain(old, shown));
    // Renaming would get round a file's write protection.
    if (faccessat(folder.get(), name.c_str(), W_OK, 0) != 0) return SystemError(shown, "write");
  }
  const int file =
      openat(folder.get(), temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return SystemError(shown, "write");
  if (exists) fchmod(file, old.st_mode & 0777);
  int error = WriteAll(file, bytes);
  if (close(file) != 0 && !error) error = errno;
  if (!error && renameat(folder.get(), temporary.c_str(), folder.get(), name.c_str()) != 0) {
    error = errno;
  }
  if (!error) return absl::OkStatus();
  unlinkat(folder.get(), temporary.c_str(), 0);
  return SystemError(shown, "write", error);
}

}  // namespace runnel::internal
