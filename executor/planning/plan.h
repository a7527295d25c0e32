// A graph compiled for one set of feed shapes. It is immutable, so concurrent runs share it.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runnel/executor/planning/holdings.h"
#include "runnel/executor/running/kernel_variants.h"
#include "runnel/executor/running/region_step.h"
#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {

// A run's table of addresses, which Operand::base indexes, begins with these two. An entry for each
// slot follows. A slot is a tensor that lives outside the arena: first the feeds, then those that
// the run allocates.
inline constexpr uint32_t kAbsoluteBase = 0;
inline constexpr uint32_t kArenaBase = 1;
inline constexpr uint32_t kFirstSlotBase = 2;

struct TensorType {
  DataType type = DT_INVALID;
  TensorShape shape;  // Not fully defined if only a run can tell.
};

// Where to get a whole tensor: a constant, or all or part of a slot.
struct TensorSource {
  Tensor constant;
  int slot = -1;
  bool is_part = false;  // If so, `part` and `offset` describe it.
  TensorType part;
  size_t offset = 0;
  bool is_last_use = false;  // Of a fetch, which may then take the slot's tensor away.
};

struct SlotOutput {
  int slot = 0;
  TensorType tensor;
};

// What a step needs beyond a call on the arena.
struct SlotWork {
  // Outputs that lie in slots. They are allocated before a kernel that works on addresses.
  std::vector<SlotOutput> outputs;
  std::vector<int> released_slots;  // Those that the step is the last to need.
  // An input whose memory the first output takes over, unless something else holds it too.
  int taken_slot = -1;

  // A step that works on whole tensors has its inputs here, its outputs in consecutive slots, and
  // one of the three ways to compute them.
  std::vector<TensorSource> inputs;
  std::unique_ptr<const PreparedKernel> fixed_kernel;
  std::unique_ptr<const KernelVariants> variants;
  std::unique_ptr<const RegionStep> region;
  int state_index = 0;  // Counts the steps that have variants, or those that have a region.

  bool on_tensors() const { return fixed_kernel || variants || region; }
};

// Where a step puts a new tensor in the arena.
struct ArenaTenancy {
  size_t offset = 0;
  size_t bytes = 0;
  // The block that it lies in, which is no other tensor's meanwhile.
  size_t block_offset = 0;
  size_t block_bytes = 0;
};

// Only what a warm run reads, so that many steps fit the cache.
struct Step {
  Kernel kernel;             // Null if the step works on tensors, or only orders others.
  uint32_t first_input = 0;  // Into Plan::operands.
  uint32_t first_output = 0;
  std::unique_ptr<SlotWork> slot_work;

  bool has_region() const { return slot_work && slot_work->region; }
};

// For errors and profiles.
struct StepOrigin {
  std::string name;
  const OpSchema* schema = nullptr;
  SourceLine source;
  double flops = 0;
};

// Consecutive steps that one thread runs.
struct Task {
  int begin = 0;
  int end = 0;
  int num_predecessors = 0;
  std::vector<int> successors;  // The one on the longest path first.
};

struct Plan {
  std::vector<TensorType> feeds;
  std::vector<TensorSource> fetches;

  std::vector<Step> steps;  // Each after those that it depends on.
  std::vector<StepOrigin> origins;
  std::vector<Operand> operands;
  std::vector<Tensor> constants;  // Keeps alive what operands point at.

  // Empty if the calling thread runs all the steps in order.
  std::vector<Task> tasks;
  std::vector<int> first_tasks;

  // Guesses for all the steps in order: on one thread, and with large steps shared among all.
  double nanoseconds = 0;
  double shared_nanoseconds = 0;
  // Whether a region's bodies may meet several shapes. Which plans they then get, and so how they
  // round, depends on the order in which they meet them.
  bool has_varying_bodies = false;

  size_t arena_bytes = 0;
  std::vector<std::vector<ArenaTenancy>> tenancies;  // By step, and only where kCanPoison.
  int num_slots = 0;
  int num_variants = 0;
  int num_regions = 0;
  std::vector<int> slots_left_at_end;

  std::shared_ptr<const Footprint> footprint;
  // Lists that, and what runs add. The plan of a body shares it with the plan around it.
  std::shared_ptr<Holdings> holdings;

  // Set once a variable is written that the plan takes for a constant. Null if there is none.
  std::shared_ptr<const std::atomic<bool>> is_stale;
};

}  // namespace runnel::internal
