#include "runnel/base/interruption.h"

namespace runnel::internal {
namespace {

constinit thread_local const InterruptScope* watching = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<absl::Status()> check)
    : check_(std::move(check)), outer_(std::exchange(watching, check_ ? this : nullptr)) {}

InterruptScope::~InterruptScope() { watching = outer_; }

bool InterruptScope::IsWatching() { return watching != nullptr; }

absl::Status InterruptScope::Check() { return watching ? watching->check_() : absl::OkStatus(); }

void StopIfInterrupted() {
  if (!watching) return;
  if (absl::Status status = InterruptScope::Check(); !status.ok()) {
    throw Interruption(std::move(status));
  }
}

}  // namespace runnel::internal
