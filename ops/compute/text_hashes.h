// The hashes of strings by which TensorFlow lays out buckets and tables, beside FarmHash.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "absl/strings/string_view.h"
#include "runnel/base/interrupt_watch.h"

namespace runnel::internal {

// Up to 8 bytes as a little-endian number.
inline uint64_t LeadingWord(absl::string_view bytes) {
  uint64_t word = 0;
  if (bytes.size() >= 8) {
    std::memcpy(&word, bytes.data(), 8);
    return word;
  }
  for (size_t i = 0; i < bytes.size(); ++i) {
    word |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  }
  return word;
}

// MurmurHash64A, with TensorFlow's seed.
inline uint64_t MurmurHashOf(absl::string_view bytes) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t x) { return x ^ (x >> 47); };
  uint64_t hash = 0xdecafcaffe ^ (bytes.size() * kMultiplier);
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    NoteStep(bytes.size() / 8);
    hash = (hash ^ (fold(LeadingWord(bytes) * kMultiplier) * kMultiplier)) * kMultiplier;
  }
  if (!bytes.empty()) hash = (hash ^ LeadingWord(bytes)) * kMultiplier;
  return fold(fold(hash) * kMultiplier);
}

// SipHash-2-4.
inline uint64_t SipHashOf(uint64_t key0, uint64_t key1, absl::string_view bytes) {
  uint64_t a = key0 ^ 0x736f6d6570736575;
  uint64_t b = key1 ^ 0x646f72616e646f6d;
  uint64_t c = key0 ^ 0x6c7967656e657261;
  uint64_t d = key1 ^ 0x7465646279746573;
  const auto mix = [&](int rounds) {
#pragma GCC unroll 4
    for (int i = 0; i < rounds; ++i) {
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    d ^= word;
    mix(2);
    a ^= word;
  };
  const uint64_t length = bytes.size();
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    NoteStep(bytes.size() / 8);
    absorb(LeadingWord(bytes));
  }
  absorb(LeadingWord(bytes) | length << 56);
  c ^= 0xff;
  mix(4);
  return a ^ b ^ c ^ d;
}

}  // namespace runnel::internal
