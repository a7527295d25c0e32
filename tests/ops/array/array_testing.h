// Short ways to write the inputs and the expected results of array ops.
#pragma once

#include <cstring>
#include <limits>

#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {

inline constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
inline constexpr DataType kOneTypeOfEachSize[] = {DT_UINT8, DT_INT16, DT_FLOAT, DT_INT64,
                                                  DT_STRING};

inline Tensor Int(int32_t value) { return Tensor(value); }
inline Tensor Ints(absl::Span<const int32_t> values) { return AsTensor<int32_t>(values); }
inline Tensor Ints(absl::Span<const int32_t> values, const TensorShape& shape) {
  return AsTensor<int32_t>(values, shape);
}
inline Tensor Longs(absl::Span<const int64_t> values) { return AsTensor<int64_t>(values); }
inline Tensor Longs(absl::Span<const int64_t> values, const TensorShape& shape) {
  return AsTensor<int64_t>(values, shape);
}
// 1, 2, 3 and so on, as int32.
inline Tensor Counting(const TensorShape& shape) { return IotaTensor(DT_INT32, shape, 1); }

inline void CopyElement(const Tensor& source, int64_t from, Tensor& destination, int64_t to) {
  const int bytes = DataTypeSize(source.dtype());
  if (bytes == 0) {
    static_cast<std::string*>(destination.data())[to] =
        static_cast<std::string*>(source.data())[from];
  } else {
    std::memcpy(static_cast<char*>(destination.data()) + to * bytes,
                static_cast<char*>(source.data()) + from * bytes, bytes);
  }
}

}  // namespace runnel::test
