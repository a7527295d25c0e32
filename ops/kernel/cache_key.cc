#include "runnel/ops/kernel/cache_key.h"

namespace runnel::internal {

void AppendShapeToKey(const PartialShape& shape, std::string& key) {
  AppendToKey(shape.rank(), key);
  for (const int64_t size : shape.dim_sizes()) AppendToKey(size, key);
}

void AppendElementsToKey(const Tensor& tensor, std::string& key) {
  if (tensor.dtype() != DT_STRING) {
    key.append(static_cast<const char*>(tensor.data()), tensor.TotalBytes());
    return;
  }
  for (const std::string& element : tensor.flat<std::string>()) {
    AppendToKey(element.size(), key);
    key += element;
  }
}

}  // namespace runnel::internal
