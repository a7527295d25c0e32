// Numbering the distinct values of a vector in the order in which they first come. 0 equals -0, and
// NaN equals nothing.
#pragma once

#include <cstdint>
#include <memory>

#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// Its memory counts against the session's limit.
class ValueNumbering {
 public:
  // The most values that one call takes.
  static constexpr int64_t kBatch = 512;

  // For the `size` values of a real type, bool or string, which must outlive it.
  static std::unique_ptr<ValueNumbering> For(DataType type, const void* values, int64_t size);
  // For rows of `width` values each, whose zeros have no sign. A row that holds NaN equals no
  // other. It is not for strings, and cannot Find.
  static std::unique_ptr<ValueNumbering> ForRows(DataType type, const void* rows, int64_t width);
  virtual ~ValueNumbering() = default;

  // Writes the numbers of the values [first, first + count). A new value gets the next free one.
  // Lists the positions of the new values in `firsts`, and returns how many there are.
  virtual int64_t Number(int64_t first, int64_t count, int64_t* numbers, int64_t* firsts) = 0;
  // Tells which elements [first, first + count) of another vector have been given a number.
  virtual void Find(const void* others, int64_t first, int64_t count, bool* found) const = 0;
};

}  // namespace runnel::internal
