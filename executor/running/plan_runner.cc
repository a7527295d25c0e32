#include "runnel/executor/running/plan_runner.h"

#include <cstring>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "runnel/base/errors.h"
#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/poison.h"
#include "runnel/executor/running/scheduler.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

// Leaves open only the new tensors' own bytes, and fills them so that a kernel which trusts what
// was there gives wrong numbers.
[[maybe_unused]] void MoveIn(const std::vector<ArenaTenancy>& tenancies, const Buffer& arena) {
  char* const base = static_cast<char*>(arena.data());
  for (const auto& [offset, bytes, block_offset, block_bytes] : tenancies) {
    Poison(base + block_offset, block_bytes);
    Unpoison(base + offset, bytes);
    std::memset(base + offset, 0xff, bytes);
  }
}

[[gnu::noinline]] absl::Status UnexpectedShape(const SlotWork& work, const TensorShape& shape,
                                               const TensorShape& expected) {
  return InvalidArgument(work.region ? "a branch's or loop's " : "an ", "output has shape ", shape,
                         ", but the graph's other shapes need ", expected);
}

}  // namespace

absl::Status PlanRunner::Bind(std::shared_ptr<const Plan> plan) {
  plan_ = nullptr;
  if (plan->arena_bytes > arena_.size()) {
    arena_ = Buffer();
    arena_ = Buffer::Allocate(plan->arena_bytes);
    if (!arena_)
      return OutOfMemory("the space for the run's intermediate tensors", plan->arena_bytes);
  }
  Poison(arena_.data(), arena_.size());
  bases_.resize(kFirstSlotBase + plan->num_slots);
  bases_[kArenaBase] = reinterpret_cast<uintptr_t>(arena_.data());
  slots_.assign(plan->num_slots, Tensor());
  regions_.clear();
  regions_.resize(plan->num_regions);
  last_variants_.assign(plan->num_variants, nullptr);
  plan_ = std::move(plan);
  return absl::OkStatus();
}

void PlanRunner::UnbindIfLarge() {
  constexpr size_t kNegligibleShare = 256;
  const MemoryBudget* const budget = MemoryBudget::Current();
  if (budget && arena_.size() > budget->limit() / kNegligibleShare) *this = PlanRunner();
}

absl::Status PlanRunner::Run(absl::Span<const Tensor> feeds, std::vector<Tensor>& results,
                             RunContext& context) {
  const Plan& plan = *plan_;
  feeds_ = feeds;
  for (int i = 0; i < std::ssize(feeds); ++i) SetBase(i, feeds[i]);
  absl::Cleanup on_failure = [&] {
    for (Tensor& slot : slots_) TensorAccess::Release(slot);
  };
  const bool is_in_order = plan.tasks.empty() || context.num_threads() == 1 || IsDeepInRegions() ||
                           !waking_.IsWorthIt(plan.nanoseconds);
  absl::Status status = is_in_order ? RunSteps(0, static_cast<int>(plan.steps.size()), context)
                                    : RunTasks(plan, *this, context);
  waking_.Pause();
  if (!status.ok()) return status;
  for (const TensorSource& fetch : plan.fetches) {
    if (fetch.is_last_use) {
      results.push_back(std::move(slots_[fetch.slot]));
    } else {
      results.push_back(Share(fetch));
    }
  }
  for (const int slot : plan.slots_left_at_end) TensorAccess::Release(slots_[slot]);
  std::move(on_failure).Cancel();
  return absl::OkStatus();
}

absl::Status PlanRunner::RunSteps(int begin, int end, RunContext& context) {
  RunControl& control = context.control();
  const bool is_watched = control.is_interruptible() || control.is_profiled();
  // A run inside a custom kernel is not subject to the outer run's deadline.
  std::optional<InterruptScope> watch;
  if (control.is_interruptible() || InterruptScope::IsWatching()) {
    watch.emplace([&control] { return control.CheckInterrupt(); });
  }
  const Step* const steps = plan_->steps.data();
  const Operand* const operands = plan_->operands.data();
  KernelContext kernel_context({.bases = bases_.data(), .environment = &context});
  ForgetAnnouncedText();  // Or what a loop's steps make and free would add up.
  int i = begin;
  try {
    for (; i < end; ++i) {
      const Step& step = steps[i];
      kernel_context.frame().inputs = operands + step.first_input;
      kernel_context.frame().outputs = operands + step.first_output;
      if constexpr (kCanPoison) MoveIn(plan_->tenancies[i], arena_);
      if (!is_watched) [[likely]] {
        const absl::Status status =
            step.slot_work ? RunStep(step, kernel_context, context) : step.kernel(kernel_context);
        if (!status.ok()) return AtStep(status, i);
        continue;
      }
      RUNNEL_RETURN_IF_ERROR(control.CheckInterrupt());
      // A region's own steps are recorded in its place.
      const StepOrigin* origin =
          control.is_profiled() && !step.has_region() ? &plan_->origins[i] : nullptr;
      context.set_origin(origin);
      const int64_t start_ns = origin ? RunControl::NowNanoseconds() : 0;
      RUNNEL_RETURN_IF_ERROR(AtStep(
          step.slot_work ? RunStep(step, kernel_context, context) : step.kernel(kernel_context),
          i));
      if (origin) control.Record(*origin, start_ns, false);
    }
  } catch (...) {
    RUNNEL_RETURN_IF_ERROR(control.CheckInterrupt());
    return AtStep(CaughtException(), i);
  }
  return absl::OkStatus();
}

