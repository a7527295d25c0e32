#pragma once

#include <vector>

#include "runnel/base/errors.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal::quantizer {

// For each sample, a tensor for each of the signature's inputs, in order.
using Feeds = std::vector<std::vector<Tensor>>;

// Users count samples from 1.
inline absl::Status AtSample(const absl::Status& status, size_t place) {
  return WithContext(status, Text("sample ", place + 1));
}

}  // namespace runnel::internal::quantizer
