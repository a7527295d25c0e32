// A checkpoint's files in their folder: giving them their names, and removing them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/base/files/lock_file.h"
#include "runnel/base/files/permissions.h"
#include "runnel/io/checkpoint/checkpoint_index.h"

namespace runnel::internal {

// An error unless `prefix` ends in a name.
absl::Status CheckPrefix(const std::string& prefix);

// Nothing stands for those of any new file.
struct CheckpointPermissions {
  std::optional<Permissions> index;
  std::optional<Permissions> shards;
};

// A prefix whose folder is open.
struct CheckpointPlace {
  static absl::StatusOr<CheckpointPlace> Open(const std::string& prefix, Folder::Missing missing);

  // For messages.
  std::string prefix() const { return folder.PathOf(name); }
  // Follows no link.
  absl::StatusOr<CheckpointIndex> ReadIndex() const;
  // The names in the folder that a shard of this prefix could have.
  std::vector<std::string> ListShards() const;
  // Those of the checkpoint that is there.
  CheckpointPermissions permissions() const;

  Folder folder;
  std::string name;
};

// The right to change the checkpoints of a folder, and its list of them, which one thread of one
// process has at a time. Readers do not need it.
class CheckpointLock {
 public:
  // Waits for the lock. If its last holder was killed, removes the shards that it left unused.
  static absl::StatusOr<CheckpointLock> Take(const Folder& folder);

  // Gives the finished shard with this number that name in the folder.
  using ShardPlacer = absl::FunctionRef<absl::Status(int shard, const std::string& name)>;

  // Makes `index` and its shards the checkpoint called `name`. Whenever the process or the machine
  // stops, that is the old checkpoint or the new one; after an error it is the old one.
  absl::Status Install(const std::string& name, CheckpointIndex index,
                       const std::optional<Permissions>& index_permissions,
                       ShardPlacer place) const;
  void Remove(const std::string& name) const;

 private:
  CheckpointLock(Folder folder, LockFile lock)
      : folder_(std::move(folder)), lock_(std::move(lock)) {}

  Folder folder_;
  LockFile lock_;
};

}  // namespace runnel::internal
