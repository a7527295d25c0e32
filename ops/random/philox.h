// Philox4x32-10 (Salmon et al., 2011), keyed and counted as TensorFlow does it. Any block of a
// stream can be computed directly, so threads share a tensor without changing its bits.
#pragma once

#include <array>
#include <cstdint>

namespace runnel::internal {

struct Philox {
  using Block = std::array<uint32_t, 4>;

  // The stream that a stateless op takes from its two seeds.
  static Philox FromSeeds(uint64_t first, uint64_t second) {
    const Block mixed = Philox{0x02461e293ec8f720, first, second}.Next();
    return {Join(mixed[0], mixed[1]), 0, Join(mixed[2], mixed[3])};
  }

  static constexpr uint64_t Join(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

  Philox After(uint64_t blocks) const {
    const uint64_t low = counter_low + blocks;
    return {key, low, counter_high + (low < blocks)};
  }

  Block Next() {
    uint32_t a = counter_low, b = counter_low >> 32, c = counter_high, d = counter_high >> 32;
    uint32_t key_low = key, key_high = key >> 32;
#pragma GCC unroll 10
    for (int round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xd2511f53} * a, second = uint64_t{0xcd9e8d57} * c;
      a = static_cast<uint32_t>(second >> 32) ^ b ^ key_low;
      b = static_cast<uint32_t>(second);
      c = static_cast<uint32_t>(first >> 32) ^ d ^ key_high;
      d = static_cast<uint32_t>(first);
      key_low += 0x9e3779b9;
      key_high += 0xbb67ae85;
    }
    *this = After(1);
    return {a, b, c, d};
  }

  uint64_t key = 0;
  uint64_t counter_low = 0;
  uint64_t counter_high = 0;
};

// A stream, word by word.
class RandomWords {
 public:
  explicit RandomWords(const Philox& stream) : stream_(stream) {}

  uint32_t Next() {
    if (used_ == block_.size()) Refill();
    return block_[used_++];
  }

 private:
  [[gnu::noinline]] void Refill() {
    block_ = stream_.Next();
    used_ = 0;
  }

  Philox stream_;
  Philox::Block block_;
  size_t used_ = block_.size();
};

}  // namespace runnel::internal
