#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "runnel/ops/kernel/variable.h"

namespace runnel::internal {

// Weighs what baking a program's variables costs against the runs that gain by it. A variable that
// is written too often stops being baked. Once the program has run long enough to repay a new plan
// with no write meanwhile, that is forgiven, so a server that loads new weights now and then keeps
// its speed. It counts estimates, not time, so the same calls always get the same plans.
class BakingLedger {
 public:
  // Set once the program must be compiled again.
  const std::shared_ptr<std::atomic<bool>>& stale() const { return stale_; }

  // These two are for compiling, before any run. The variables must outlive the ledger.
  BakedValue Bake(Variable& variable, const MatrixForm* form, WeightCache& cache);
  void Open(int num_nodes);

  // For each run, with its plan's estimate. Thread-safe.
  void NoteRun(double nanoseconds) {
    if (owed_.load(std::memory_order_relaxed) > 0) Repay(nanoseconds);
  }

 private:
  struct Entry {
    Variable* variable;
    bool is_baked;
    uint64_t writes;
  };

  void Repay(double nanoseconds);

  const std::shared_ptr<std::atomic<bool>> stale_ = std::make_shared<std::atomic<bool>>();
  Mutex mutex_;
  std::vector<Entry> entries_;
  int64_t price_ = 0;  // In nanoseconds, like the next.
  std::atomic<int64_t> owed_ = 0;
};

}  // namespace runnel::internal
