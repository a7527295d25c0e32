// A plan in the making: steps with their kernels and dependencies, and values with their storage,
// before anything has a task or an address.
#pragma once

#include <vector>

#include "runnel/executor/planning/planner.h"

namespace runnel::internal {

// Memory that holds one tensor, and any views of it.
struct Storage {
  // The last is for a tensor that never leaves a chain of layers.
  enum class Kind : uint8_t { kConstant, kFeed, kArena, kSlot, kNone };

  Kind kind = Kind::kArena;
  bool is_fetched = false;
  bool may_be_taken = false;  // Of a feed or a slot: see SlotWork::taken_slot.
  size_t bytes = 0;
  const Tensor* constant = nullptr;
  // The steps that use it, in order; the first is the one that writes it.
  absl::InlinedVector<int, 4> users;

  int slot = -1;  // Of a feed or a slot.
  // In the arena: its place, the block around that, and whether its step's input lay there.
  size_t offset = 0;
  size_t block_offset = 0;
  size_t block_bytes = 0;
  bool is_in_place = false;
};

// One output of one node.
struct Value {
  TensorType tensor;
  int storage = 0;
  size_t offset = 0;  // Within the storage.
  bool is_view = false;
};

struct PreparedStep {
  const Node* node = nullptr;        // Of a chain of layers, the last.
  const OpSchema* schema = nullptr;  // What profiles call it.
  // Indices into StepGraph::values.
  absl::InlinedVector<int, 4> inputs;
  absl::InlinedVector<int, 2> outputs;
  PreparedKernel prepared;
  std::unique_ptr<KernelVariants> variants;  // In place of `prepared`.
  std::unique_ptr<RegionStep> region;        // Likewise.
  bool on_tensors = false;
  int scratch = -1;                          // A storage.
  absl::InlinedVector<int, 2> predecessors;  // Sorted, each once.

  double nanoseconds = 0;  // A guess, for one thread.
  bool splits = false;     // Whether the kernel is known to share large work among threads.

  std::vector<int> released_storages;  // Slots that the step is the last to need.
  int taken_storage = -1;
};

struct StepGraph {
  int IndexOf(const Endpoint& output) const {
    return first_value[output.node->id()] + output.index;
  }
  const Value& value(const Endpoint& output) const { return values[IndexOf(output)]; }
  const Value& output(const Node& node, int i) const { return values[first_value[node.id()] + i]; }

  std::vector<PreparedStep> steps;
  std::vector<Storage> storages;
  std::vector<Value> values;
  std::vector<int> first_value;     // By node id.
  bool has_varying_bodies = false;  // See Plan.
};

// Prepares a kernel for each node whose shapes are known. The step graph points into `subgraph`.
absl::StatusOr<StepGraph> MakeStepGraph(const Subgraph& subgraph, const PlanOptions& options,
                                        RunEnvironment& environment);

}  // namespace runnel::internal
