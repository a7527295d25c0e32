#include "runnel/io/saved_model/saved_model_writer.h"

#include <algorithm>
#include <filesystem>

#include "runnel/base/files/file.h"
#include "runnel/base/files/file_switch.h"
#include "runnel/base/files/pending_file.h"
#include "runnel/io/checkpoint/checkpoint_access.h"
#include "runnel/io/checkpoint/checkpoint_files.h"
#include "runnel/io/messages/message_file.h"
#include "runnel/io/saved_model/saved_model_assets.h"
#include "runnel/io/saved_model/saved_model_layout.h"

namespace runnel::internal {
namespace {

namespace fs = std::filesystem;

constexpr char kLockName[] = ".runnel-export-lock";
// TensorFlow writes these about one model, and they would be wrong beside another.
constexpr const char* kDescriptions[] = {"fingerprint.pb", "keras_metadata.pb",
                                         "debug/saved_model_debug_info.pb"};

fs::path AssetFile(const std::string& name) { return fs::path(kAssetsFolder) / name; }
fs::path IndexFile() { return IndexPath(kVariablesPrefix); }
fs::path ShardFile() { return ShardPath(kVariablesPrefix, 0, 1); }

void AddCheckpointFiles(const fs::path& folder, FileSet& files) {
  const std::string prefix = folder / kVariablesPrefix;
  const auto place = CheckpointPlace::Open(prefix, Folder::Missing::kFails);
  if (!place.ok()) return;
  files.insert(IndexFile());
  const absl::StatusOr<CheckpointIndex> index = CheckpointIndex::Read(prefix);
  for (const std::string& shard : place->ListShards()) {
    const fs::path file = IndexFile().parent_path() / shard;
    if (!index.ok() || IsOneOfShards(shard, index->num_shards) || file == ShardFile()) {
      files.insert(file);
    }
  }
}

// The files that the model in `model_file` consists of. Of a damaged one, no assets are known.
absl::StatusOr<FileSet> OldFiles(const fs::path& folder, const std::string& model_file) {
  FileSet files(std::begin(kDescriptions), std::end(kDescriptions));
  files.insert(NameOf(model_file));
  SavedModel model;
  const absl::Status status = ReadSavedModel(model_file, &model);
  if (absl::IsResourceExhausted(status)) return status;
  bool has_checkpoint = !status.ok();
  for (const MetaGraphDef& meta_graph : model.meta_graphs()) {
    has_checkpoint |= meta_graph.has_saver_def();
    const auto assets = AssetsOf(meta_graph);
    if (!assets.ok()) continue;
    for (const AssetFileDef& asset : *assets) {
      const std::string name = AssetName(folder / kAssetsFolder, asset.filename());
      files.insert(AssetFile(name).lexically_normal());
    }
  }
  if (has_checkpoint) AddCheckpointFiles(folder, files);
  std::erase_if(files, [&](const fs::path& file) {
    return !file.has_filename() || !Folder().Examine(folder / file) ||
           !CheckCanSwitch(folder, file).ok();
  });
  return files;
}

bool IsFileOf(const fs::path& path, const std::string& bytes) {
  const std::optional<struct stat> facts = Folder().Examine(path);
  return facts && S_ISREG(facts->st_mode) && facts->st_size == std::ssize(bytes) &&
         ReadFile(path).value_or("") == bytes;
}

// Where a file that is no part of the old model has an asset's name, the asset takes another. If
// the file has the asset's very bytes, it serves as the asset.
void AvoidOtherFiles(const fs::path& folder, const FileSet& old_files, SavedModelContents& model) {
  const auto is_taken = [&](const std::string& name) {
    return !old_files.contains(AssetFile(name)) && Folder().Examine(folder / AssetFile(name));
  };
  std::map<std::string, std::string> names, to_write;
  for (auto& [wanted, bytes] : model.assets) {
    std::string name = wanted;
    while ((name != wanted && (model.assets.contains(name) || to_write.contains(name))) ||
           (is_taken(name) && !IsFileOf(folder / AssetFile(name), bytes))) {
      name += "_1";
    }
    names[wanted] = name;
    if (!is_taken(name)) to_write[name] = std::move(bytes);
  }
  model.assets = std::move(to_write);
  for (AssetFileDef& asset : *model.meta_graph.mutable_asset_file_def()) {
    if (names.contains(asset.filename())) asset.set_filename(names.at(asset.filename()));
  }
}

FileSet NewFiles(const SavedModelContents& model) {
  FileSet files = {kSavedModelFile};
  if (!model.variables.empty()) files.insert({IndexFile(), ShardFile()});
  for (const auto& [name, bytes] : model.assets) files.insert(AssetFile(name));
  return files;
}

using PermissionsFor = absl::FunctionRef<std::optional<Permissions>(const fs::path& file)>;

absl::Status WriteNewFile(const fs::path& folder, const fs::path& file, absl::string_view bytes,
                          PermissionsFor permissions) {
  const fs::path path = folder / file;
  RUNNEL_ASSIGN_OR_RETURN(Folder inner, Folder::Open(FolderOf(path), Folder::Missing::kIsMade));
  PendingFile pending(std::move(inner), NameOf(path), permissions(file), path);
  RUNNEL_RETURN_IF_ERROR(pending.Write(bytes));
  return pending.KeepAs(pending.name());
}

// The file that makes the folder a model comes last.
absl::Status WriteInto(const fs::path& folder, SavedModelContents& contents,
                       PermissionsFor permissions) {
  SavedModel model;
  model.set_saved_model_schema_version(1);
  *model.add_meta_graphs() = std::move(contents.meta_graph);
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, SerializeMessage(model, MessageFormat::kBinary));
  if (!contents.variables.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(const auto place, CheckpointPlace::Open(folder / kVariablesPrefix,
                                                                    Folder::Missing::kIsMade));
    const CheckpointPermissions both = {permissions(IndexFile()), permissions(ShardFile())};
    RUNNEL_RETURN_IF_ERROR(WriteCheckpointAt(place, contents.variables, both).status());
  }
  for (const auto& [name, asset] : contents.assets) {
    RUNNEL_RETURN_IF_ERROR(WriteNewFile(folder, AssetFile(name), asset, permissions));
  }
  return WriteNewFile(folder, kSavedModelFile, bytes, permissions);
}

absl::Status Replace(const fs::path& folder, const std::string& model_file,
                     SavedModelContents& contents) {
  RUNNEL_ASSIGN_OR_RETURN(const FileSet old_files, OldFiles(folder, model_file));
  AvoidOtherFiles(folder, old_files, contents);
  // Those of the old file of that name; else of one in the same folder; else of the model's own.
  const auto permissions = [&](const fs::path& file) {
    auto like = old_files.find(file);
    if (like == old_files.end() && file.has_parent_path()) {
      like = std::ranges::find(old_files, file.parent_path(), &fs::path::parent_path);
    }
    const auto found = like == old_files.end() ? std::nullopt : Permissions::Of({}, folder / *like);
    return found ? found : Permissions::Of({}, model_file);
  };
  return SwitchFiles(folder, old_files, NewFiles(contents), [&](const fs::path& staging) {
    return WriteInto(staging, contents, permissions);
  });
}

}  // namespace

absl::Status WriteSavedModelFolder(const std::string& folder, SavedModelContents contents) {
  if (folder.empty()) return InvalidArgument("the folder's name is empty");
  RUNNEL_ASSIGN_OR_RETURN(const Folder opened, Folder::Open(folder, Folder::Missing::kIsMade));
  RUNNEL_ASSIGN_OR_RETURN(const LockFile lock, LockFile::Take(opened, kLockName));
  RUNNEL_RETURN_IF_ERROR(SettleSwitch(folder));
  const absl::StatusOr<std::string> model_file = FindSavedModelFile(folder);
  if (model_file.ok()) return Replace(folder, *model_file, contents);
  AvoidOtherFiles(folder, {}, contents);
  return WriteInto(folder, contents,
                   [&](const fs::path& file) { return Permissions::Of(opened, file); });
}

}  // namespace runnel::internal
