#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "re2/re2.h"
#include "runnel/ops/kernel/counted_memory.h"

namespace runnel::internal {

// A regular expression that threads search with. Each search of an RE2 takes that object's lock,
// and passing the lock's cache line between cores costs more than a short search. So a thread
// borrows a copy for itself, and with it the automaton that the copy has built so far.
class CompiledPattern {
 public:
  class Loan;

  explicit CompiledPattern(const std::string& pattern) : shared_(pattern) {}

  // It may not be ok().
  const RE2& shared() const { return shared_.compiled; }

 private:
  struct Copy {
    explicit Copy(const std::string& pattern);

    RE2 compiled;
    MemoryHold hold;  // A few bytes, such as \pL{300}, can compile to megabytes.
    bool is_lent = false;
  };

  mutable Copy shared_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Copy>> copies_;
};

class CompiledPattern::Loan {
 public:
  explicit Loan(const CompiledPattern& pattern);
  Loan(const Loan&) = delete;
  ~Loan();

  const RE2& operator*() const { return copy_->compiled; }

 private:
  const CompiledPattern& pattern_;
  Copy* copy_;
};

}  // namespace runnel::internal
