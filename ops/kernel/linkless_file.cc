#include "runnel/ops/kernel/linkless_file.h"

#include "runnel/base/errors.h"
#include "runnel/base/files/pending_file.h"

namespace runnel::internal {

namespace fs = std::filesystem;

absl::StatusOr<Folder> OpenLinklessFolder(const fs::path& resolved, const std::string& shown,
                                          Folder::Missing missing) {
  absl::StatusOr<Folder> folder = Folder::Open(resolved, missing, Folder::Links::kRefused);
  RUNNEL_RETURN_IF_ERROR(WithContext(folder.status(), shown));
  return folder;
}

absl::StatusOr<Descriptor> OpenLinkless(const fs::path& resolved, const std::string& shown) {
  RUNNEL_ASSIGN_OR_RETURN(const Folder folder, OpenLinklessFolder(resolved.parent_path(), shown,
                                                                  Folder::Missing::kFails));
  return folder.OpenPlainFile(resolved.filename(), Folder::Links::kRefused, shown);
}

absl::Status WriteLinkless(const fs::path& resolved, const std::string& shown,
                           absl::string_view bytes) {
  RUNNEL_ASSIGN_OR_RETURN(const Folder folder, OpenLinklessFolder(resolved.parent_path(), shown,
                                                                  Folder::Missing::kIsMade));
  const std::string name = resolved.filename();
  if (const std::optional<struct stat> old = folder.Examine(name)) {
    RUNNEL_RETURN_IF_ERROR(CheckIsPlain(*old, shown));
    RUNNEL_RETURN_IF_ERROR(CheckIsWritable(folder, name, shown));
  }
  PendingFile file(folder, name, Permissions::Of(folder, name), shown);
  file.Append(bytes);
  return file.Commit();
}

}  // namespace runnel::internal
