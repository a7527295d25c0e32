#include "runnel/executor/planning/holdings.h"

namespace runnel::internal {

void Holdings::Add(const std::shared_ptr<const Footprint>& footprint) {
  growth_.fetch_add(footprint->new_bytes, std::memory_order_relaxed);
  const std::lock_guard lock(mutex_);
  footprints_.push_back(footprint);
  if (footprints_.size() < prune_at_) return;
  std::erase_if(footprints_, [](const auto& listed) { return listed.expired(); });
  prune_at_ = 2 * footprints_.size() + 16;
}

Footprints Holdings::List() const {
  Footprints alive;
  const std::lock_guard lock(mutex_);
  for (const auto& listed : footprints_) {
    if (auto footprint = listed.lock()) alive.push_back(std::move(footprint));
  }
  return alive;
}

}  // namespace runnel::internal
