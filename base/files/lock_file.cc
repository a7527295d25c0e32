#include "runnel/base/files/lock_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <climits>

namespace runnel::internal {

absl::StatusOr<LockFile> LockFile::Take(const Folder& folder, const std::string& name) {
  constexpr int kFlags = O_CREAT | O_NOFOLLOW | O_NONBLOCK;
  const std::string path = folder.PathOf(name);
  LockFile lock(folder, name);
  while (true) {
    Descriptor file = folder.OpenFile(name, O_RDWR | kFlags, 0666);
    // It may be another user's.
    if (!file.is_open() && errno == EACCES) file = folder.OpenFile(name, O_RDONLY | kFlags, 0666);
    if (!file.is_open()) return SystemError(path, "write");
    if (!file.Lock(LOCK_EX)) {
      static std::recursive_mutex mutex;
      lock.substitute_ = std::unique_lock(mutex);
    } else if (!folder.Holds(name, file)) {
      file.Lock(LOCK_UN);
      continue;  // The holder before has removed it.
    }
    lock.file_ = std::move(file);
    return lock;
  }
}

LockFile::~LockFile() {
  if (!file_.is_open()) return;
  folder_.Remove(name_);
  // Closing alone would leave it locked by a child that was forked meanwhile.
  file_.Lock(LOCK_UN);
}

void LockFile::SetNote(const std::string& note) const {
  Uninterrupted([&] { return pwrite(file_.get(), note.c_str(), note.size() + 1, 0); });
}

std::string LockFile::ReadNote() const {
  char note[NAME_MAX + 1] = {};
  file_.ReadAt(0, note, NAME_MAX);
  return note;
}

}  // namespace runnel::internal
