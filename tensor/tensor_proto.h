// Reading a TensorProto. Tensor::AsProtoTensorContent and AsProtoField write one.
#pragma once

#include "runnel/proto/tensor.pb.h"
#include "runnel/tensor/tensor.h"

namespace runnel {

absl::StatusOr<Tensor> TensorFromProto(const TensorProto& proto);
// Takes over large contents instead of copying them. They are then aligned only to 16 bytes.
absl::StatusOr<Tensor> TensorFromProto(TensorProto&& proto);

}  // namespace runnel
