#include "runnel/executor/planning/memory_planner.h"

#include <algorithm>
#include <map>

#include "runnel/base/interruption.h"
#include "runnel/base/poison.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

// A tensor takes a free block up to this many times its size. Leaving larger ones to the tensors
// that need them keeps the arena near the peak of what is live.
constexpr size_t kMaxSlack = 4;
// Bounds the search for a block whose users are all done, which keeps planning linear.
constexpr int kMaxCandidates = 16;
// A load stalls behind a store whose address is equal modulo 4 KB, so large blocks are staggered.
constexpr size_t kPageBytes = 4096;
constexpr size_t kStaggerBytes = 5 * kAlignment;
// No machine has this much, and sums that stop here cannot overflow.
constexpr size_t kImpossibleBytes = size_t{1} << 60;
// Poisoned after each tensor, where a sanitizer watches.
constexpr size_t kGuardBytes = kCanPoison ? kAlignment : 0;

constexpr int kNone = -1;

size_t BytesFor(const Storage& storage) {
  return AlignUp(std::min(storage.bytes, kImpossibleBytes)) + kGuardBytes;
}

class MemoryPlanner {
 public:
  MemoryPlanner(StepGraph& step_graph, const Partition& partition)
      : step_graph_(step_graph),
        partition_(partition),
        block_of_(step_graph.storages.size(), kNone) {}

  size_t Run() {
    for (step_ = 0; step_ < std::ssize(step_graph_.steps); ++step_)
      PlanStep(step_graph_.steps[step_]);
    std::vector<size_t> offsets;
    size_t end = 0;
    for (const Block& block : blocks_) {
      offsets.push_back(end);
      end = std::min(end + block.bytes + (block.bytes >= kPageBytes ? kStaggerBytes : 0),
                     kImpossibleBytes);
    }
    for (size_t i = 0; i < block_of_.size(); ++i) {
      if (block_of_[i] == kNone) continue;
      Storage& storage = step_graph_.storages[i];
      storage.block_offset = offsets[block_of_[i]];
      storage.block_bytes = blocks_[block_of_[i]].bytes;
      // Each thread writes the same share of every tensor. Tenants with one centre leave most of
      // the block's cache lines with the thread that has them, and with two threads all.
      const size_t slack = storage.block_bytes - BytesFor(storage);
      storage.offset = storage.block_offset + slack / 2 / kAlignment * kAlignment;
    }
    return end;
  }

 private:
  struct Block {
    size_t bytes = 0;
    int tenant = kNone;  // The latest storage in it.
  };

  void PlanStep(PreparedStep& step) {
    StopIfInterrupted();
    touched_.clear();
    for (const int index : step.outputs) {
      const Value& output = step_graph_.values[index];
      if (output.is_view) continue;
      const int spent = index == step.outputs[0] ? SpentInput(step, output) : kNone;
      if (step_graph_.storages[output.storage].may_be_taken) step.taken_storage = spent;
      Place(output.storage, spent == kNone ? kNone : block_of_[spent]);
    }
    if (step.scratch != kNone) Place(step.scratch, kNone);
    for (const int input : step.inputs) touched_.push_back(step_graph_.values[input].storage);
    std::ranges::sort(touched_);
    touched_.erase(std::unique(touched_.begin(), touched_.end()), touched_.end());
    for (const int storage : touched_) Retire(storage, step);
  }

  void Place(int storage, int block) {
    touched_.push_back(storage);
    if (step_graph_.storages[storage].kind != Storage::Kind::kArena) return;
    const size_t bytes = BytesFor(step_graph_.storages[storage]);
    step_graph_.storages[storage].is_in_place = block != kNone;
    if (block == kNone) block = TakeFreeBlock(bytes);
    if (block == kNone) {
      block = static_cast<int>(blocks_.size());
      blocks_.emplace_back();
    }
    blocks_[block] = {std::max(blocks_[block].bytes, bytes), storage};
    block_of_[storage] = block;
  }

  // Frees the storage if this step is its last user.
  void Retire(int index, PreparedStep& step) {
    const Storage& storage = step_graph_.storages[index];
    if (storage.users.empty() || storage.users.back() != step_ || storage.is_fetched) return;
    if (storage.kind == Storage::Kind::kSlot && IsDoneWith(storage)) {
      step.released_storages.push_back(index);
    }
    const int block = block_of_[index];
    if (block != kNone && blocks_[block].tenant == index) {
      // Before its equals, so that the block most likely to be in the cache is taken first.
      free_.emplace_hint(free_.lower_bound(blocks_[block].bytes), blocks_[block].bytes, block);
    }
  }

  // Whether all the storage's users but the present step have ended when that step begins.
  bool IsDoneWith(const Storage& storage) const {
    if (partition_.tasks().empty()) return true;
    return std::ranges::all_of(storage.users,
                               [&](int user) { return partition_.Precedes(user, step_); });
  }

  // The smallest free block that is large enough, or else the largest, which then grows.
  int TakeFreeBlock(size_t bytes) {
    const auto take_if_done = [&](auto entry) {
      const int block = entry->second;
      const Storage& tenant = step_graph_.storages[blocks_[block].tenant];
      if (tenant.users.size() > kMaxCandidates && !partition_.tasks().empty()) return kNone;
      if (!IsDoneWith(tenant)) return kNone;
      free_.erase(entry);
      return block;
    };
    const auto first_large = free_.lower_bound(bytes);
    auto entry = first_large;
    for (int i = 0; i < kMaxCandidates && entry != free_.end(); ++i, ++entry) {
      if (entry->first > kMaxSlack * bytes) break;
      if (const int block = take_if_done(entry); block != kNone) return block;
    }
    entry = first_large;
    for (int i = 0; i < kMaxCandidates && entry != free_.begin(); ++i) {
      if (const int block = take_if_done(--entry); block != kNone) return block;
    }
    return kNone;
  }

  // The storage of an input that the output may be written over.
  int SpentInput(const PreparedStep& step, const Value& output) const {
    const auto& allowed = step.prepared.in_place_inputs;
    const Storage& own = step_graph_.storages[output.storage];
    for (const int candidate : allowed) {
      const int index = step_graph_.values[step.inputs[candidate]].storage;
      const Storage& storage = step_graph_.storages[index];
      const bool can_pass = own.may_be_taken ? candidate == 0 && !storage.is_fetched
                                             : storage.kind == Storage::Kind::kArena;
      if (!can_pass || storage.users.back() != step_ || storage.bytes != own.bytes ||
          !IsDoneWith(storage)) {
        continue;
      }
      // Every input in that storage must be all of it, and be one that the kernel may overwrite.
      bool safe = true;
      for (int i = 0; safe && i < std::ssize(step.inputs); ++i) {
        const Value& input = step_graph_.values[step.inputs[i]];
        safe = input.storage != index ||
               (std::ranges::find(allowed, i) != allowed.end() &&
                input.tensor.shape.num_elements() == output.tensor.shape.num_elements() &&
                ElementBytes(input.tensor.type) == ElementBytes(output.tensor.type));
      }
      if (safe) return index;
    }
    return kNone;
  }

  StepGraph& step_graph_;
  const Partition& partition_;
  std::vector<int> block_of_;  // By storage.
  std::vector<Block> blocks_;
  std::multimap<size_t, int> free_;  // Blocks by size.
  int step_ = 0;
  std::vector<int> touched_;  // The storages of the present step.
};

}  // namespace

size_t PlanMemory(StepGraph& step_graph, const Partition& partition) {
  return MemoryPlanner(step_graph, partition).Run();
}

}  // namespace runnel::internal
