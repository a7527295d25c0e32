#include "runnel/io/saved_model_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/types/span.h"
#include "runnel/io/durable_file.h"
#include "runnel/io/file.h"
#include "runnel/io/message_file.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

// What belongs to one model, and would be wrong beside another.
constexpr const char* kModelParts[] = {
    kSavedModelFile, kSavedModelTextFile, kAssetsFolder,      "variables",
    "debug",         "fingerprint.pb",    "keras_metadata.pb"};

// The file that makes the folder a model comes last.
absl::Status WriteInto(const fs::path& folder, SavedModelContents& contents) {
  SavedModel model;
  model.set_saved_model_schema_version(1);
  *model.add_meta_graphs() = std::move(contents.meta_graph);
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, SerializeMessage(model, MessageFormat::kBinary));
  RUNNEL_RETURN_IF_ERROR(MakeFolder(folder));
  if (!contents.variables.empty()) {
    RUNNEL_RETURN_IF_ERROR(WriteCheckpoint(folder / kVariablesPrefix, contents.variables));
  }
  for (const auto& [name, asset] : contents.assets) {
    RUNNEL_RETURN_IF_ERROR(MakeFolder(folder / kAssetsFolder));
    RUNNEL_RETURN_IF_ERROR(WriteFileDurably(folder / kAssetsFolder / name, asset));
  }
  return WriteFileDurably(folder / kSavedModelFile, bytes);
}

std::error_code SyncFile(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {errno, std::generic_category()};
  const int number = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  return {number, std::generic_category()};
}

// A hard link is the same file, so a program that has it open goes on writing to the one that
// stays. Some file systems have none, and Linux may refuse one to another user's file.
std::error_code LinkOrCopy(const fs::path& from, const fs::path& to, fs::file_status status) {
  std::error_code error;
  if (linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), 0) == 0) return error;
  if (fs::is_symlink(status)) {
    fs::copy_symlink(from, to, error);
    return error;
  }
  return fs::copy_file(from, to, error) ? SyncFile(to) : error;
}

// Gives the folder `fresh` all that `old` holds but the names in `except`, durably. Nothing is
// moved, so the old folder is whole until the two change places.
absl::Status CarryOver(const fs::path& old, const fs::path& fresh,
                       absl::Span<const char* const> except = {}) {
  std::error_code error;
  for (fs::directory_iterator it(old, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    if (std::ranges::count(except, name) > 0) continue;
    const fs::file_status status = it->symlink_status(error);
    if (fs::is_directory(status)) {
      fs::create_directory(fresh / name, error);
      if (!error) RUNNEL_RETURN_IF_ERROR(CarryOver(it->path(), fresh / name));
    } else if (!error) {
      error = LinkOrCopy(it->path(), fresh / name, status);
    }
    if (error) return SystemError(it->path(), "carry it over", error.value());
  }
  const fs::file_status status = error ? fs::file_status() : fs::status(old, error);
  if (!error) fs::permissions(fresh, status.permissions(), error);
  if (error) return SystemError(old, "keep its other files", error.value());
  SyncFolder(fresh);
  return absl::OkStatus();
}

absl::Status Replace(const fs::path& folder, const fs::path& fresh, SavedModelContents& contents) {
  RUNNEL_RETURN_IF_ERROR(WriteInto(fresh, contents));
  RUNNEL_RETURN_IF_ERROR(CarryOver(folder, fresh, kModelParts));
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, folder.c_str(), RENAME_EXCHANGE) != 0) {
    const absl::Status status = SystemError(folder, "replace the model at once");
    return Error(status.code(), status.message(), "; export to a new folder");
  }
  SyncFolder(folder.parent_path());
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteSavedModelFolder(const std::string& folder, SavedModelContents contents) {
  if (folder.empty()) return InvalidArgument("the folder's name is empty");
  if (!MaybeSavedModelDirectory(folder)) return WriteInto(folder, contents);
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (error) return SystemError(folder, "open", error.value());
  const fs::path current = fs::current_path(error);
  if (std::ranges::mismatch(real, current).in1 == real.end()) {
    return InvalidArgument(folder, ": a model's folder is replaced whole, so it must not be or ",
                           "hold the current one; export to a folder of the model's own");
  }
  RemoveStaleTemporaries(real);
  const std::string spare = TemporaryName(real);
  const absl::Status status = Replace(real, spare, contents);
  fs::remove_all(spare, error);  // The old model, or what was written of the new one.
  return status;
}

}  // namespace runnel::internal
