#include "runnel/base/files/temporary_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace runnel::internal {
namespace {

constexpr absl::string_view kStart = ".runnel-", kEnd = ".tmp";
constexpr size_t kDigits = 16;

// A sweep's cost is counted in names listed. Trying a file's lock takes three system calls.
constexpr size_t kCostOfTrying = 8;
// What a call may cost on average: about as long as syncing a file takes.
constexpr size_t kCostPerCall = 512;

bool IsTemporary(absl::string_view name) {
  return absl::ConsumePrefix(&name, kStart) && absl::ConsumeSuffix(&name, kEnd) &&
         name.size() == kDigits && std::ranges::all_of(name, absl::ascii_isxdigit);
}

// How many more calls this thread lets pass before it sweeps the folder again.
size_t& CallsToSkip(const struct stat& folder) {
  struct Record {
    dev_t device;
    ino_t inode;
    size_t calls;
  };
  thread_local Record records[31] = {};
  Record& record = records[folder.st_ino % std::size(records)];
  if (record.device != folder.st_dev || record.inode != folder.st_ino) {
    record = {folder.st_dev, folder.st_ino, 0};
  }
  return record.calls;
}

}  // namespace

Descriptor CreateTemporaryFile(const Folder& folder, const std::string& inner, mode_t mode,
                               std::string& path) {
  std::random_device random;
  while (true) {
    std::string name = absl::StrFormat("%s/%s%08x%08x%s", inner, kStart, random(), random(), kEnd);
    Descriptor file = folder.OpenFile(name, O_WRONLY | O_CREAT | O_EXCL, mode);
    if (!file.is_open() && errno != EEXIST) return file;
    if (!file.is_open()) continue;
    // A sweep may come between creating and locking. Where locks do not work, none removes a file.
    if (file.Lock(LOCK_EX | LOCK_NB) ? !folder.Examine(name) && errno == ENOENT
                                     : errno == EWOULDBLOCK) {
      continue;
    }
    path = std::move(name);
    return file;
  }
}

void SweepTemporaryFiles(const Folder& folder, const std::string& inner) {
  const std::optional<struct stat> facts = folder.Examine(inner + "/.");
  if (!facts) return;
  size_t& calls_to_skip = CallsToSkip(*facts);
  if (calls_to_skip > 0) {
    --calls_to_skip;
    return;
  }
  size_t cost = 0;
  for (const std::string& name : folder.List(inner)) {
    ++cost;
    if (!IsTemporary(name)) continue;
    const std::string path = Text(inner, "/", name);
    const absl::StatusOr<Descriptor> file =
        folder.OpenPlainFile(path, Folder::Links::kRefused, path);
    // Over NFS, a file that is open for reading can take only a shared lock.
    const bool is_removed = file.ok() && file->Lock(LOCK_SH | LOCK_NB) && folder.Remove(path);
    if (!is_removed) cost += kCostOfTrying;
  }
  calls_to_skip = cost / kCostPerCall;
}

}  // namespace runnel::internal
