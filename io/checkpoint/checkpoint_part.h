// TensorFlow's sharded saver writes its parts to "PREFIX_temp/part-00000-of-00002" and so on, and
// then merges them. Every writer of PREFIX uses those same names, so by the time of its merge a
// writer may find another's parts there, or none.
#pragma once

#include "runnel/io/checkpoint/checkpoint_files.h"

namespace runnel::internal {

// A checkpoint of one shard as its writer left it.
struct WrittenPart {
  // The caller holds the lock under which it wrote the checkpoint at `place`.
  static absl::StatusOr<WrittenPart> At(const CheckpointPlace& place, bool opens_shard);

  // Whether `place` has the same tensors, by their checksums.
  bool IsAt(const CheckpointPlace& place) const;

  CheckpointIndex index;
  Descriptor shard;  // If it is open, the data outlives the file's name.
};

}  // namespace runnel::internal
