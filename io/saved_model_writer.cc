#include "runnel/io/saved_model_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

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

// They are copied, so that the old folder is whole until the two change places.
absl::Status CopyOtherFiles(const fs::path& old, const fs::path& fresh) {
  using enum fs::copy_options;
  std::error_code error;
  for (fs::directory_iterator it(old, error), end; !error && it != end;) {
    const std::string name = it->path().filename();
    if (std::ranges::count(kModelParts, name) == 0) {
      fs::copy(it->path(), fresh / name, recursive | copy_symlinks, error);
    }
    if (!error) it.increment(error);
  }
  if (!error) fs::permissions(fresh, fs::status(old, error).permissions(), error);
  SyncFolder(fresh);
  return error ? SystemError(old, "keep its other files", error.value()) : absl::OkStatus();
}

absl::Status Replace(const fs::path& folder, const fs::path& fresh, SavedModelContents& contents) {
  RUNNEL_RETURN_IF_ERROR(WriteInto(fresh, contents));
  RUNNEL_RETURN_IF_ERROR(CopyOtherFiles(folder, fresh));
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
