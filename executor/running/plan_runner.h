#pragma once

#include <memory>
#include <vector>

#include "runnel/executor/planning/plan.h"
#include "runnel/executor/running/run_context.h"
#include "runnel/executor/threads/waking.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {

// The memory in which a plan runs: its arena and its slots. It serves one run at a time, and is
// kept for the next, which may be of another plan.
class PlanRunner {
 public:
  // Null before the first Bind.
  const Plan* plan() const { return plan_.get(); }
  absl::Status Bind(std::shared_ptr<const Plan> plan);
  // For when a run goes on without this plan: frees an arena that takes much of a memory limit.
  void UnbindIfLarge();

  // Runs the plan on feeds of its types and shapes. On success `results`, which starts empty, holds
  // the fetches; they may share memory with feeds, with constants and with each other.
  absl::Status Run(absl::Span<const Tensor> feeds, std::vector<Tensor>& results,
                   RunContext& context);

  // Offers a tensor that the caller is done with as the memory of the next run's result `fetch`.
  void Recycle(size_t fetch, Tensor& spent) {
    const TensorSource& source = plan_->fetches[fetch];
    if (source.is_last_use && spent.dtype() == source.part.type && IsPlain(spent.dtype()) &&
        spent.shape() == source.part.shape && TensorAccess::IsSoleOwner(spent)) {
      Offer(fetch, std::move(spent));
    }
  }
  // The same with no checks. The fetch is the last use of its slot, and `memory` has its shape.
  void Offer(size_t fetch, Tensor&& memory) {
    slots_[plan_->fetches[fetch].slot] = std::move(memory);
  }

  // Runs steps [begin, end) of the run that is under way. Threads may run different steps at once.
  absl::Status RunSteps(int begin, int end, RunContext& context);

 private:
  struct RegionMemory {
    std::unique_ptr<RegionStep::State> state;
    std::vector<const Tensor*> inputs;
    std::vector<Tensor> parts;
  };

  absl::Status RunStep(const Step& step, KernelContext& kernel_context, RunContext& context);
  [[gnu::noinline]] absl::Status RunOnTensors(const SlotWork& work, RunContext& context);
  absl::Status RunRegion(const SlotWork& work, RunContext& context);
  // `parts` holds those of the inputs that are views.
  template <typename Inputs, typename Parts>
  void Gather(const SlotWork& work, Inputs& inputs, Parts& parts) const;
  absl::Span<Tensor> OutputsOf(const SlotWork& work) {
    return {work.outputs.empty() ? nullptr : &slots_[work.outputs[0].slot], work.outputs.size()};
  }
  absl::Status TakeOutputs(const SlotWork& work);
  absl::Status AtStep(const absl::Status& status, int step) const;

  const Tensor& Slot(int slot) const {
    return slot < std::ssize(feeds_) ? feeds_[slot] : slots_[slot];
  }
  Tensor Share(const TensorSource& source) const;
  void SetBase(int slot, const Tensor& tensor) {
    bases_[kFirstSlotBase + slot] = reinterpret_cast<uintptr_t>(tensor.data());
  }

  std::shared_ptr<const Plan> plan_;
  Buffer arena_;
  std::vector<uintptr_t> bases_;
  std::vector<Tensor> slots_;  // The feeds' entries stay empty.
  std::vector<std::shared_ptr<const KernelVariants::Variant>> last_variants_;
  std::vector<RegionMemory> regions_;
  absl::Span<const Tensor> feeds_;
  Waking waking_;  // For the tasks.
};

}  // namespace runnel::internal
