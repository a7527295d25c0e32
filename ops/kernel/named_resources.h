#pragma once

#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "runnel/base/fork_gate.h"
#include "runnel/base/hash_tables.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {

// A session's variables and tables. Thread-safe.
class NamedResources {
 public:
  // `make` is called on first use, and must not call back.
  Handle Get(const std::string& key, absl::FunctionRef<Handle()> make) {
    const std::lock_guard lock(mutex_);
    Handle& resource = resources_[key];
    if (!resource) resource = make();
    return resource;
  }

  // All of them, by key.
  HashMap<std::string, Handle> List() {
    const std::lock_guard lock(mutex_);
    return resources_;
  }

 private:
  Mutex mutex_;
  HashMap<std::string, Handle> resources_;
};

}  // namespace runnel::internal
