// Moving real numbers onto an evenly spaced grid, or off one. All targets give the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace runnel::internal::simd {

// To a whole number, unless it is kNone. The last two take the nearest, and differ on ties.
enum class Rounding : uint8_t { kNone, kDown, kHalfToEven, kHalfAway };

// The function
//   min(round((clamp(x, low, high) - origin) * scale + offset) * step + base, ceiling).
// Its first product and sum are rounded once, together. The defaults change no number, not even -0,
// and NaN stays NaN.
template <typename T>
struct Grid {
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr size_t kTerms = 8;

  T low = -kInfinity;
  T high = kInfinity;
  T origin = 0;
  T scale = 1;
  T offset = -0.0;
  T step = 1;
  T base = -0.0;
  T ceiling = kInfinity;
};

// The grids of some elements. Term k, in the order of Grid's fields, is data[k * stride + i] for
// element i. With a stride of 1, all the elements have the first one's grid.
template <typename T>
struct GridTerms {
  const T* data;
  size_t stride = 1;
};

// T is float or double, and `y` may be `x`.
template <typename T>
void ApplyGrids(GridTerms<T> grids, Rounding rounding, const T* x, size_t count, T* y);

// Multiplies each gradient by 1 where x lies from its grid's `low` to its `high`, and else by 0.
template <typename T>
void MaskByGrids(GridTerms<T> grids, const T* gradients, const T* x, size_t count, T* y);

}  // namespace runnel::internal::simd
