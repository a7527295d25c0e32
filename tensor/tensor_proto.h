// Reading a TensorProto. Tensor::AsProtoTensorContent and AsProtoField write one.
#pragma once

#include "runnel/proto/tensor.pb.h"
#include "runnel/tensor/tensor.h"

namespace runnel {

absl::StatusOr<Tensor> TensorFromProto(const TensorProto& proto);
// Takes over large contents instead of copying them.
absl::StatusOr<Tensor> TensorFromProto(TensorProto&& proto);

}  // namespace runnel
