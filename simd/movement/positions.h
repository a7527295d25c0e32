// Making the lists of positions at which elements are read or written.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/cpu/lane.h"

namespace runnel::internal::simd {

// Widens int16, uint16, int32 or int64 indices, and returns whether all lie in [0, limit).
using WideningLoop = bool (*)(const void* indices, size_t count, int64_t limit, int64_t* positions);
WideningLoop WideningLoopFor(Lane type);

// The same for `count` pairs of a row and a column, which become row * columns + column.
using PairLoop = bool (*)(const void* pairs, size_t count, int64_t rows, int64_t columns,
                          int64_t* positions);
PairLoop PairLoopFor(Lane type);

// Makes a bit for each of `count` words of 1, 2, 4 or 8 bytes, set if the word has any of the bits
// of `mask`. Fills the rest of the last of the `flags` with zeros, and returns how many bits are
// set.
size_t FlagWords(const void* words, size_t word_bytes, size_t count, uint64_t mask,
                 uint64_t* flags);

// Lists `first` plus the position of each set bit, given that there are `count` of them.
void ListFlags(const uint64_t* flags, size_t count, int64_t first, int64_t* positions);

}  // namespace runnel::internal::simd
