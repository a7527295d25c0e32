#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "re2/re2.h"
#include "runnel/base/fork_gate.h"
#include "runnel/ops/kernel/counted_memory.h"

namespace runnel::internal {

// A regular expression that threads search with. Each search of an RE2 takes that object's lock,
// and passing the lock's cache line between cores costs more than a short search. So a thread
// borrows a copy for itself, and with it the automaton that the copy has built so far.
class CompiledPattern {
 public:
  class Loan;

  explicit CompiledPattern(std::string text) : text_(std::move(text)) {}
  CompiledPattern(const CompiledPattern&) = delete;
  ~CompiledPattern() { AbandonCopiesLentBeforeFork(); }

 private:
  struct Copy {
    explicit Copy(const std::string& text);

    RE2 compiled;
    MemoryHold hold;  // A few bytes, such as \pL{300}, can compile to megabytes.
    int loans = 0;
  };

  // A thread that stayed in the parent may have left its copy locked or half changed, so the child
  // neither searches with it nor destroys it.
  void AbandonCopiesLentBeforeFork() const;
  Copy& CopyToLend() const;

  const std::string text_;
  mutable Mutex mutex_;
  mutable uint32_t fork_count_ = ForkCount();
  mutable std::vector<std::unique_ptr<Copy>> copies_;
};

class CompiledPattern::Loan {
 public:
  explicit Loan(const CompiledPattern& pattern);
  Loan(const Loan&) = delete;
  ~Loan();

  // It may not be ok().
  const RE2& operator*() const { return copy_->compiled; }
  const RE2* operator->() const { return &copy_->compiled; }

 private:
  const CompiledPattern& pattern_;
  Copy* copy_;
};

}  // namespace runnel::internal
