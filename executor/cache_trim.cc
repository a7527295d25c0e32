#include "runnel/executor/cache_trim.h"

#include <algorithm>
#include <tuple>

#include "runnel/base/cgroup.h"

namespace runnel::internal {
namespace {

constexpr size_t kShareOfMemory = 4;
// Two thousand plans of a small graph.
constexpr size_t kOldBytes = 64 << 20;

enum class Standing { kLatest, kInUse, kOld };

Standing StandingOf(const CacheEntry& entry) {
  const size_t age = std::max(entry.program_age, entry.age);
  return age == 0 ? Standing::kLatest : age < kEntriesInUse ? Standing::kInUse : Standing::kOld;
}

size_t Count(const Footprints& parts, Tally& tally, size_t limit = SIZE_MAX) {
  std::vector<const Footprint*> pointers;
  for (const auto& part : parts) pointers.push_back(part.get());
  return tally.Count(pointers, limit);
}

// Of the weights that no plan reads as they are. Such weights are packed or folded, perhaps in one
// way for each batch size and in part by each program, and making those forms again is slow.
size_t TransformedBytes(const CacheInventory& inventory) {
  Tally tally;
  for (const CacheEntry& entry : inventory.entries) {
    if (entry.kind == CacheEntry::kPlan) Count(entry.parts, tally);
  }
  return Count(inventory.weights, tally);
}

}  // namespace

void Trim(CacheInventory inventory) {
  std::ranges::sort(inventory.entries, {}, [](const CacheEntry& entry) {
    return std::tuple(StandingOf(entry), entry.age, entry.program_age, entry.kind);
  });
  size_t room = AvailableMemory() / kShareOfMemory;
  const size_t room_for_old = kOldBytes + TransformedBytes(inventory);
  Tally tally;
  Count(inventory.weights, tally);
  for (const CacheEntry& entry : inventory.entries) {
    const Standing standing = StandingOf(entry);
    if (standing == Standing::kLatest) {
      Count(entry.parts, tally);
      continue;
    }
    if (standing == Standing::kOld) room = std::min(room, room_for_old);
    if (const size_t bytes = Count(entry.parts, tally, room); bytes <= room) {
      room -= bytes;
    } else {
      entry.drop();
    }
  }
}

}  // namespace runnel::internal
