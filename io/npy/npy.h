// NumPy's .npy format, in memory. tensor_file.h reads and writes the files.
#pragma once

#include <string>

#include "runnel/tensor/tensor.h"

namespace runnel {

// Reads versions 1 to 3, in either byte order and either axis order. Byte strings and Unicode
// strings (as UTF-8) become DT_STRING. Nothing is rounded: long doubles are refused, as are pickled
// objects, structured arrays and dates.
absl::StatusOr<Tensor> ParseNpy(absl::string_view bytes);

// NumPy lacks bfloat16 and the quantised types, so they are written as float32, int8 and uint8.
// Strings become byte strings, which cannot end in a zero byte.
absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor);

}  // namespace runnel
