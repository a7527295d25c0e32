#include "runnel/executor/planning/baking_ledger.h"

#include <algorithm>

namespace runnel::internal {
namespace {

// Twice what planning takes, so that a program whose variables are written at the worst moments
// still spends most of its time running.
constexpr int64_t kNanosecondsPerNode = 10000;
constexpr int64_t kNanosecondsPerWeight = 2;
// However long a run is, a few in a row are needed to show that the writes have paused.
constexpr int64_t kFewestRuns = 4;

}  // namespace

BakedValue BakingLedger::Bake(Variable& variable, const MatrixForm* form, WeightCache& cache) {
  BakedValue value = variable.Bake(stale_, form, cache);
  if (const absl::StatusOr<TensorShape> shape = variable.Shape(); shape.ok()) {
    entries_.push_back({&variable, static_cast<bool>(value), variable.count_writes()});
    price_ += kNanosecondsPerWeight * shape->num_elements();
  }
  return value;
}

void BakingLedger::Open(int num_nodes) {
  price_ += kNanosecondsPerNode * num_nodes;
  if (!entries_.empty()) owed_ = price_;
}

void BakingLedger::Repay(double nanoseconds) {
  const auto credit =
      static_cast<int64_t>(std::min(nanoseconds, static_cast<double>(price_) / kFewestRuns)) + 1;
  const int64_t before = owed_.fetch_sub(credit, std::memory_order_relaxed);
  if (before <= 0 || before > credit) return;
  const std::lock_guard lock(mutex_);
  for (auto& [variable, is_baked, writes] : entries_) {
    const uint64_t now = variable->count_writes();
    if (std::exchange(writes, now) != now) {
      owed_ = price_;
      continue;
    }
    variable->Forgive();
    if (!is_baked) *stale_ = true;
  }
}

}  // namespace runnel::internal
