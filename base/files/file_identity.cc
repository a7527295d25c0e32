#include "runnel/base/files/file_identity.h"

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <map>

namespace runnel::internal {

std::optional<FileIdentity> IdentifyFile(const std::string& path) {
  namespace fs = std::filesystem;
  struct stat facts;
  if (stat(path.c_str(), &facts) == 0) {
    if (S_ISCHR(facts.st_mode) || S_ISSOCK(facts.st_mode)) return std::nullopt;
    return FileIdentity{facts.st_dev, facts.st_ino};
  }
  if (errno != ENOENT) return std::nullopt;
  // Links that go round in a circle give ELOOP above, so this ends.
  const fs::path folder = fs::path(path).parent_path();
  std::error_code error;
  const fs::path target = fs::read_symlink(path, error);
  if (!error) return IdentifyFile(folder / target);
  if (stat((folder / ".").c_str(), &facts) != 0) return std::nullopt;
  return FileIdentity{facts.st_dev, facts.st_ino, fs::path(path).filename()};
}

absl::Status CheckDistinctOutputs(absl::Span<const std::string> paths) {
  std::map<FileIdentity, absl::string_view> seen;
  for (const std::string& path : paths) {
    const std::optional<FileIdentity> identity = IdentifyFile(path);
    if (!identity) continue;
    const auto [first, is_new] = seen.emplace(*identity, path);
    if (is_new) continue;
    return InvalidArgument(path, ": two outputs would go into this one file",
                           first->second == path ? "" : Text(", which is also ", first->second),
                           "; give each a file of its own");
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
