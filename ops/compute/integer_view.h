// Reading and writing indices whose width is known only while running. The branch on the width is
// always predicted, and saves compiling each loop once for every index type.
#pragma once

#include <cstdint>
#include <limits>

#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// The elements of an int16, int32 or int64 tensor.
class IntegerView {
 public:
  IntegerView(const void* data, DataType type) : data_(data), type_(type) {}

  int64_t operator[](int64_t i) const {
    if (type_ == DT_INT32) return static_cast<const int32_t*>(data_)[i];
    if (type_ == DT_INT64) return static_cast<const int64_t*>(data_)[i];
    return static_cast<const int16_t*>(data_)[i];
  }

 private:
  const void* data_;
  DataType type_;
};

// The largest value of int16, uint16, int32 or int64.
constexpr int64_t LargestIndex(DataType type) {
  return type == DT_INT16    ? std::numeric_limits<int16_t>::max()
         : type == DT_UINT16 ? std::numeric_limits<uint16_t>::max()
         : type == DT_INT32  ? std::numeric_limits<int32_t>::max()
                             : std::numeric_limits<int64_t>::max();
}

// Sets element `i` of a tensor of one of those types to an index that it can hold.
inline void StoreIndex(int64_t index, DataType type, void* data, int64_t i) {
  if (type == DT_INT64) {
    static_cast<int64_t*>(data)[i] = index;
  } else if (type == DT_INT32) {
    static_cast<int32_t*>(data)[i] = static_cast<int32_t>(index);
  } else {
    static_cast<uint16_t*>(data)[i] = static_cast<uint16_t>(index);
  }
}

}  // namespace runnel::internal
