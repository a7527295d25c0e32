#include "runnel/executor/planner.h"

#include <algorithm>

#include "runnel/executor/draft.h"
#include "runnel/executor/memory_planner.h"
#include "runnel/executor/partition.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/subgraph_footprint.h"
#include "runnel/tensor/interruption.h"
#include "runnel/tensor/poison.h"
#include "runnel/tensor/tensor_access.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

// Writes a draft whose memory is planned in the compact form that runs read.
class Assembler {
 public:
  Assembler(Draft& draft, Plan& plan)
      : draft_(draft), plan_(plan), is_kept_(draft.storages.size()) {}

  void Run(const Subgraph& subgraph) {
    for (const Node* feed : subgraph.feeds) plan_.feeds.push_back(draft_.output(*feed, 0).tensor);
    NumberSlots();
    plan_.steps.reserve(draft_.steps.size());
    plan_.origins.reserve(draft_.steps.size());
    for (DraftStep& step : draft_.steps) AddStep(step);
    if (kCanPoison) ListTenancies();
    for (const Endpoint& fetch : subgraph.results->inputs()) plan_.fetches.push_back(Source(fetch));
    std::vector<bool> is_fetched_later(plan_.num_slots);
    for (auto fetch = plan_.fetches.rbegin(); fetch != plan_.fetches.rend(); ++fetch) {
      if (fetch->slot < std::ssize(plan_.feeds)) continue;
      fetch->is_last_use = !fetch->is_part && !is_fetched_later[fetch->slot];
      is_fetched_later[fetch->slot] = true;
    }
  }

 private:
  // In the order of the storages, so that each step's outputs are consecutive.
  void NumberSlots() {
    std::vector<bool> is_released(draft_.storages.size());
    for (const DraftStep& step : draft_.steps) {
      for (const int storage : step.released_storages) is_released[storage] = true;
    }
    plan_.num_slots = static_cast<int>(plan_.feeds.size());
    for (size_t i = 0; i < draft_.storages.size(); ++i) {
      if (draft_.storages[i].kind != Storage::Kind::kSlot) continue;
      draft_.storages[i].slot = plan_.num_slots++;
      if (!is_released[i]) plan_.slots_left_at_end.push_back(draft_.storages[i].slot);
    }
  }

  void ListTenancies() {
    plan_.tenancies.resize(plan_.steps.size());
    for (const Storage& storage : draft_.storages) {
      if (storage.kind != Storage::Kind::kArena || storage.is_in_place) continue;
      plan_.tenancies[storage.users.front()].push_back(
          {storage.offset, storage.bytes, storage.region_offset, storage.region_bytes});
    }
  }

  void AddStep(DraftStep& draft) {
    StopIfInterrupted();
    const Node& node = *draft.node;
    plan_.origins.push_back(
        {node.name(), &node.schema(), SpecOf(node).source, draft.prepared.flops});
    SlotWork work;
    for (int i = 0; i < node.num_outputs(); ++i) {
      const Value& output = draft_.output(node, i);
      const Storage& storage = draft_.storages[output.storage];
      if (storage.kind == Storage::Kind::kSlot && !output.is_view) {
        work.outputs.push_back({storage.slot, output.tensor});
      }
    }
    for (const int storage : draft.released_storages) {
      work.released_slots.push_back(draft_.storages[storage].slot);
    }
    Step& step = plan_.steps.emplace_back();
    if (draft.on_tensors) {
      AddTensorKernel(draft, work);
    } else if (draft.prepared.kernel) {
      AddOperands(draft, step);
      step.kernel = std::move(draft.prepared.kernel);
    }
    if (!step.kernel || !work.outputs.empty() || !work.released_slots.empty()) {
      step.slot_work = std::make_unique<SlotWork>(std::move(work));
    }
  }

  void AddTensorKernel(DraftStep& draft, SlotWork& work) {
    for (int i = 0; i < draft.node->num_inputs(); ++i) {
      work.inputs.push_back(IsDropped(draft, i) ? TensorSource() : Source(draft.node->input(i)));
    }
    if (draft.variants) {
      work.variants = std::move(draft.variants);
      work.state_index = plan_.num_variants++;
    } else if (draft.region) {
      work.region = std::move(draft.region);
      work.state_index = plan_.num_regions++;
    } else {
      work.fixed_kernel = std::make_unique<PreparedKernel>(std::move(draft.prepared));
    }
  }

