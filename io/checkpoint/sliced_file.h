// The checkpoint format from before TensorFlow 1.0, which a Saver also writes with write_version
// V1. Each file is a table whose first row lists its tensors, and whose other rows each hold one
// slice of a tensor.
#pragma once

#include <string>

#include "runnel/io/checkpoint/checkpoint_index.h"
#include "runnel/io/checkpoint/sorted_table.h"

namespace runnel::internal {

// One such file. Thread-safe. Errors begin with its path.
class SlicedFile {
 public:
  // Adds entries for the file's tensors and slices to `index`, with `shard` as their shard.
  static absl::StatusOr<SlicedFile> Open(Descriptor file, const std::string& path, int shard,
                                         CheckpointIndex& index);

  // The slice of the tensor `name` that has this key and entry in that index.
  absl::StatusOr<Tensor> Read(const std::string& name, const std::string& key,
                              const BundleEntryProto& entry) const;

 private:
  SlicedFile(TableFile table, std::string path)
      : table_(std::move(table)), path_(std::move(path)) {}

  TableFile table_;
  std::string path_;
};

}  // namespace runnel::internal
