#include "runnel/ops/strings/compiled_pattern.h"

#include <algorithm>
#include <mutex>
#include <tuple>

namespace runnel::internal {
namespace {

constexpr size_t kInstructionBytes = 16;
// Each copy's automaton may grow to some megabytes. Further threads, and those whose program is
// large, share the first copy.
constexpr size_t kMaxCopies = 8;
constexpr int kMaxCopiedInstructions = 2000;

}  // namespace

CompiledPattern::Copy::Copy(const std::string& text)
    : compiled(text, RE2::Quiet), hold(std::max(compiled.ProgramSize(), 0), kInstructionBytes) {}

void CompiledPattern::AbandonCopiesLentBeforeFork() const {
  if (std::exchange(fork_count_, ForkCount()) == ForkCount()) return;
  for (std::unique_ptr<Copy>& copy : copies_) {
    if (copy->loans > 0) std::ignore = copy.release();
  }
  std::erase(copies_, nullptr);
}

CompiledPattern::Copy& CompiledPattern::CopyToLend() const {
  for (const std::unique_ptr<Copy>& copy : copies_) {
    if (copy->loans == 0) return *copy;
  }
  const bool is_large =
      !copies_.empty() && copies_[0]->compiled.ProgramSize() > kMaxCopiedInstructions;
  if (is_large || copies_.size() == kMaxCopies) return *copies_[0];
  return *copies_.emplace_back(std::make_unique<Copy>(text_));
}

CompiledPattern::Loan::Loan(const CompiledPattern& pattern) : pattern_(pattern) {
  const std::lock_guard lock(pattern.mutex_);
  pattern.AbandonCopiesLentBeforeFork();
  copy_ = &pattern.CopyToLend();
  ++copy_->loans;
}

CompiledPattern::Loan::~Loan() {
  const std::lock_guard lock(pattern_.mutex_);
  --copy_->loans;
}

}  // namespace runnel::internal
