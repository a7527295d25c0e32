// Integer keys that order as numbers do, so that one sort or search serves every type.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace runnel::internal {

// The larger element has the lower key. NaN ranks above every number, and the two zeros rank alike.
template <typename T>
uint64_t RankKey(T x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  constexpr int kSpareBits = 64 - 8 * sizeof(T);
  if constexpr (std::is_floating_point_v<T>) {
    using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const uint64_t bits = uint64_t{std::bit_cast<Word>(x + T{0})} << kSpareBits;
    const uint64_t positive = ~(static_cast<int64_t>(bits) >> 63);
    return std::isnan(x) ? 0 : bits ^ (positive >> 1 >> kSpareBits << kSpareBits);
  } else {
    return static_cast<uint64_t>(~x) << kSpareBits ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

}  // namespace runnel::internal
