// A constant of the file on its way into the graph.
#pragma once

#include <string>

#include "runnel/io/tflite/file_tensor.h"

namespace runnel::internal::tflite {

// It refers to the file's bytes until they have to change, so plain weights are copied just once.
class Constant {
 public:
  // Makes sparse tensors dense, and widens int4.
  Constant(const FileTensor& tensor, Allowance& allowance);

  DataType type() const { return type_; }
  const TensorShape& shape() const { return shape_; }
  Quantization& quantization() { return quantization_; }
  // The elements of an int32 or int64 constant.
  Dims Integers() const;

  // Makes float16 and bfloat16 float, and leaves other types.
  void Widen();
  // Old files mark symmetric int8 weights as uint8 where the activations are float.
  void ReadAsSigned();
  // Moves the first axis so that it becomes axis `axis`.
  void MoveFirstAxisTo(int axis);
  // Makes the last axis two, the first of which has `outer` positions, and drops the first axis,
  // whose size must be 1.
  void SplitChannels(int64_t outer);
  // Puts `next` after this along the first axis. Each row keeps its own scale.
  void Append(Constant next);

  // The stored numbers, or what they stand for.
  Value WriteStored(NodeWriter& graph) &&;
  Value WriteReal(NodeWriter& graph) &&;

 private:
  absl::string_view bytes() const { return own_bytes_.empty() ? file_bytes_ : own_bytes_; }
  void SetBytes(std::string bytes);
  void GiveEachRowAScale();

  Allowance* allowance_;
  DataType type_;
  TensorShape shape_;
  Quantization quantization_;
  absl::string_view file_bytes_;
  std::string own_bytes_;
};

}  // namespace runnel::internal::tflite
