#pragma once

#include <cstddef>
#include <cstdint>

namespace runnel::internal::simd {

// to[i] = table[from[i]], where the table has 256 entries. `to` may be `from`.
void LookUpBytes(const uint8_t* table, const uint8_t* from, size_t count, uint8_t* to);

}  // namespace runnel::internal::simd
