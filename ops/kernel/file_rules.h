#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "runnel/base/hash_tables.h"

namespace runnel::internal {

class Descriptor;

// Where a session's kernels may open files: see SessionOptions, and ops/kernel/file_access.h.
struct FileRules {
  void Set(const std::vector<std::string>& to_read, const std::vector<std::string>& to_write,
           bool restricted) {
    readable = to_read;
    writable = to_write;
    apply = restricted;
  }

  std::vector<std::string> readable;
  std::vector<std::string> writable;
  std::vector<std::string> outputs;  // Never to be opened.
  std::string own_checkpoint;        // The prefix of a SavedModel's variables, set before any run.
  std::vector<std::string> own_folders;  // Where the files of that checkpoint may lie.
  // Assets that were opened as the model loaded, by path.
  HashMap<std::string, std::shared_ptr<const Descriptor>> held;
  std::atomic<bool> apply = false;  // A graph that grows may turn it on.
};

}  // namespace runnel::internal
