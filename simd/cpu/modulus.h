#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

namespace runnel::internal::simd {

// Remainders by one divisor, which must not be 0, from two multiplications in place of a division.
// U is uint32_t or uint64_t.
template <typename U>
class Modulus {
 public:
  explicit Modulus(U divisor)
      : divisor_(divisor), inverse_(std::numeric_limits<U>::max() / divisor) {}

  U Remainder(U x) const {
    using Wide = std::conditional_t<sizeof(U) == 4, uint64_t, __uint128_t>;
    // The quotient is right, or too small by one.
    const U rest = x - static_cast<U>(Wide{x} * inverse_ >> 8 * sizeof(U)) * divisor_;
    const U less = rest - divisor_;
    return less < rest ? less : rest;
  }

 private:
  U divisor_;
  U inverse_;
};

}  // namespace runnel::internal::simd
