#pragma once

#include <algorithm>
#include <cstddef>

namespace runnel::internal::simd {

constexpr size_t CeilDiv(size_t a, size_t b) { return a / b + (a % b != 0); }

// The indices [begin, end).
struct IndexRange {
  constexpr size_t size() const { return end - begin; }

  // Part `index` of `parts`, whose sizes differ by one at most. The longer ones come first.
  constexpr IndexRange Part(size_t index, size_t parts) const {
    if (parts == 1) return *this;
    const size_t shorter = size() / parts;
    const size_t longer_parts = size() % parts;
    const size_t first = begin + index * shorter + std::min(index, longer_parts);
    return {first, first + shorter + (index < longer_parts)};
  }

  // The same, but cut only at multiples of `unit` from the beginning.
  constexpr IndexRange Part(size_t index, size_t parts, size_t unit) const {
    if (parts == 1) return *this;
    const IndexRange units = IndexRange{0, CeilDiv(size(), unit)}.Part(index, parts);
    return {std::min(end, begin + units.begin * unit), std::min(end, begin + units.end * unit)};
  }

  size_t begin = 0;
  size_t end = 0;
};

}  // namespace runnel::internal::simd
