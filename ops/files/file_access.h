// The gate for every path that a kernel opens. SessionOptions says what a graph may touch.
#pragma once

#include <string>

#include "runnel/io/checkpoint_reader.h"

namespace runnel {
class KernelSetup;
}

namespace runnel::internal {

struct FileRules;

// A kernel factory makes one, and the kernel keeps it and asks it on each run. The op must be
// stateful, so that planning never runs it: a node that runs alone, with no session, is trusted.
class FileAccess {
 public:
  explicit FileAccess(const KernelSetup& setup);
  explicit FileAccess(const FileRules* rules) : rules_(rules) {}

  // PERMISSION_DENIED, with the way to allow it, unless the graph may read or write at `path`. The
  // file need not exist. What may be written may be read.
  absl::Status CheckRead(const std::string& path) const { return Check(path, false); }
  absl::Status CheckWrite(const std::string& path) const { return Check(path, true); }

  // The bytes of a file that passes CheckRead.
  absl::StatusOr<std::string> Read(const std::string& path) const;

  // A SavedModel may open its own checkpoint wherever its links lead, though only as a checkpoint.
  absl::StatusOr<CheckpointReader> OpenCheckpoint(const std::string& prefix) const;
  // CheckWrite for the files whose names begin with `prefix`.
  absl::Status CheckWriteCheckpoint(const std::string& prefix) const;

 private:
  absl::Status Check(const std::string& path, bool is_write) const;

  const FileRules* rules_;
};

}  // namespace runnel::internal
