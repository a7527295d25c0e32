// What a Program keeps from one run for the next, and how it lets go of that.

#include <algorithm>

#include "runnel/executor/program.h"

namespace runnel::internal {
namespace {

// An arena counts as old once it is this many times what the plans in use need.
constexpr size_t kArenaSlack = 2;

// What the bodies of the plan's branches and loops run in.
size_t BodyArenaBytes(const Plan& plan) {
  size_t bytes = 0;
  for (const auto& part : plan.holdings->List()) bytes += part->arena_bytes;
  return bytes - plan.arena_bytes;
}

}  // namespace

void Program::FreeIdleMemory() const {
  states_.ForEachIdle([](RunState& state) { state.Unbind(); });
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Compilation> compilation = compilation_;
  if (!compilation) return;
  if (compilation->IsStale()) compilation_ = nullptr;  // It holds variables' old values.
  lock.unlock();
  compilation->plans.Clear();
}

void Program::ListCached(size_t age, std::function<void()> drop, CacheInventory& inventory) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Compilation> compilation = compilation_;
  lock.unlock();
  if (!compilation) return;
  if (compilation->IsStale()) return FreeIdleMemory();
  inventory.weights.push_back(weights_);
  inventory.weights.push_back({compilation, &compilation->variables});
  inventory.entries.push_back(
      {CacheEntry::kProgram, age, 0, {{compilation, &compilation->footprint}}, drop});

  size_t arena_in_use = 0;
  if (const auto& plan = compilation->only_plan) {
    arena_in_use = plan->arena_bytes;
    inventory.entries.push_back({CacheEntry::kPlan, age, 0, plan->holdings->List(), drop});
  }
  size_t plan_age = 0;
  for (const auto& plan : compilation->plans.List()) {
    if (plan_age < kEntriesInUse) arena_in_use = std::max(arena_in_use, plan->arena_bytes);
    const auto drop_plan = [this, compilation, plan] {
      compilation->plans.Erase(plan);
      states_.ForEachIdle([&](RunState& state) {
        if (state.runner.plan() == plan.get()) state.Unbind();
      });
    };
    inventory.entries.push_back(
        {CacheEntry::kPlan, age, plan_age++, plan->holdings->List(), drop_plan});
  }

  const auto arenas = std::make_shared<Footprint>();
  bool is_oversized = false;
  states_.ForEachIdle([&](const RunState& state) {
    arenas->own_bytes += state.arena_bytes;
    if (state.runner.plan()) arenas->own_bytes += BodyArenaBytes(*state.runner.plan());
    is_oversized |= state.arena_bytes > kArenaSlack * arena_in_use;
  });
  const auto drop_arenas = [this] { states_.ForEachIdle([](RunState& state) { state.Unbind(); }); };
  inventory.entries.push_back(
      {CacheEntry::kArenas, age, is_oversized ? kEntriesInUse : 0, {arenas}, drop_arenas});
}

}  // namespace runnel::internal
