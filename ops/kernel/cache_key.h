// Making the keys of caches from bytes.
#pragma once

#include <string>

#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// Appends the bytes of `value` to a cache key.
template <typename T>
void AppendToKey(const T& value, std::string& key) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(value));
}
void AppendShapeToKey(const PartialShape& shape, std::string& key);
void AppendElementsToKey(const Tensor& tensor, std::string& key);

}  // namespace runnel::internal
