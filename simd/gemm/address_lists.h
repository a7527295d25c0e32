#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace runnel::internal::simd {

// entries[i] = first + i * step. Addresses go in pairs, which is as wide as every CPU can store.
inline void ListEvenly(const char* first, size_t step, size_t count, const void** entries) {
  using Pair [[gnu::vector_size(2 * sizeof(uintptr_t))]] = uintptr_t;
  const auto address = reinterpret_cast<uintptr_t>(first);
  Pair pair = {address, address + step};
#pragma GCC unroll 2
  for (size_t i = 0; i + 2 <= count; i += 2, pair += 2 * step) {
    std::memcpy(entries + i, &pair, sizeof(pair));
  }
  if (count % 2 != 0) entries[count - 1] = first + (count - 1) * step;
}

}  // namespace runnel::internal::simd
