// Stopping work that has no KernelContext to ask, such as importing and planning.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <utility>

#include "absl/status/status.h"

namespace runnel::internal {

// While it lives, `check` says whether the calling thread must stop; once it has said so, it must
// keep saying so. With an empty `check` the thread is not interrupted.
//
// Much of planning takes an error to mean "leave this node as it is". So before keeping what was
// made within a scope, call Check.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<absl::Status()> check);
  InterruptScope(const InterruptScope&) = delete;
  ~InterruptScope();

  // Of the calling thread's innermost scope, if it has one.
  static bool IsWatching();
  static absl::Status Check();

 private:
  const std::function<absl::Status()> check_;
  const InterruptScope* const outer_;
};

// CaughtException turns it back into its status.
struct Interruption : std::exception {
  explicit Interruption(absl::Status reason) : status(std::move(reason)) {}

  absl::Status status;
};

// Throws an Interruption if InterruptScope::Check fails. Call it only where std::bad_alloc is safe.
void StopIfInterrupted();

// Locks a std::unique_lock or std::shared_lock of a timed mutex, or throws an Interruption.
template <typename Lock>
void LockUnlessInterrupted(Lock& lock) {
  if (!InterruptScope::IsWatching()) return lock.lock();
  // ThreadSanitizer does not see locks that are timed by the steady clock.
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(1))) {
    StopIfInterrupted();
  }
}

}  // namespace runnel::internal
