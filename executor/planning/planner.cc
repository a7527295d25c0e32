#include "runnel/executor/planning/planner.h"

#include <algorithm>

#include "runnel/base/interruption.h"
#include "runnel/base/poison.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/planning/band_chains.h"
#include "runnel/executor/planning/memory_planner.h"
#include "runnel/executor/planning/partition.h"
#include "runnel/executor/planning/step_graph.h"
#include "runnel/executor/planning/subgraph_footprint.h"
#include "runnel/tensor/tensor_access.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

// Writes a step graph whose memory is planned in the compact form that runs read.
class Assembler {
 public:
  Assembler(StepGraph& step_graph, Plan& plan)
      : step_graph_(step_graph), plan_(plan), is_kept_(step_graph.storages.size()) {}

  void Run(const Subgraph& subgraph) {
    for (const Node* feed : subgraph.feeds)
      plan_.feeds.push_back(step_graph_.output(*feed, 0).tensor);
    NumberSlots();
    plan_.steps.reserve(step_graph_.steps.size());
    plan_.origins.reserve(step_graph_.steps.size());
    for (PreparedStep& step : step_graph_.steps) AddStep(step);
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
    std::vector<bool> is_released(step_graph_.storages.size());
    for (const PreparedStep& step : step_graph_.steps) {
      for (const int storage : step.released_storages) is_released[storage] = true;
    }
    plan_.num_slots = static_cast<int>(plan_.feeds.size());
    for (size_t i = 0; i < step_graph_.storages.size(); ++i) {
      if (step_graph_.storages[i].kind != Storage::Kind::kSlot) continue;
      step_graph_.storages[i].slot = plan_.num_slots++;
      if (!is_released[i]) plan_.slots_left_at_end.push_back(step_graph_.storages[i].slot);
    }
  }

  void ListTenancies() {
    plan_.tenancies.resize(plan_.steps.size());
    for (const Storage& storage : step_graph_.storages) {
      if (storage.kind != Storage::Kind::kArena || storage.is_in_place) continue;
      plan_.tenancies[storage.users.front()].push_back(
          {storage.offset, storage.bytes, storage.block_offset, storage.block_bytes});
    }
  }

  void AddStep(PreparedStep& from) {
    StopIfInterrupted();
    const Node& node = *from.node;
    plan_.origins.push_back({node.name(), from.schema, SpecOf(node).source, from.prepared.flops});
    SlotWork work;
    if (from.taken_storage >= 0) work.taken_slot = step_graph_.storages[from.taken_storage].slot;
    for (const int index : from.outputs) {
      const Value& output = step_graph_.values[index];
      const Storage& storage = step_graph_.storages[output.storage];
      if (storage.kind == Storage::Kind::kSlot && !output.is_view) {
        work.outputs.push_back({storage.slot, output.tensor});
      }
    }
    for (const int storage : from.released_storages) {
      work.released_slots.push_back(step_graph_.storages[storage].slot);
    }
    Step& step = plan_.steps.emplace_back();
    if (from.on_tensors) {
      AddTensorKernel(from, work);
    } else if (from.prepared.kernel) {
      AddOperands(from, step);
      step.kernel = std::move(from.prepared.kernel);
    }
    if (!step.kernel || !work.outputs.empty() || !work.released_slots.empty()) {
      step.slot_work = std::make_unique<SlotWork>(std::move(work));
    }
  }

  void AddTensorKernel(PreparedStep& from, SlotWork& work) {
    for (int i = 0; i < from.node->num_inputs(); ++i) {
      work.inputs.push_back(IsDropped(from, i) ? TensorSource() : Source(from.node->input(i)));
    }
    if (from.variants) {
      work.variants = std::move(from.variants);
      work.state_index = plan_.num_variants++;
    } else if (from.region) {
      work.region = std::move(from.region);
      work.state_index = plan_.num_regions++;
    } else {
      work.fixed_kernel = std::make_unique<PreparedKernel>(std::move(from.prepared));
    }
  }

  void AddOperands(const PreparedStep& from, Step& step) {
    std::vector<Operand>& operands = plan_.operands;
    step.first_input = operands.size();
    for (int i = 0; i < std::ssize(from.inputs); ++i) {
      const Value& input = step_graph_.values[from.inputs[i]];
      operands.push_back(IsDropped(from, i) ? Operand() : Locate(input.storage, input.offset));
    }
    if (from.scratch >= 0) operands.push_back(Locate(from.scratch, 0));
    step.first_output = operands.size();
    for (const int index : from.outputs) {
      const Value& output = step_graph_.values[index];
      operands.push_back(Locate(output.storage, output.offset));
    }
  }

  bool IsDropped(const PreparedStep& step, int input) const {
    return std::ranges::count(step.prepared.dropped_inputs, input) > 0 &&
           step_graph_.storages[step_graph_.values[step.inputs[input]].storage].constant;
  }

  Operand Locate(int index, size_t offset) {
    const Storage& storage = step_graph_.storages[index];
    if (storage.kind == Storage::Kind::kArena) return {storage.offset + offset, kArenaBase};
    if (!storage.constant) return {offset, kFirstSlotBase + storage.slot};
    if (!is_kept_[index]) plan_.constants.push_back(*storage.constant);
    is_kept_[index] = true;
    return {reinterpret_cast<uintptr_t>(storage.constant->data()) + offset, kAbsoluteBase};
  }

  TensorSource Source(const Endpoint& output) const {
    const Value& value = step_graph_.value(output);
    const Storage& storage = step_graph_.storages[value.storage];
    if (storage.constant) {
      return {.constant = TensorAccess::Alias(*storage.constant, value.offset, value.tensor.type,
                                              value.tensor.shape)};
    }
    return {.slot = storage.slot,
            .is_part = value.is_view,
            .part = value.tensor,
            .offset = value.offset};
  }

  StepGraph& step_graph_;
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
  if (options.optimize) Optimize(subgraph, options.allows_bfloat16);
  footprint.own_bytes = 0;  // The folded constants that stay are added as pieces.
  RUNNEL_ASSIGN_OR_RETURN(StepGraph step_graph, MakeStepGraph(subgraph, options, environment));
  JoinBandChains(step_graph, environment.num_threads());
  Plan plan;
  plan.has_varying_bodies = step_graph.has_varying_bodies;
  for (const PreparedStep& step : step_graph.steps) {
    if (step.region) AddBodies(*step.node, footprint);
    plan.nanoseconds += step.nanoseconds;
    plan.shared_nanoseconds += SplitTime(step, environment.num_threads());
  }
  const Partition partition(step_graph.steps, environment.num_threads());
  plan.tasks = partition.tasks();
  plan.first_tasks = partition.first_tasks();
  plan.arena_bytes = PlanMemory(step_graph, partition);
  Assembler(step_graph, plan).Run(subgraph);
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
