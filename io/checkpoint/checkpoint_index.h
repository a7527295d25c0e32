// What the reader and the writer of checkpoints share. A checkpoint is TensorFlow's "tensor
// bundle": shards of raw bytes, and an index, which is a LevelDB table from names to places in the
// shards.
#pragma once

#include <map>
#include <string>

#include "runnel/base/files/descriptor.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/proto/checkpoint.pb.h"

namespace runnel::internal {

inline std::string IndexPath(const std::string& prefix) { return prefix + ".index"; }
// "prefix.data-00001-of-00002".
std::string ShardPath(const std::string& prefix, int shard, int num_shards);
// Whether a shard with this path belongs to a checkpoint of `num_shards`.
bool IsOneOfShards(const std::string& path, int num_shards);

struct CheckpointIndex {
  // Every entry's shard is below `num_shards`, and its offset and size are not negative.
  static absl::StatusOr<CheckpointIndex> Read(const std::string& prefix);
  static absl::StatusOr<CheckpointIndex> Read(const Descriptor& file, const std::string& path);

  // Only the slices of one tensor may share a key.
  absl::Status Add(const std::string& key, const BundleEntryProto& entry);
  // An error if the index is larger than Read accepts.
  absl::StatusOr<std::string> Serialize() const;

  int num_shards = 1;
  std::map<std::string, BundleEntryProto> entries;
};

// A string tensor is stored as its lengths (varints), their masked checksum, and its bytes. Both
// that checksum and the entry's take each length as this does.
uint32_t ExtendWithLength(uint32_t crc, uint64_t length);

}  // namespace runnel::internal
