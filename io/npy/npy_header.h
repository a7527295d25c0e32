// The start of a .npy file: a magic string, a version, and a Python dict that describes the array.
#pragma once

#include <string>

#include "runnel/tensor/tensor_shape.h"

namespace runnel::internal {

struct NpyHeader {
  std::string descr;  // A byte order, a kind and a size: "<f4".
  bool fortran_order = false;
  Dims shape;
};

// Parses the header, and removes it from `bytes`.
absl::StatusOr<NpyHeader> ConsumeNpyHeader(absl::string_view& bytes);

// The header of a row-major array in version 1.0, padded as NumPy pads it.
std::string FormatNpyHeader(absl::string_view descr, const TensorShape& shape);

}  // namespace runnel::internal
