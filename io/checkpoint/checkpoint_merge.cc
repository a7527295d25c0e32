#include "runnel/io/checkpoint/checkpoint_merge.h"

#include <map>
#include <string>
#include <utility>

#include "runnel/base/errors.h"

namespace runnel::internal {
namespace {

using FolderId = std::pair<dev_t, ino_t>;

FolderId IdOf(const CheckpointPlace& place) {
  const std::optional<struct stat> facts = place.folder.Examine(".");
  return facts ? FolderId(facts->st_dev, facts->st_ino) : FolderId();
}

// Every merge takes its locks in the same order, so no two wait for each other.
absl::StatusOr<std::map<FolderId, CheckpointLock>> LockAll(
    const std::vector<CheckpointPlace>& sources, const CheckpointPlace& destination) {
  std::map<FolderId, Folder> folders = {{IdOf(destination), destination.folder}};
  for (const CheckpointPlace& source : sources) folders.emplace(IdOf(source), source.folder);
  std::map<FolderId, CheckpointLock> locks;
  for (const auto& [id, folder] : folders) {
    RUNNEL_ASSIGN_OR_RETURN(CheckpointLock lock, CheckpointLock::Take(folder));
    locks.emplace(id, std::move(lock));
  }
  return locks;
}

struct Shard {
  Folder folder;
  std::string name;
};

absl::Status AddSource(const CheckpointPlace& source, CheckpointIndex& merged,
                       std::vector<Shard>& shards) {
  RUNNEL_ASSIGN_OR_RETURN(CheckpointIndex index, source.ReadIndex());
  std::map<int, int> new_ids;
  for (auto& [key, entry] : index.entries) {
    if (entry.slices().empty()) {
      const auto [id, is_new] = new_ids.emplace(entry.shard_id(), shards.size());
      if (is_new) {
        const std::string name = ShardPath(source.name, entry.shard_id(), index.num_shards);
        const std::optional<struct stat> facts = source.folder.Examine(name);
        if (!facts || !S_ISREG(facts->st_mode)) {
          return Error(absl::StatusCode::kNotFound, source.folder.PathOf(name),
                       ": is missing, or is a link");
        }
        shards.push_back({source.folder, name});
      }
      entry.set_shard_id(id->second);
    } else {
      entry.clear_shard_id();
    }
    RUNNEL_RETURN_IF_ERROR(WithContext(merged.Add(key, entry), source.prefix()));
  }
  return absl::OkStatus();
}

absl::Status Move(const Shard& shard, const Folder& folder, const std::string& name,
                  const std::optional<Permissions>& permissions) {
  const std::string path = folder.PathOf(name);
  if (permissions) {
    RUNNEL_ASSIGN_OR_RETURN(const Descriptor file,
                            shard.folder.OpenPlainFile(shard.name, Folder::Links::kRefused,
                                                       shard.folder.PathOf(shard.name)));
    permissions->GiveTo(file);
  }
  folder.Remove(name);
  // With a hard link, the source is still whole if the merge goes no further.
  const bool is_moved =
      shard.folder.Link(shard.name, folder, name) || shard.folder.Rename(shard.name, folder, name);
  return is_moved ? absl::OkStatus() : SystemError(path, "write");
}

}  // namespace

absl::Status MergeCheckpoints(const std::vector<CheckpointPlace>& sources,
                              const CheckpointPlace& destination) {
  RUNNEL_ASSIGN_OR_RETURN(const auto locks, LockAll(sources, destination));
  CheckpointIndex merged;
  std::vector<Shard> shards;
  for (const CheckpointPlace& source : sources) {
    if (source.name == destination.name && IdOf(source) == IdOf(destination)) {
      return InvalidArgument(source.prefix(), ": cannot be merged into itself");
    }
    RUNNEL_RETURN_IF_ERROR(AddSource(source, merged, shards));
  }
  merged.num_shards = static_cast<int>(shards.size());
  const CheckpointPermissions permissions = destination.permissions();
  const auto move = [&](int shard, const std::string& name) {
    return Move(shards[shard], destination.folder, name, permissions.shards);
  };
  const CheckpointLock& lock = locks.at(IdOf(destination));
  RUNNEL_RETURN_IF_ERROR(
      lock.Install(destination.name, std::move(merged), permissions.index, move));
  for (const CheckpointPlace& source : sources) locks.at(IdOf(source)).Remove(source.name);
  return absl::OkStatus();
}

}  // namespace runnel::internal
