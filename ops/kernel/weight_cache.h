#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "runnel/base/footprint.h"
#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// What kernels make from constants, such as packed weights, so that a session's plans share it.
// Thread-safe.
class WeightCache {
 public:
  // See KernelSetup::Shared. The object lives as long as some kernel holds it, and is noted as a
  // piece of the Footprint that the calling thread records.
  std::shared_ptr<const void> Shared(absl::string_view key, absl::Span<const Tensor* const> sources,
                                     absl::FunctionRef<std::shared_ptr<const void>()> make);

 private:
  struct SharedObject {
    std::weak_ptr<const void> object;
    Footprint::Piece piece = {};
  };

  void ForgetExpired();

  Mutex mutex_;
  HashMap<std::string, SharedObject> shared_;
  size_t key_bytes_ = 0;
  size_t forget_at_ = 0;
};

}  // namespace runnel::internal
