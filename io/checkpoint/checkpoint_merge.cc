#include "runnel/io/checkpoint/checkpoint_merge.h"

#include <map>
#include <string>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/base/files/pending_file.h"

namespace runnel::internal {
namespace {

using FolderId = std::pair<dev_t, ino_t>;

FolderId IdOf(const CheckpointPlace& place) {
  const std::optional<struct stat> facts = place.folder.Examine(".");
  return facts ? FolderId(facts->st_dev, facts->st_ino) : FolderId();
}

// Every merge takes its locks in the same order, so no two wait for each other.
absl::StatusOr<std::map<FolderId, CheckpointLock>> LockAll(const std::vector<MergeSource>& sources,
                                                           const CheckpointPlace& destination) {
  std::map<FolderId, Folder> folders = {{IdOf(destination), destination.folder}};
  for (const auto& [source, own] : sources) folders.emplace(IdOf(source), source.folder);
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
  const Descriptor* nameless = nullptr;  // If set, it stands for the file of that name.
};

// `displaced`, if not null, stands for what is at `source`.
absl::Status AddSource(const CheckpointPlace& source, const WrittenPart* displaced,
                       CheckpointIndex& merged, std::vector<Shard>& shards) {
  if (displaced && !displaced->shard.is_open()) {
    return Error(absl::StatusCode::kAborted, source.prefix(),
                 ": another save to the same prefix has replaced or removed this part; save again");
  }
  RUNNEL_ASSIGN_OR_RETURN(CheckpointIndex index, displaced ? displaced->index : source.ReadIndex());
  std::map<int, int> new_ids;
  for (auto& [key, entry] : index.entries) {
    if (entry.slices().empty()) {
      const auto [id, is_new] = new_ids.emplace(entry.shard_id(), shards.size());
      if (is_new) {
        const std::string name = ShardPath(source.name, entry.shard_id(), index.num_shards);
        const std::optional<struct stat> facts = source.folder.Examine(name);
        if (!displaced && (!facts || !S_ISREG(facts->st_mode))) {
          return Error(absl::StatusCode::kNotFound, source.folder.PathOf(name),
                       ": is missing, or is a link");
        }
        shards.push_back({source.folder, name, displaced ? &displaced->shard : nullptr});
      }
      entry.set_shard_id(id->second);
    } else {
      entry.clear_shard_id();
    }
    RUNNEL_RETURN_IF_ERROR(WithContext(merged.Add(key, entry), source.prefix()));
  }
  return absl::OkStatus();
}

absl::Status Copy(const Shard& shard, const Folder& folder, const std::string& name,
                  const std::optional<Permissions>& permissions) {
  PendingFile copy(folder, name, permissions, folder.PathOf(name));
  std::vector<char> block(256 << 10);
  while (const ssize_t count = shard.nameless->ReadAt(copy.size(), block.data(), block.size())) {
    if (count < 0) return SystemError(shard.folder.PathOf(shard.name), "read");
    copy.Append({block.data(), static_cast<size_t>(count)});
  }
  return copy.Commit();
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

absl::Status MergeCheckpoints(const std::vector<MergeSource>& sources,
                              const CheckpointPlace& destination) {
  RUNNEL_ASSIGN_OR_RETURN(const auto locks, LockAll(sources, destination));
  CheckpointIndex merged;
  std::vector<Shard> shards;
  std::vector<const CheckpointPlace*> used_up;
  for (const auto& [source, own] : sources) {
    if (source.name == destination.name && IdOf(source) == IdOf(destination)) {
      return InvalidArgument(source.prefix(), ": cannot be merged into itself");
    }
    const WrittenPart* const displaced = own && !own->IsAt(source) ? own.get() : nullptr;
    RUNNEL_RETURN_IF_ERROR(AddSource(source, displaced, merged, shards));
    if (!displaced) used_up.push_back(&source);
  }
  merged.num_shards = static_cast<int>(shards.size());
  const CheckpointPermissions permissions = destination.permissions();
  const auto move = [&](int shard, const std::string& name) {
    return (shards[shard].nameless ? Copy : Move)(shards[shard], destination.folder, name,
                                                  permissions.shards);
  };
  const CheckpointLock& lock = locks.at(IdOf(destination));
  RUNNEL_RETURN_IF_ERROR(
      lock.Install(destination.name, std::move(merged), permissions.index, move));
  for (const CheckpointPlace* source : used_up) locks.at(IdOf(*source)).Remove(source->name);
  return absl::OkStatus();
}

}  // namespace runnel::internal
