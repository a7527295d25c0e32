#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runnel/base/footprint.h"
#include "runnel/base/fork_gate.h"

namespace runnel::internal {

// The footprints of a plan and of all that its runs add to it: kernel variants, and the plans of
// bodies at any depth. Thread-safe.
class Holdings {
 public:
  // `growth` is the session's count of the bytes that its caches have gained.
  explicit Holdings(std::atomic<size_t>& growth) : growth_(growth) {}

  // It is listed for as long as something else keeps it.
  void Add(const std::shared_ptr<const Footprint>& footprint);
  Footprints List() const;

 private:
  std::atomic<size_t>& growth_;
  mutable Mutex mutex_;
  std::vector<std::weak_ptr<const Footprint>> footprints_;
  size_t prune_at_ = 16;
};

}  // namespace runnel::internal
