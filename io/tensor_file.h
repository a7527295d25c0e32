// A tensor in a file. A name that ends in .npy is NumPy's format, and any other a TensorProto in
// the format that MessageFormatOf gives.
#pragma once

#include <string>
#include <utility>

#include "runnel/tensor/tensor.h"

namespace runnel {

absl::StatusOr<Tensor> ReadTensor(const std::string& path);

// A failed write leaves the old file whole; see WriteFile.
absl::Status WriteTensor(const std::string& path, const Tensor& tensor);

// Writes each tensor to its path. No file is replaced until all have been written. Two paths
// that lead to one file are refused.
absl::Status WriteTensors(absl::Span<const std::pair<std::string, Tensor>> files);

}  // namespace runnel
