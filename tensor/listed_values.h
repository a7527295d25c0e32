#pragma once

#include "runnel/proto/tensor.pb.h"

namespace runnel::internal {

// How many elements are in the list that holds values of the proto's type.
int NumListedValues(const TensorProto& proto);

}  // namespace runnel::internal
