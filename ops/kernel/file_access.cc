#include "runnel/ops/kernel/file_access.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "absl/strings/escaping.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/file_identity.h"
#include "runnel/base/memory_budget.h"
#include "runnel/io/checkpoint/checkpoint_access.h"
#include "runnel/io/checkpoint/checkpoint_files.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/kernel/linkless_file.h"
#include "runnel/ops/kernel/session_state.h"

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

absl::Status CheckSpelling(const std::string& path) {
  if (!path.empty() && path.size() <= kMaxPathBytes && path.find('\0') == std::string::npos) {
    return absl::OkStatus();
  }
  return InvalidArgument("a path must have 1 to ", kMaxPathBytes, " bytes and no NUL, got \"",
                         absl::CHexEscape(path.substr(0, 100)), "\"");
}

enum class Use { kRead, kWrite, kWriteIn };  // The last is of a folder.

// Where `path` leads, if `rules` allow that use of a file there. The file need not exist. Open the
// result and not `path`, whose links and dots may come to mean something else.
absl::StatusOr<fs::path> Admit(const FileRules* rules, const std::string& path, Use use) {
  const bool is_write = use != Use::kRead;
  const char* const action = is_write ? "write" : "read";
  const auto refuse = [&](const auto&... reason) {
    return Error(absl::StatusCode::kPermissionDenied, path, ": the graph may not ", action,
                 reason...);
  };
  if (!rules) return refuse(" outside a session");
  absl::StatusOr<fs::path> resolved = Resolve(path);
  if (!resolved.ok()) {
    return refuse(" by a path that cannot be checked (", resolved.status().message(), ")");
  }
  if (!IsUnderAny(*resolved, rules->writable) &&
      (is_write || !IsUnderAny(*resolved, rules->readable))) {
    const fs::path folder = use == Use::kWriteIn ? *resolved : resolved->parent_path();
    return refuse(" in \"", folder.native(), "\"; to allow it, add that folder to ",
                  "SessionOptions::", is_write ? "writable" : "readable",
                  "_folders, or give the command --allow-", action);
  }
  if (use == Use::kWriteIn) return resolved;
  // Opening a pipe or a device could wait for ever.
  std::error_code error;
  if (fs::is_other(fs::status(*resolved, error))) return refuse(" a pipe, a socket or a device");
  for (const std::string& output : rules->outputs) {
    const std::optional<FileIdentity> identity = IdentifyFile(output);
    if (!identity || identity != IdentifyFile(*resolved)) continue;
    return refuse(" it, because writing the output ", output, " would overwrite ",
                  is_write ? "it" : "an input", "; choose another file for the output");
  }
  // Resolving would make a file of "name/".
  if (path.ends_with('/') || path.ends_with("/.")) return SystemError(path, action, EISDIR);
  return resolved;
}

absl::StatusOr<Descriptor> OpenAdmitted(const FileRules* rules, const std::string& path) {
  // An export turns a model's file into a link, redirects that, and makes it a file again. Each of
  // these may fall between the check and the opening.
  constexpr int kMaxAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    RUNNEL_ASSIGN_OR_RETURN(const fs::path resolved, Admit(rules, path, Use::kRead));
    absl::StatusOr<Descriptor> file = OpenLinkless(resolved, path);
    if (file.ok() || attempt == kMaxAttempts) return file;
  }
}

// Many threads may read it at once, so its own position is not used.
absl::StatusOr<std::string> ReadHeld(const Descriptor& file, const std::string& path) {
  struct stat facts;
  if (fstat(file.get(), &facts) != 0) return SystemError(path, "read");
  RUNNEL_RETURN_IF_ERROR(WithContext(CheckRoomFor("the file", facts.st_size), path));
  std::string bytes(facts.st_size, '\0');
  const ssize_t count = file.ReadAt(0, bytes.data(), bytes.size());
  if (count < 0) return SystemError(path, "read");
  bytes.resize(count);
  return bytes;
}

}  // namespace

FileAccess::FileAccess(const KernelSetup& setup)
    : rules_(setup.session() ? &setup.session()->files : nullptr) {}

bool FileAccess::is_trusted() const { return rules_ && !rules_->apply; }

