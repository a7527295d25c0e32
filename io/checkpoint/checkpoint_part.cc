#include "runnel/io/checkpoint/checkpoint_part.h"

#include <fcntl.h>

#include <algorithm>

namespace runnel::internal {

absl::StatusOr<WrittenPart> WrittenPart::At(const CheckpointPlace& place, bool opens_shard) {
  WrittenPart part;
  RUNNEL_ASSIGN_OR_RETURN(part.index, place.ReadIndex());
  if (opens_shard) {
    part.shard = place.folder.OpenFile(ShardPath(place.name, 0, part.index.num_shards),
                                       O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  }
  return part;
}

bool WrittenPart::IsAt(const CheckpointPlace& place) const {
  const auto is_same = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.SerializeAsString() == b.second.SerializeAsString();
  };
  const absl::StatusOr<CheckpointIndex> present = place.ReadIndex();
  return present.ok() && std::ranges::equal(present->entries, index.entries, is_same);
}

}  // namespace runnel::internal
