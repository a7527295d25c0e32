#include "runnel/ops/tables/row_index.h"

#include <algorithm>
#include <utility>

#include "runnel/base/watched_algorithms.h"

namespace runnel::internal {
namespace {

constexpr size_t kRepeatedTags = 8;

}  // namespace

// Past two thirds full, the runs of full slots grow long.
RowIndex::RowIndex(int64_t capacity)
    : mask_(std::bit_ceil(std::max<size_t>(capacity + capacity / 2 + 1, kRepeatedTags)) - 1),
      tags_(WatchedZeros<std::vector<uint8_t>>(mask_ + 1 + kRepeatedTags)),
      rows_(WatchedZeros<std::vector<int64_t>>(mask_ + 1)) {}

void RowIndex::SetTag(size_t slot, uint8_t tag) {
  tags_[slot] = tag;
  if (slot < kRepeatedTags) tags_[mask_ + 1 + slot] = tag;
}

size_t RowIndex::SlotOf(uint64_t hash, int64_t row) const {
  size_t slot = hash & mask_;
  while (rows_[slot] != row) slot = (slot + 1) & mask_;
  return slot;
}

void RowIndex::Add(uint64_t hash, int64_t row) {
  size_t slot = hash & mask_;
  while (tags_[slot] != kEmpty) slot = (slot + 1) & mask_;
  SetTag(slot, Tag(hash));
  rows_[slot] = row;
}

void RowIndex::Swap(uint64_t hash_a, int64_t a, uint64_t hash_b, int64_t b) {
  std::swap(rows_[SlotOf(hash_a, a)], rows_[SlotOf(hash_b, b)]);
}

// Each later row of the run moves into the gap, unless that would put it before its first slot.
void RowIndex::Remove(int64_t row, absl::FunctionRef<uint64_t(int64_t)> hash_of) {
  size_t gap = SlotOf(hash_of(row), row);
  for (size_t slot = (gap + 1) & mask_; tags_[slot] != kEmpty; slot = (slot + 1) & mask_) {
    if (((slot - hash_of(rows_[slot])) & mask_) < ((slot - gap) & mask_)) continue;
    SetTag(gap, tags_[slot]);
    rows_[gap] = rows_[slot];
    gap = slot;
  }
  SetTag(gap, kEmpty);
}

}  // namespace runnel::internal
