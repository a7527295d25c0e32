#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/tensor/tensor.h"

namespace runnel {

namespace internal {
class CheckpointContents;
}

// The tensors of a checkpoint in TensorFlow's format. Thread-safe. It keeps the files open, so a
// later save under the same name does not disturb it. Every error begins with a file's path.
class CheckpointReader {
 public:
  // `prefix` is the path of the index file without ".index". Fails if a shard is missing or short.
  // In the single-file format from before TensorFlow 1.0 it is that file's path, or its shards'
  // without "-00000-of-00002". While a save replaces the checkpoint, it gives the old one or the
  // new.
  static absl::StatusOr<CheckpointReader> Open(const std::string& prefix);

  // Of the index, or in the single-file format the prefix.
  const std::string& path() const;

  struct Entry {
    std::string name;
    DataType dtype = DT_INVALID;
    TensorShape shape;
  };

  // Both are sorted by name, and read no tensor.
  std::vector<Entry> Entries() const;
  std::vector<std::string> Names() const;
  bool Contains(const std::string& name) const;

  // Reads a tensor, whether it was saved whole or in slices, and verifies its checksum. `slice` may
  // ask for a part in TensorFlow's notation: rows 4 to 6 of a 10 x 20 matrix are "10 20 4,3:-".
  absl::StatusOr<Tensor> Read(const std::string& name, absl::string_view slice = "") const;

 private:
  friend class internal::CheckpointContents;

  explicit CheckpointReader(std::shared_ptr<const internal::CheckpointContents> contents)
      : contents_(std::move(contents)) {}

  std::shared_ptr<const internal::CheckpointContents> contents_;
};

}  // namespace runnel
