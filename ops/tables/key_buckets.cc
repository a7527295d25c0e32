#include "runnel/ops/tables/key_buckets.h"

#include <string>
#include <utility>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/text_hashes.h"
#include "runnel/ops/kernel/dispatch.h"

namespace runnel::internal {
namespace {

uint64_t HashOfPart(int64_t part) { return part; }
uint64_t HashOfPart(const std::string& part) { return MurmurHashOf(part); }

}  // namespace

template <typename Key>
struct KeyBuckets::Typed {
  static const Key* RowOf(const void* keys, int64_t row, int64_t width) {
    return static_cast<const Key*>(keys) + row * width;
  }

  static bool AreSame(const Key* a, const void* other, int64_t width) {
    const Key* const b = static_cast<const Key*>(other);
    if (a[0] != b[0]) return false;
    for (int64_t i = 1; i < width; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

  static uint64_t Hash(const Key* key, int64_t width) {
    if (width == 1) return HashOfPart(key[0]);
    uint64_t hash = 0;
    for (const int64_t i : Watched(width)) {
      hash ^= HashOfPart(key[i]) + 0x9e3779b97f4a7800 + (hash << 10) + (hash >> 4);
    }
    return hash;
  }

  static Kind KindOf(const KeyBuckets& self, const void* keys, int64_t row) {
    const Key* const key = RowOf(keys, row, self.width_);
    if (AreSame(key, self.empty_.data(), self.width_)) return kEmpty;
    return self.deleted_.data() && AreSame(key, self.deleted_.data(), self.width_) ? kDeleted
                                                                                   : kKey;
  }

  static Place Search(const KeyBuckets& self, const void* buckets, uint64_t mask, const void* keys,
                      int64_t row) {
    const Key* const key = RowOf(keys, row, self.width_);
    int64_t first_free = -1;
    uint64_t hash = Hash(key, self.width_);
    for (uint64_t step = 0; step <= mask; hash += ++step) {
      const auto bucket = static_cast<int64_t>(hash & mask);
      if (AreSame(key, RowOf(buckets, bucket, self.width_), self.width_)) return {bucket, true};
      const Kind kind = KindOf(self, buckets, bucket);
      if (kind != kKey && first_free < 0) first_free = bucket;
      if (kind == kEmpty) break;
      NoteWork(kStepNanoseconds * static_cast<double>(self.width_));
    }
    return {first_free, false};
  }

  static void Put(const void* keys, int64_t row, int64_t width, void* buckets, int64_t bucket) {
    for (int64_t i = 0; i < width; ++i) {
      // Unlike an assignment, this frees the room of a longer string.
      Key copy = RowOf(keys, row, width)[i];
      std::swap(copy, static_cast<Key*>(buckets)[bucket * width + i]);
    }
  }
};

KeyBuckets::KeyBuckets(Tensor empty_key, Tensor deleted_key)
    : empty_(std::move(empty_key)),
      deleted_(std::move(deleted_key)),
      width_(empty_.NumElements()),
      loops_(ForType(IndexTypes::With<std::string>(), empty_.dtype(), []<typename Key>() {
        return Loops{&Typed<Key>::KindOf, &Typed<Key>::Search, &Typed<Key>::Put};
      })) {}

}  // namespace runnel::internal
