// The element types that C++ lacks. The 16-bit floats only store: arithmetic on them is in float.
#pragma once

#include <bit>
#include <complex>
#include <cstdint>
#include <type_traits>

namespace runnel {

// IEEE 754 binary16. Conversion from float rounds to nearest, ties to even.
struct half {
  half() = default;
  explicit half(float value);
  operator float() const;

  uint16_t bits;
};

// The upper 16 bits of a float. Conversion from float rounds to nearest, ties to even.
struct bfloat16 {
  bfloat16() = default;
  explicit bfloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const bool is_nan = (word & 0x7fffffff) > 0x7f800000;
    bits = is_nan ? (word >> 16) | 0x40 : (word + 0x7fff + ((word >> 16) & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

using complex64 = std::complex<float>;
using complex128 = std::complex<double>;

// An integer code that stands for a real number, given a range that is kept elsewhere.
template <typename Integer>
struct Quantized {
  Quantized() = default;
  Quantized(Integer code) : value(code) {}
  operator Integer() const { return value; }

  Integer value;
};
using qint8 = Quantized<int8_t>;
using quint8 = Quantized<uint8_t>;
using qint16 = Quantized<int16_t>;
using quint16 = Quantized<uint16_t>;
using qint32 = Quantized<int32_t>;

namespace internal {

template <typename T>
constexpr bool kIsComplex = std::is_same_v<T, complex64> || std::is_same_v<T, complex128>;

}  // namespace internal
}  // namespace runnel
