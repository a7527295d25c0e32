#include "runnel/io/saved_model/saved_model_version.h"

#include <fcntl.h>

#include "runnel/base/errors.h"
#include "runnel/base/files/folder.h"
#include "runnel/io/saved_model/saved_model_file.h"
#include "runnel/io/saved_model/saved_model_layout.h"

namespace runnel::internal {
namespace {

// Only exports that follow each other faster than the model loads use these up.
constexpr int kMaxAttempts = 1000;

}  // namespace

// An export makes the model's file a link before it touches any other, and a plain file after.
SavedModelVersion::SavedModelVersion(std::string path) : path_(std::move(path)) {
  const absl::StatusOr<std::string> found = FindSavedModelFile(path_);
  if (!found.ok()) return;
  const std::optional<struct stat> entry = Folder().Examine(*found);
  file_ = Folder().OpenFile(*found, O_PATH);
  struct stat facts;
  if (!entry || fstat(file_.get(), &facts) != 0 || !S_ISREG(facts.st_mode)) return;
  stamp_ = {S_ISLNK(entry->st_mode), static_cast<int64_t>(facts.st_ino), facts.st_ctim.tv_sec,
            facts.st_ctim.tv_nsec};
}

absl::Status SavedModelVersion::CheckIsCurrent() const {
  if (SavedModelVersion(path_).stamp_ == stamp_) return absl::OkStatus();
  return Error(absl::StatusCode::kAborted, path_, ": was replaced while it was read; try again");
}

absl::Status ReadOneVersion(const std::string& path, absl::FunctionRef<absl::Status()> read) {
  for (int attempt = 1;; ++attempt) {
    const SavedModelVersion version(path);
    const absl::Status status = read();
    if (absl::IsDeadlineExceeded(status) || absl::IsCancelled(status)) return status;
    const absl::Status is_current = version.CheckIsCurrent();
    if (is_current.ok()) return status;
    if (attempt == kMaxAttempts) return is_current;
  }
}

}  // namespace runnel::internal
