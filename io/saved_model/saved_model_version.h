// A SavedModel is several files, which an export may replace while a loader is between two of them.
#pragma once

#include <array>
#include <string>

#include "absl/functional/function_ref.h"
#include "runnel/base/files/descriptor.h"

namespace runnel::internal {

// Which export a model's files come from. Take it before reading the first of them.
class SavedModelVersion {
 public:
  // `path` is the model's folder or its file.
  explicit SavedModelVersion(std::string path);

  // ABORTED if an export has changed the model since, so that what was read may be parts of two.
  absl::Status CheckIsCurrent() const;

 private:
  std::string path_;
  Descriptor file_;  // While this is open, no other file gets its inode's number.
  std::array<int64_t, 4> stamp_ = {};
};

// Calls `read` until no export has disturbed it, and gives that call's status.
absl::Status ReadOneVersion(const std::string& path, absl::FunctionRef<absl::Status()> read);

}  // namespace runnel::internal