absl::StatusOr<std::string> FileAccess::Read(const std::string& path) const {
  RUNNEL_RETURN_IF_ERROR(CheckSpelling(path));
  if (rules_ && rules_->held.contains(path)) return ReadHeld(*rules_->held.at(path), path);
  if (is_trusted()) return ReadFile(path);
  RUNNEL_ASSIGN_OR_RETURN(const Descriptor file, OpenAdmitted(rules_, path));
  return ReadToEnd(file, path);
}

absl::Status FileAccess::Write(const std::string& path, absl::string_view bytes) const {
  RUNNEL_RETURN_IF_ERROR(CheckSpelling(path));
  if (is_trusted()) {
    RUNNEL_RETURN_IF_ERROR(Folder::Open(FolderOf(path), Folder::Missing::kIsMade).status());
    return WriteFile(path, bytes);
  }
  RUNNEL_ASSIGN_OR_RETURN(const fs::path resolved, Admit(rules_, path, Use::kWrite));
  return WriteLinkless(resolved, path, bytes);
}

void FileAccess::RemoveIfEmpty(const std::string& folder) const {
  if (is_trusted()) {
    rmdir(folder.c_str());
    return;
  }
  const absl::StatusOr<fs::path> resolved = Resolve(folder);
  if (!rules_ || !resolved.ok() || !IsUnderAny(resolved->parent_path(), rules_->writable)) return;
  const absl::StatusOr<Folder> parent =
      OpenLinklessFolder(resolved->parent_path(), folder, Folder::Missing::kFails);
  if (parent.ok()) unlinkat(parent->descriptor(), resolved->filename().c_str(), AT_REMOVEDIR);
}

absl::StatusOr<CheckpointReader> FileAccess::OpenCheckpoint(const std::string& prefix) const {
  RUNNEL_RETURN_IF_ERROR(CheckSpelling(IndexPath(prefix)));
  const bool is_own = rules_ && !prefix.empty() && prefix == rules_->own_checkpoint;
  if (is_trusted() && !is_own) return CheckpointReader::Open(prefix);
  FileRules wider;
  if (is_own) {
    wider.Set(rules_->own_folders, rules_->writable, true);
    wider.readable.insert(wider.readable.end(), rules_->readable.begin(), rules_->readable.end());
    wider.outputs = rules_->outputs;
  }
  return OpenCheckpointWith(prefix, [&](const std::string& path) {
    return OpenAdmitted(is_own ? &wider : rules_, path);
  });
}

absl::StatusOr<CheckpointPlace> FileAccess::WritableCheckpoint(const std::string& prefix,
                                                               Folder::Missing missing) const {
  RUNNEL_RETURN_IF_ERROR(CheckSpelling(IndexPath(prefix)));
  if (is_trusted()) return CheckpointPlace::Open(prefix, missing);
  RUNNEL_RETURN_IF_ERROR(Admit(rules_, IndexPath(prefix), Use::kWrite).status());
  RUNNEL_RETURN_IF_ERROR(CheckPrefix(prefix));
  // The index may be a link into an allowed folder, but the files are made beside the link.
  RUNNEL_ASSIGN_OR_RETURN(const fs::path resolved, Admit(rules_, FolderOf(prefix), Use::kWriteIn));
  RUNNEL_ASSIGN_OR_RETURN(Folder folder, OpenLinklessFolder(resolved, prefix, missing));
  return CheckpointPlace{std::move(folder), NameOf(prefix)};
}

void AllowOwnCheckpoint(const std::string& model_file, const std::string& prefix,
                        FileRules& rules) {
  std::error_code error;
  rules.own_checkpoint = prefix;
  rules.own_folders = {FolderOf(model_file), fs::canonical(model_file, error).parent_path()};
}

void HoldFile(const std::string& path, FileRules& rules) {
  // A process commonly may have 1,024 files open.
  constexpr size_t kMaxHeld = 64;
  // A graph must see what it writes. A file that cannot be opened fails the run that reads it.
  if (rules.held.size() == kMaxHeld || !CheckSpelling(path).ok() ||
      Admit(&rules, path, Use::kWrite).ok())
    return;
  absl::StatusOr<Descriptor> file = OpenAdmitted(&rules, path);
  if (file.ok()) rules.held.emplace(path, std::make_shared<Descriptor>(*std::move(file)));
}

}  // namespace runnel::internal
