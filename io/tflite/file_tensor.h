// What a file says of one tensor, checked.
#pragma once

#include "runnel/io/tflite/model_file.h"
#include "runnel/io/tflite/quantization.h"

namespace runnel::internal::tflite {

// int4 is widened to int8.
DataType DataTypeOf(schema::TensorType type);

struct FileTensor {
  FileTensor(const ModelFile& file, const schema::Tensor& tensor, Allowance& allowance);

  bool is_constant() const { return !bytes.empty() && !table->is_variable(); }
  float zero_point() const { return quantization ? quantization.zero_points[0] : 0; }

  const schema::Tensor* table;
  absl::string_view name;
  DataType type;
  TensorShape stored_shape;
  PartialShape shape;  // Unknown where it may differ from that.
  Quantization quantization;
  absl::string_view bytes;
};

}  // namespace runnel::internal::tflite
