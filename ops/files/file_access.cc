#include "runnel/ops/files/file_access.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/strings/escaping.h"
#include "runnel/io/durable_file.h"
#include "runnel/io/file.h"
#include "runnel/ops/kernel.h"
#include "runnel/ops/kernel_cache.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxPathBytes = 4096;  // Linux's own limit.

// Where `path` leads, with no links or dots, whether or not its last parts exist yet. An error if
// that could change once they do (after a link to nowhere, or ".." below a missing folder), or if a
// part cannot be examined: it may be a link, which opening the path would still follow.
absl::StatusOr<fs::path> Resolve(const fs::path& path) {
  std::error_code error;
  fs::path present = fs::absolute(path, error);
  if (error) return InvalidArgument(error.message());
  std::vector<fs::path> missing;
  while (fs::symlink_status(present, error).type() == fs::file_type::not_found &&
         present.has_relative_path()) {
    if (present.filename() == "..") return InvalidArgument("\"..\" follows a missing folder");
    if (present.has_filename() && present.filename() != ".") missing.push_back(present.filename());
    present = present.parent_path();
  }
  if (error) return InvalidArgument(error.message());
  fs::path resolved = fs::canonical(present, error);
  if (error) return InvalidArgument("a link is broken: ", error.message());
  for (auto part = missing.rbegin(); part != missing.rend(); ++part) resolved /= *part;
  return resolved;
}

bool IsUnderAny(const fs::path& resolved, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const std::string& name) {
    const absl::StatusOr<fs::path> folder = Resolve(name);
    return folder.ok() && std::ranges::mismatch(*folder, resolved).in1 == folder->end();
  });
}

}  // namespace

FileAccess::FileAccess(const KernelSetup& setup)
    : rules_(setup.session() ? &setup.session()->files() : nullptr) {}

absl::Status FileAccess::Check(const std::string& path, bool is_write) const {
  if (path.empty() || path.size() > kMaxPathBytes || path.find('\0') != std::string::npos) {
    return InvalidArgument("a path must have 1 to ", kMaxPathBytes, " bytes and no NUL, got \"",
                           absl::CHexEscape(path.substr(0, 100)), "\"");
  }
  if (!rules_ || !rules_->apply) return absl::OkStatus();
  const char* const action = is_write ? "write" : "read";
  const auto refuse = [&](const auto&... reason) {
    return Error(absl::StatusCode::kPermissionDenied, path, ": the graph may not ", action,
                 reason...);
  };
  const absl::StatusOr<fs::path> resolved = Resolve(path);
  if (!resolved.ok()) {
    return refuse(" by a path that cannot be checked (", resolved.status().message(), ")");
  }
  if (!IsUnderAny(*resolved, rules_->writable) &&
      (is_write || !IsUnderAny(*resolved, rules_->readable))) {
    return refuse(" in \"", resolved->parent_path().native(),
                  "\"; to allow it, add that folder to ",
                  "SessionOptions::", is_write ? "writable" : "readable",
                  "_folders, or give the command --allow-", action);
  }
  // Opening a pipe or a device could wait for ever.
  std::error_code error;
  if (fs::is_other(fs::status(*resolved, error))) return refuse(" a pipe, a socket or a device");
  return absl::OkStatus();
}

absl::StatusOr<std::string> FileAccess::Read(const std::string& path) const {
  RUNNEL_RETURN_IF_ERROR(CheckRead(path));
  return ReadFile(path);
}

absl::StatusOr<CheckpointReader> FileAccess::OpenCheckpoint(const std::string& prefix) const {
  if (rules_ && !prefix.empty() && prefix == rules_->own_checkpoint) {
    return CheckpointReader::Open(prefix);
  }
  return CheckpointReader::Open(prefix, [&](const std::string& path) { return CheckRead(path); });
}

absl::Status FileAccess::CheckWriteCheckpoint(const std::string& prefix) const {
  RUNNEL_RETURN_IF_ERROR(CheckWrite(IndexPath(prefix)));
  // The index may be a link into an allowed folder, but the other files are made beside the link.
  return CheckWrite(TemporaryName(prefix));
}

}  // namespace runnel::internal
