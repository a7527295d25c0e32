#include "runnel/tensor/runtime_types.h"

#include <algorithm>

namespace runnel::internal {

bool SameBits(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.data() == b.data()) return true;
  if (a.NumElements() != b.NumElements()) return false;
  if (IsPlain(a.dtype())) return a.tensor_data() == b.tensor_data();
  if (IsHandle(a.dtype())) {
    const auto* handles = static_cast<const Handle*>(a.data());
    return std::equal(handles, handles + a.NumElements(), static_cast<const Handle*>(b.data()));
  }
  const auto* first = static_cast<const std::string*>(a.data());
  return std::equal(first, first + a.NumElements(), static_cast<const std::string*>(b.data()));
}

Dims ReadInts(const Tensor& tensor) {
  if (tensor.dtype() == DT_INT32) {
    const auto values = tensor.flat<int32_t>();
    return Dims(values.begin(), values.end());
  }
  const auto values = tensor.flat<int64_t>();
  return Dims(values.begin(), values.end());
}

Tensor MakeInts(DataType type, const TensorShape& shape, absl::Span<const int64_t> values) {
  Tensor tensor(type, shape);
  if (type == DT_INT32) {
    std::copy(values.begin(), values.end(), tensor.flat<int32_t>().begin());
  } else {
    std::copy(values.begin(), values.end(), tensor.flat<int64_t>().begin());
  }
  return tensor;
}

}  // namespace runnel::internal
