#include "runnel/ops/strings/compiled_pattern.h"

#include <algorithm>

namespace runnel::internal {
namespace {

constexpr size_t kInstructionBytes = 16;
// Each copy's automaton may grow to some megabytes. Further threads, and those whose program is
// large, share the first object.
constexpr size_t kMaxCopies = 7;
constexpr int kMaxCopiedInstructions = 2000;

}  // namespace

CompiledPattern::Copy::Copy(const std::string& pattern)
    : compiled(pattern, RE2::Quiet), hold(std::max(compiled.ProgramSize(), 0), kInstructionBytes) {}

CompiledPattern::Loan::Loan(const CompiledPattern& pattern)
    : pattern_(pattern), copy_(&pattern.shared_) {
  const std::lock_guard lock(pattern.mutex_);
  auto& copies = pattern.copies_;
  for (size_t i = 0; copy_->is_lent && i < copies.size(); ++i) {
    if (!copies[i]->is_lent) copy_ = copies[i].get();
  }
  if (copy_->is_lent && copies.size() < kMaxCopies &&
      pattern.shared().ProgramSize() <= kMaxCopiedInstructions) {
    copy_ = copies.emplace_back(std::make_unique<Copy>(pattern.shared().pattern())).get();
  }
  copy_->is_lent = true;
}

CompiledPattern::Loan::~Loan() {
  const std::lock_guard lock(pattern_.mutex_);
  copy_->is_lent = false;
}

}  // namespace runnel::internal
