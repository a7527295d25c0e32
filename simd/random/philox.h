// Philox4x32-10 (Salmon et al., 2011), keyed and counted as TensorFlow does it. Any block of a
// stream can be computed directly, so lanes and threads share a tensor without changing its bits.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace runnel::internal::simd {

// The loops of this folder may round their work up to a multiple of so many blocks. It is four of
// the widest vectors: each round of Philox waits for the last, and four hide the wait.
inline constexpr size_t kBlockGranule = 32;

struct Philox {
  using Block = std::array<uint32_t, 4>;

  // The stream that a stateless op takes from its two seeds.
  static Philox FromSeeds(uint64_t first, uint64_t second) {
    const Block mixed = Philox{0x02461e293ec8f720, first, second}.First();
    return {Join(mixed[0], mixed[1]), 0, Join(mixed[2], mixed[3])};
  }

  static constexpr uint64_t Join(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

  Philox After(uint64_t blocks) const {
    const uint64_t low = counter_low + blocks;
    return {key, low, counter_high + (low < blocks)};
  }

  Block First() const;
  // Writes the first `count` blocks or, if there are `offsets`, the blocks at those places. Both
  // arrays must reach to a multiple of kBlockGranule.
  void Generate(size_t count, uint32_t* words, const uint64_t* offsets = nullptr) const;

  uint64_t key = 0;
  uint64_t counter_low = 0;
  uint64_t counter_high = 0;
};

// A stream, word by word.
class RandomWords {
 public:
  explicit RandomWords(const Philox& stream) : stream_(stream) {}

  uint32_t Next() {
    if (used_ == words_.size()) [[unlikely]] {
      stream_.Generate(kBlockGranule, words_.data());
      stream_ = stream_.After(kBlockGranule);
      used_ = 0;
    }
    return words_[used_++];
  }

 private:
  Philox stream_;
  std::array<uint32_t, 4 * kBlockGranule> words_;
  size_t used_ = words_.size();
};

}  // namespace runnel::internal::simd
