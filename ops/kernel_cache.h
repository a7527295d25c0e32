#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/tensor/footprint.h"
#include "runnel/tensor/fork_gate.h"
#include "runnel/tensor/hash_tables.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

class Descriptor;

// Where a session's kernels may open files: see SessionOptions, and ops/files/file_access.h.
struct FileRules {
  void Set(const std::vector<std::string>& to_read, const std::vector<std::string>& to_write,
           bool restricted) {
    readable = to_read;
    writable = to_write;
    apply = restricted;
  }

  std::vector<std::string> readable;
  std::vector<std::string> writable;
  std::string own_checkpoint;  // The prefix of a SavedModel's variables, set before any run.
  std::vector<std::string> own_folders;  // Where the files of that checkpoint may lie.
  // Assets that were opened as the model loaded, by path.
  HashMap<std::string, std::shared_ptr<const Descriptor>> held;
  std::atomic<bool> apply = false;  // A graph that grows may turn it on.
};

// What the kernels of one session share. Thread-safe.
class KernelCache {
 public:
  // See KernelSetup::Shared. The object lives as long as some kernel holds it, and is noted as a
  // piece of the Footprint that the calling thread records.
  std::shared_ptr<const void> Shared(absl::string_view key, absl::Span<const Tensor* const> sources,
                                     absl::FunctionRef<std::shared_ptr<const void>()> make);

  // See KernelSetup::NodeState.
  absl::StatusOr<std::shared_ptr<void>> NodeState(
      const std::string& node, absl::FunctionRef<absl::StatusOr<std::shared_ptr<void>>()> make);

  // The session's resource called `key`, such as a variable or a table. `make` is called on first
  // use, and must not call back.
  Handle Resource(const std::string& key, absl::FunctionRef<Handle()> make);

  FileRules& files() { return files_; }

  bool optimize = true;  // SessionOptions::optimize, set before any run.

 private:
  FileRules files_;

  struct SharedObject {
    std::weak_ptr<const void> object;
    Footprint::Piece piece = {};
  };

  void ForgetExpired();

  Mutex shared_mutex_;
  HashMap<std::string, SharedObject> shared_;
  size_t key_bytes_ = 0;
  size_t forget_at_ = 0;

  ForkSafe<std::timed_mutex> states_mutex_;
  HashMap<std::string, std::shared_ptr<void>> states_;

  Mutex resources_mutex_;
  HashMap<std::string, Handle> resources_;
};

// Appends the bytes of `value` to a cache key.
template <typename T>
void AppendToKey(const T& value, std::string& key) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(value));
}
void AppendShapeToKey(const PartialShape& shape, std::string& key);
void AppendElementsToKey(const Tensor& tensor, std::string& key);

}  // namespace runnel::internal
