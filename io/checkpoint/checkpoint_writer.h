// Writing checkpoints in TensorFlow's format.
#pragma once

#include <string>
#include <vector>

#include "runnel/tensor/tensor.h"

namespace runnel {

struct CheckpointTensor {
  std::string name;
  Tensor value;
  std::string slice;  // If `value` is a part of the tensor: see CheckpointReader::Read.
};

// Writes "prefix.index" and "prefix.data-00000-of-00001", and makes their folder. Whenever the
// process or the machine stops, or the disk is full, the prefix names a whole checkpoint: the old
// one or the new. An old one's mode and owner are kept. Threads and processes may write to one
// prefix at once; the last to finish wins.
absl::Status WriteCheckpoint(const std::string& prefix,
                             const std::vector<CheckpointTensor>& tensors);

}  // namespace runnel
