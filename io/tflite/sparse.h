#pragma once

#include <string>

#include "runnel/io/tflite/model_file.h"
#include "runnel/tensor/tensor_shape.h"

namespace runnel::internal::tflite {

// The dense form of a tensor of which only `values` are stored. The other elements' bytes are 0.
std::string Densify(const schema::Sparsity& sparsity, const TensorShape& shape,
                    size_t element_bytes, absl::string_view values, Allowance& allowance);

}  // namespace runnel::internal::tflite
