#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace runnel::internal {

// Numbers the keys that a parser looks for. Every feature of every Example is looked up here, so a
// key of up to 16 bytes is hashed and compared as two words, with no call.
class KeyTable {
 public:
  static constexpr int kAbsent = -1;

  // A key that comes several times is known by its first place.
  explicit KeyTable(std::vector<std::string> keys) : keys_(std::move(keys)) {
    // At most an eighth full, so that a lookup seldom takes a second probe.
    while (size_t{1} << bits_ < 8 * keys_.size()) ++bits_;
    entries_.resize(size_t{1} << bits_);
    for (int i = 0; i < size(); ++i) {
      Entry& entry = entries_[Probe(keys_[i])];
      if (entry.number == kAbsent) entry = {EndsOf(keys_[i]), i};
    }
  }

  int size() const { return static_cast<int>(keys_.size()); }
  [[gnu::always_inline]] int Find(absl::string_view key) const {
    return entries_[Probe(key)].number;
  }

 private:
  // All of a short key.
  struct Ends {
    uint64_t first = 0;
    uint64_t last = 0;
    uint64_t size = 0;

    bool operator==(const Ends&) const = default;
  };
  struct Entry {
    Ends ends;
    int number = kAbsent;
  };

  template <typename Word>
  static uint64_t Load(const char* bytes) {
    Word word;
    std::memcpy(&word, bytes, sizeof(word));
    return word;
  }

  [[gnu::always_inline]] static Ends EndsOf(absl::string_view key) {
    const char* bytes = key.data();
    const size_t size = key.size();
    if (size >= 8) return {Load<uint64_t>(bytes), Load<uint64_t>(bytes + size - 8), size};
    if (size >= 4) return {Load<uint32_t>(bytes), Load<uint32_t>(bytes + size - 4), size};
    if (size >= 2) return {Load<uint16_t>(bytes), Load<uint16_t>(bytes + size - 2), size};
    return {size == 1 ? Load<uint8_t>(bytes) : 0, 0, size};
  }

  // The entry that holds the key, or the free one where it belongs.
  [[gnu::always_inline]] size_t Probe(absl::string_view key) const {
    constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
    const auto mix = [](uint64_t hash, uint64_t word) {
      return (hash ^ (hash >> 32) ^ word) * kMultiplier;
    };
    const Ends ends = EndsOf(key);
    uint64_t hash = mix(ends.size, ends.first);
    for (size_t at = 8; at + 8 < key.size(); at += 8) hash = mix(hash, Load<uint64_t>(&key[at]));
    for (size_t at = mix(hash, ends.last) >> (64 - bits_);; at = (at + 1) & (entries_.size() - 1)) {
      const Entry& entry = entries_[at];
      if (entry.ends == ends && (key.size() <= 16 || key == keys_[entry.number])) return at;
      if (entry.number == kAbsent) return at;
    }
  }

  std::vector<std::string> keys_;
  int bits_ = 1;
  std::vector<Entry> entries_;
};

}  // namespace runnel::internal