absl::Status PlanRunner::RunStep(const Step& step, KernelContext& kernel_context,
                                 RunContext& context) {
  const SlotWork& work = *step.slot_work;
  if (work.on_tensors()) {
    RUNNEL_RETURN_IF_ERROR(work.region ? RunRegion(work, context) : RunOnTensors(work, context));
  } else {
    if (work.taken_slot >= 0 && TensorAccess::IsSoleOwner(Slot(work.taken_slot))) {
      // A feed is taken only where the caller has given it up: see PlanOptions::spent_feeds.
      slots_[work.outputs[0].slot] = std::move(const_cast<Tensor&>(Slot(work.taken_slot)));
    }
    for (const auto& [slot, tensor] : work.outputs) {
      if (!slots_[slot].IsInitialized()) {
        RUNNEL_RETURN_IF_ERROR(TensorAccess::Allocate(tensor.type, tensor.shape, slots_[slot]));
      }
      SetBase(slot, slots_[slot]);
    }
    if (step.kernel) RUNNEL_RETURN_IF_ERROR(step.kernel(kernel_context));
    for (const auto& [slot, tensor] : work.outputs) {
      if (tensor.type == DT_STRING) RUNNEL_RETURN_IF_ERROR(CountText(slots_[slot]));
    }
  }
  for (const int slot : work.released_slots) TensorAccess::Release(slots_[slot]);
  return absl::OkStatus();
}

absl::Status PlanRunner::RunOnTensors(const SlotWork& work, RunContext& context) {
  absl::InlinedVector<const Tensor*, 8> inputs;
  absl::InlinedVector<Tensor, 2> parts;
  Gather(work, inputs, parts);
  const absl::Span<Tensor> outputs = OutputsOf(work);
  if (work.variants) {
    auto& variant = last_variants_[work.state_index];
    RUNNEL_RETURN_IF_ERROR(work.variants->Select(inputs, context, variant));
    RUNNEL_RETURN_IF_ERROR(variant->kernel.Run(inputs, outputs, context));
  } else {
    RUNNEL_RETURN_IF_ERROR(work.fixed_kernel->Run(inputs, outputs, context));
  }
  return TakeOutputs(work);
}

// Each level of nesting has this frame on the stack, so the operands wait on the heap.
absl::Status PlanRunner::RunRegion(const SlotWork& work, RunContext& context) {
  RegionMemory& memory = regions_[work.state_index];
  const absl::Cleanup release = [&] {
    memory.inputs.clear();
    memory.parts.clear();
  };
  Gather(work, memory.inputs, memory.parts);
  const absl::Span<Tensor> outputs = OutputsOf(work);
  for (Tensor& output : outputs) TensorAccess::Release(output);
  RUNNEL_RETURN_IF_ERROR(work.region->Run(memory.inputs, outputs, memory.state, context));
  return TakeOutputs(work);
}

template <typename Inputs, typename Parts>
void PlanRunner::Gather(const SlotWork& work, Inputs& inputs, Parts& parts) const {
  for (const TensorSource& source : work.inputs) {
    if (source.is_part) {
      parts.reserve(work.inputs.size());
      inputs.push_back(&parts.emplace_back(Share(source)));
    } else {
      inputs.push_back(source.slot < 0 ? &source.constant : &Slot(source.slot));
    }
  }
}

absl::Status PlanRunner::TakeOutputs(const SlotWork& work) {
  for (const auto& [slot, expected] : work.outputs) {
    if (!slots_[slot].IsInitialized()) continue;  // Dead, so no kernel will read it.
    // Later steps were prepared for what inference promised.
    if (!expected.shape.IsCompatibleWith(slots_[slot].shape())) {
      return UnexpectedShape(work, slots_[slot].shape(), expected.shape);
    }
    SetBase(slot, slots_[slot]);
  }
  return absl::OkStatus();
}

absl::Status PlanRunner::AtStep(const absl::Status& status, int step) const {
  if (status.ok() || plan_->steps[step].has_region()) return status;
  const StepOrigin& origin = plan_->origins[step];
  return WithContext(status, NodeLabel(origin.name, origin.schema->name, origin.source));
}

Tensor PlanRunner::Share(const TensorSource& source) const {
  if (source.slot < 0) return source.constant;
  if (!source.is_part) return Slot(source.slot);
  return TensorAccess::Alias(Slot(source.slot), source.offset, source.part.type, source.part.shape);
}

}  // namespace runnel::internal
