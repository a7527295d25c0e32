#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/functional/function_ref.h"

namespace runnel::internal {

// A hash table from keys to their row numbers, which holds no keys: its caller gives their hashes
// and compares them. It has linear probing, and a byte of each hash in an array of its own, which
// is small enough to stay in the cache.
class RowIndex {
 public:
  static constexpr int64_t kAbsent = -1;
  static constexpr int64_t kBatch = 64;  // The bits of a word.

  // It never holds more than `capacity` rows, and so never allocates again.
  explicit RowIndex(int64_t capacity = 0);

  // The row for which is_key(row) holds.
  template <typename IsKey>
  int64_t Find(uint64_t hash, IsKey is_key) const {
    for (size_t slot = hash & mask_; tags_[slot] != kEmpty; slot = (slot + 1) & mask_) {
      if (tags_[slot] == Tag(hash) && is_key(rows_[slot])) return rows_[slot];
    }
    return kAbsent;
  }

  // The same for up to kBatch keys, with is_key(i, row), where a row's key lies at keys + row.
  //
  // One search is a chain of cache misses, and ends in a branch that cannot be predicted. So all
  // take each step together, prefetching for the next, and the absent ones drop out of a mask.
  template <typename Key, typename IsKey>
  void FindAll(const uint64_t* hashes, int64_t count, const Key* keys, IsKey is_key,
               int64_t* rows) const {
    size_t slots[kBatch];
    uint64_t likely = 0;
    for (int64_t i = 0; i < count; ++i) {
      const size_t home = hashes[i] & mask_;
      uint64_t tags;
      std::memcpy(&tags, &tags_[home], sizeof(tags));
      // The first slot that is empty or has the tag, or else the last of these eight.
      const uint64_t stops = ZeroBytes(tags) | ZeroBytes(tags ^ kOnes * Tag(hashes[i]));
      slots[i] = (home + std::countr_zero(stops | kOnes << 56) / 8) & mask_;
      __builtin_prefetch(&rows_[slots[i]]);
      likely |= uint64_t{tags_[slots[i]] != kEmpty} << i;
      rows[i] = kAbsent;
    }
    for (uint64_t rest = likely; rest != 0; rest &= rest - 1) {
      const int i = std::countr_zero(rest);
      rows[i] = rows_[slots[i]];
      __builtin_prefetch(keys + rows[i]);
    }
    for (uint64_t rest = likely; rest != 0; rest &= rest - 1) {
      const int i = std::countr_zero(rest);
      if (is_key(i, rows[i])) continue;
      rows[i] = Find(hashes[i], [&](int64_t row) { return is_key(i, row); });
    }
  }

  // For a key that is absent.
  void Add(uint64_t hash, int64_t row);
  // The keys of two rows, whose hashes these were, change places.
  void Swap(uint64_t hash_a, int64_t a, uint64_t hash_b, int64_t b);
  void Remove(int64_t row, absl::FunctionRef<uint64_t(int64_t row)> hash_of);

 private:
  static constexpr uint8_t kEmpty = 0;
  static constexpr uint64_t kOnes = 0x0101010101010101;

  static uint8_t Tag(uint64_t hash) { return static_cast<uint8_t>(hash >> 56 | 0x80); }
  // Its lowest bit that is set lies in the first byte that is zero.
  static uint64_t ZeroBytes(uint64_t bytes) { return (bytes - kOnes) & ~bytes & kOnes << 7; }

  size_t SlotOf(uint64_t hash, int64_t row) const;
  void SetTag(size_t slot, uint8_t tag);

  size_t mask_;
  std::vector<uint8_t> tags_;  // The first eight come again at the end.
  std::vector<int64_t> rows_;
};

}  // namespace runnel::internal
