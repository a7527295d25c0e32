// Ordering elements by integer keys that sort as they do, so that one sort serves every type.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace runnel::internal {

// The larger element has the lower key. NaN ranks above every number, and the two zeros rank alike.
template <typename T>
uint64_t KeyOf(T x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  constexpr int kSpareBits = 64 - 8 * sizeof(T);
  if constexpr (std::is_floating_point_v<T>) {
    using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const uint64_t bits = uint64_t{std::bit_cast<Word>(x + T{0})} << kSpareBits;
    const uint64_t positive = ~(static_cast<int64_t>(bits) >> 63);
    return x != x ? 0 : bits ^ (positive >> 1 >> kSpareBits << kSpareBits);
  } else {
    return static_cast<uint64_t>(~x) << kSpareBits ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

struct Candidate {
  // The better one comes first, and of equals the earlier one.
  bool operator<(const Candidate& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }

  uint64_t key;
  int64_t position;
};

// Sorts `count` candidates, of which those with equal keys are in order already. `spare` has room
// for as many. A deadline can stop it.
void SortCandidates(Candidate* candidates, int64_t count, Candidate* spare);

}  // namespace runnel::internal