  void AddOperands(const DraftStep& draft, Step& step) {
    const Node& node = *draft.node;
    std::vector<Operand>& operands = plan_.operands;
    step.first_input = operands.size();
    for (int i = 0; i < node.num_inputs(); ++i) {
      const Value& input = draft_.value(node.input(i));
      operands.push_back(IsDropped(draft, i) ? Operand() : Locate(input.storage, input.offset));
    }
    if (draft.scratch >= 0) operands.push_back(Locate(draft.scratch, 0));
    step.first_output = operands.size();
    for (int i = 0; i < node.num_outputs(); ++i) {
      const Value& output = draft_.output(node, i);
      operands.push_back(Locate(output.storage, output.offset));
    }
  }

  bool IsDropped(const DraftStep& step, int input) const {
    return std::ranges::count(step.prepared.dropped_inputs, input) > 0 &&
           draft_.storages[draft_.value(step.node->input(input)).storage].constant;
  }

  Operand Locate(int index, size_t offset) {
    const Storage& storage = draft_.storages[index];
    if (storage.kind == Storage::Kind::kArena) return {storage.offset + offset, kArenaBase};
    if (!storage.constant) return {offset, kFirstSlotBase + storage.slot};
    if (!is_kept_[index]) plan_.constants.push_back(*storage.constant);
    is_kept_[index] = true;
    return {reinterpret_cast<uintptr_t>(storage.constant->data()) + offset, kAbsoluteBase};
  }

  TensorSource Source(const Endpoint& output) const {
    const Value& value = draft_.value(output);
    const Storage& storage = draft_.storages[value.storage];
    if (storage.constant) {
      return {.constant = TensorAccess::Alias(*storage.constant, value.offset, value.tensor.type,
                                              value.tensor.shape)};
    }
    return {.slot = storage.slot,
            .is_part = value.is_view,
            .part = value.tensor,
            .offset = value.offset};
  }

  Draft& draft_;
  Plan& plan_;
  std::vector<bool> is_kept_;  // By storage.
};

// Adds what a plan holds besides its kernels' memory.
void AddPlan(const Plan& plan, Footprint& footprint) {
  constexpr size_t kBytesPerStep = 512;  // With its name, its operands and its kernel's arguments.
  const size_t step_bytes = (plan.steps.size() + 1) * kBytesPerStep;
  footprint.own_bytes += step_bytes;
  footprint.new_bytes += step_bytes;
  footprint.arena_bytes = plan.arena_bytes;
  for (const Tensor& constant : plan.constants) footprint.Add(PieceOf(constant));
  for (const TensorSource& fetch : plan.fetches) footprint.Add(PieceOf(fetch.constant));
  for (const Step& step : plan.steps) {
    if (!step.slot_work) continue;
    for (const TensorSource& input : step.slot_work->inputs) footprint.Add(PieceOf(input.constant));
  }
}

absl::StatusOr<Plan> RewriteAndCompile(Subgraph& subgraph, const PlanOptions& options,
                                       RunEnvironment& environment, Footprint& footprint) {
  const Footprint::Recorder recorder(footprint);
  if (options.optimize) Optimize(subgraph);
  footprint.own_bytes = 0;  // The folded constants that stay are added as pieces.
  RUNNEL_ASSIGN_OR_RETURN(Draft draft, MakeDraft(subgraph, options, environment));
  for (const DraftStep& step : draft.steps) {
    if (step.region) AddBodies(*step.node, footprint);
  }
  const Partition partition(draft.steps, environment.num_threads());
  Plan plan;
  plan.tasks = partition.tasks();
  plan.first_tasks = partition.first_tasks();
  plan.arena_bytes = PlanMemory(draft, partition);
  Assembler(draft, plan).Run(subgraph);
  AddPlan(plan, footprint);
  return plan;
}

}  // namespace

absl::StatusOr<Plan> MakePlan(Subgraph subgraph, const PlanOptions& options,
                              RunEnvironment& environment) {
  const auto footprint = std::make_shared<Footprint>();
  absl::StatusOr<Plan> plan = RewriteAndCompile(subgraph, options, environment, *footprint);
  // An interrupted node may have been left unfolded, or be taken for a faulty one.
  RUNNEL_RETURN_IF_ERROR(InterruptScope::Check());
  if (!plan.ok()) return plan;
  plan->footprint = footprint;
  plan->holdings = options.holdings;
  options.holdings->Add(footprint);
  return plan;
}

}  // namespace runnel::internal
