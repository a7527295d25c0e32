#pragma once

#include <memory>
#include <vector>

#include "runnel/io/checkpoint/checkpoint_part.h"

namespace runnel::internal {

struct MergeSource {
  CheckpointPlace place;
  std::shared_ptr<const WrittenPart> own;  // If the caller wrote it.
};

// Makes one checkpoint of several, as safely as WriteCheckpoint writes one, and removes them. Their
// shards are moved, not copied. But if another writer has replaced or removed a part of the
// caller's own, what is there is left alone, and the part is copied from its open shard. If that is
// closed, the merge is ABORTED.
absl::Status MergeCheckpoints(const std::vector<MergeSource>& sources,
                              const CheckpointPlace& destination);

}  // namespace runnel::internal
