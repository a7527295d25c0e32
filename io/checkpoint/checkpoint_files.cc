#include "runnel/io/checkpoint/checkpoint_files.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "runnel/base/errors.h"
#include "runnel/base/files/pending_file.h"

namespace runnel::internal {
namespace {

constexpr char kLockName[] = ".runnel-checkpoint-lock";

// Removes the prefix's shards, but for those of a checkpoint that has `num_shards`.
void RemoveShardsUnlessOf(const CheckpointPlace& place, int num_shards) {
  for (const std::string& shard : place.ListShards()) {
    if (!IsOneOfShards(shard, num_shards)) place.folder.Remove(shard);
  }
}

void RemoveUnusedShards(const CheckpointPlace& place) {
  const absl::StatusOr<CheckpointIndex> index = place.ReadIndex();
  if (index.ok() || absl::IsNotFound(index.status())) {
    RemoveShardsUnlessOf(place, index.ok() ? index->num_shards : 0);
  }
}

// Whether the checkpoint that is there may have `num_shards`.
bool UsesNamesOf(const CheckpointPlace& place, int num_shards) {
  const absl::StatusOr<CheckpointIndex> old = place.ReadIndex();
  if (old.ok()) return old->num_shards == num_shards;
  return !absl::IsNotFound(old.status()) &&
         place.folder.Examine(ShardPath(place.name, 0, num_shards));
}

}  // namespace

absl::Status CheckPrefix(const std::string& prefix) {
  if (!NameOf(prefix).empty() && prefix.find('\0') == std::string::npos) return absl::OkStatus();
  return InvalidArgument("a checkpoint's prefix must end in a name, such as \"run/model\", got \"",
                         prefix, "\"");
}

absl::StatusOr<CheckpointPlace> CheckpointPlace::Open(const std::string& prefix,
                                                      Folder::Missing missing) {
  RUNNEL_RETURN_IF_ERROR(CheckPrefix(prefix));
  RUNNEL_ASSIGN_OR_RETURN(Folder folder, Folder::Open(FolderOf(prefix), missing));
  return CheckpointPlace{std::move(folder), NameOf(prefix)};
}

absl::StatusOr<CheckpointIndex> CheckpointPlace::ReadIndex() const {
  const std::string path = IndexPath(prefix());
  RUNNEL_ASSIGN_OR_RETURN(const Descriptor file,
                          folder.OpenPlainFile(IndexPath(name), Folder::Links::kRefused, path));
  return CheckpointIndex::Read(file, path);
}

std::vector<std::string> CheckpointPlace::ListShards() const {
  const std::string first = ShardPath(name, 0, 0);
  std::vector<std::string> shards = folder.List();
  std::erase_if(shards, [&](std::string other) {
    if (other.size() != first.size()) return true;
    std::replace_if(other.begin() + std::ssize(name), other.end(), absl::ascii_isdigit, '0');
    return other != first;
  });
  return shards;
}

CheckpointPermissions CheckpointPlace::permissions() const {
  const std::vector<std::string> names = ListShards();
  const std::optional<Permissions> index = Permissions::Of(folder, IndexPath(name));
  std::optional<Permissions> shards;
  // A save that is under way may rename a shard, but not all at once.
  for (size_t i = 0; i < names.size() && !shards; ++i) shards = Permissions::Of(folder, names[i]);
  return {index ? index : shards, shards ? shards : index};
}

absl::StatusOr<CheckpointLock> CheckpointLock::Take(const Folder& folder) {
  RUNNEL_ASSIGN_OR_RETURN(LockFile lock, LockFile::Take(folder, kLockName));
  const std::string name = lock.ReadNote();
  if (!name.empty() && name == NameOf(name)) RemoveUnusedShards({folder, name});
  return CheckpointLock(folder, std::move(lock));
}

// Two files cannot be renamed at once. But a shard's name holds the number of shards, which the
// index states. So the new shards first take names that the old index does not use, as if there
// were one more, and renaming the index switches over. They are then linked to their usual names,
// and a second index switches to those.
absl::Status CheckpointLock::Install(const std::string& name, CheckpointIndex index,
                                     const std::optional<Permissions>& index_permissions,
                                     ShardPlacer place) const {
  const CheckpointPlace here = {folder_, name};
  const int count = index.num_shards;
  const auto switch_to = [&](int num_shards, ShardPlacer placer) -> absl::Status {
    index.num_shards = num_shards;
    const absl::StatusOr<std::string> bytes = index.Serialize();
    RUNNEL_RETURN_IF_ERROR(WithContext(bytes.status(), here.prefix()));
    PendingFile file(folder_, IndexPath(name), index_permissions, here.prefix());
    RUNNEL_RETURN_IF_ERROR(file.Write(*bytes));
    for (int i = 0; i < count; ++i) {
      RUNNEL_RETURN_IF_ERROR(placer(i, ShardPath(name, i, num_shards)));
    }
    folder_.Sync();
    return file.Commit();
  };
  const auto link = [&](int shard, const std::string& usual) {
    folder_.Remove(usual);
    const bool is_linked = folder_.Link(ShardPath(name, shard, count + 1), folder_, usual);
    return is_linked ? absl::OkStatus() : SystemError(usual, "write");
  };

  lock_.SetNote(name);
  const bool names_are_taken = UsesNamesOf(here, count);
  if (const absl::Status status = switch_to(count + names_are_taken, place); !status.ok()) {
    RemoveUnusedShards(here);
    return status;
  }
  // The new checkpoint is whole now, and keeps its unusual names if there are no hard links.
  const bool is_unusual = names_are_taken && !switch_to(count, link).ok();
  RemoveShardsUnlessOf(here, count + is_unusual);
  return absl::OkStatus();
}

void CheckpointLock::Remove(const std::string& name) const {
  lock_.SetNote(name);
  if (folder_.Remove(IndexPath(name))) RemoveShardsUnlessOf({folder_, name}, 0);
}

}  // namespace runnel::internal
