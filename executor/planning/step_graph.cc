#include "runnel/executor/planning/step_graph.h"

#include <algorithm>

#include "runnel/base/interruption.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/region.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/tensor/tensor_access.h"

namespace runnel::internal {
namespace {

constexpr double kNanosecondsPerCall = 5;
// Guesses for a step whose shapes are unknown, and for a user's kernel, which may do anything. Two
// of the latter are worth waking a thread for (threads/waking.h).
constexpr double kUnknownShapeNanoseconds = 1000;
constexpr double kOpaqueNanoseconds = 60000;
constexpr double kNestedNodeNanoseconds = 100;

constexpr int kNoStep = -1;

size_t Bytes(const TensorType& tensor) {
  return std::max<int64_t>(tensor.shape.num_elements(), 0) * ElementBytes(tensor.type);
}

// The one output, if it follows from shapes alone. Folding leaves such a node where it comes after
// an effect, but its readers can still be prepared for the value.
const Tensor* InferredValue(const Node& node) {
  if (node.num_outputs() != 1 || node.schema().traits.stateful) return nullptr;
  const Port& port = GraphEditor::port({const_cast<Node*>(&node), 0});
  return port.knowledge == Port::Knowledge::kFull ? port.value.get() : nullptr;
}

// A branch is taken to be small work for each of its nodes, and a loop to be large.
double RegionNanoseconds(const Region& region) {
  if (region.kind == Region::Kind::kLoop || region.height > 0) return kOpaqueNanoseconds;
  int nodes = 0;
  for (const auto& body : region.bodies) nodes = std::max(nodes, body->graph->num_nodes());
  return kNestedNodeNanoseconds * nodes;
}

class StepGraphBuilder {
 public:
  StepGraphBuilder(const Subgraph& subgraph, const PlanOptions& options,
                   RunEnvironment& environment)
      : subgraph_(subgraph), options_(options), environment_(environment) {}

  absl::StatusOr<StepGraph> Run() && {
    const Graph& graph = *subgraph_.graph;
    step_graph_.steps.reserve(graph.num_nodes());
    step_graph_.values.reserve(graph.num_nodes());
    step_graph_.storages.reserve(graph.num_nodes());
    for (const Node* node : graph.nodes()) {
      step_graph_.first_value.push_back(static_cast<int>(step_graph_.values.size()));
      if (node == subgraph_.results) break;
      StopIfInterrupted();
      RUNNEL_RETURN_IF_ERROR(AtNode(AddNode(*node), SpecOf(*node)));
    }
    for (const Endpoint& fetch : subgraph_.results->inputs()) KeepAsTensor(fetch).is_fetched = true;
    return std::move(step_graph_);
  }

 private:
  absl::Status AddNode(const Node& node) {
    PreparedStep step{.node = &node, .schema = &node.schema(), .predecessors = Predecessors(node)};
    if (node.IsConstant()) {
      const Tensor& value = node.attrs()["value"].TensorValue();
      AddOutput({value.dtype(), value.shape()}, Storage::Kind::kConstant).constant = &value;
    } else if (node.id() < std::ssize(subgraph_.feeds)) {
      Storage& feed = AddOutput(InferredType(node, 0), Storage::Kind::kFeed);
      feed.slot = node.id();
      feed.may_be_taken = std::ranges::binary_search(options_.spent_feeds, node.id());
    } else if (const Tensor* value = InferredValue(node)) {
      AddOutput({value->dtype(), value->shape()}, Storage::Kind::kConstant).constant = value;
    } else {
      RUNNEL_RETURN_IF_ERROR(SpecOf(node).region ? PrepareRegion(step) : Prepare(step));
      OrderAfterOtherUsersOfState(step);
      AddOperands(step);
      Estimate(step);
    }
    // A node with no work is done when its predecessor is. With several, it needs a step to join
    // them.
    if (!step.prepared.kernel && !step.on_tensors && !allocates_ && step.predecessors.size() <= 1) {
      done_after_.push_back(step.predecessors.empty() ? kNoStep : step.predecessors[0]);
    } else {
      done_after_.push_back(next_step());
      for (const Endpoint& input : node.inputs()) step.inputs.push_back(step_graph_.IndexOf(input));
      for (int i = 0; i < node.num_outputs(); ++i)
        step.outputs.push_back(step_graph_.first_value.back() + i);
      step_graph_.steps.push_back(std::move(step));
    }
    allocates_ = false;
    return absl::OkStatus();
  }

  absl::InlinedVector<int, 2> Predecessors(const Node& node) const {
    absl::InlinedVector<int, 2> steps;
    const auto add = [&](const Node* source) {
      if (done_after_[source->id()] != kNoStep) steps.push_back(done_after_[source->id()]);
    };
    for (const Endpoint& input : node.inputs()) add(input.node);
    for (const Node* input : node.control_inputs()) add(input);
    SortAndDropRepeats(steps);
    return steps;
  }

  static void SortAndDropRepeats(absl::InlinedVector<int, 2>& steps) {
    std::ranges::sort(steps);
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  }

  // Steps that use variables, tables or arrays keep their order where one of them writes, even if
  // the graph leaves it open. So results do not depend on how threads are timed.
  void OrderAfterOtherUsersOfState(PreparedStep& step) {
    if (!step.on_tensors || !UsesState(*step.node)) return;
    if (last_writer_ != kNoStep) step.predecessors.push_back(last_writer_);
    if (step.node->schema().traits.has_effect()) {
      for (const int reader : std::exchange(readers_, {})) step.predecessors.push_back(reader);
      last_writer_ = next_step();
    } else {
      readers_.push_back(next_step());
    }
    SortAndDropRepeats(step.predecessors);
  }

  absl::Status PrepareRegion(PreparedStep& step) {
    const Node& node = *step.node;
    std::vector<Feed> feeds = DescribeFeeds(node, GraphEditor::evaluator(*subgraph_.graph));
    const Region& region = *SpecOf(node).region;
    aliases_.clear();
    aliases_.reserve(feeds.size());
    for (int i = 0; i < std::ssize(feeds); ++i) {
      step_graph_.has_varying_bodies |= !feeds[i].shape.IsFullyDefined() || region.height > 0;
      const Tensor* value = ConstantOf(step_graph_.value(node.input(region.num_selectors() + i)));
      if (value && !std::ranges::binary_search(region.carried, i)) {
        feeds[i].value = std::make_shared<Tensor>(*value);
      }
    }
    step.region = MakeRegionStep(node, feeds, options_);
    step.on_tensors = true;
    return absl::OkStatus();
  }

  absl::Status Prepare(PreparedStep& step) {
    const Node& node = *step.node;
    inputs_.clear();
    aliases_.clear();
    aliases_.reserve(node.num_inputs());
    bool known = true;
    for (const ArgSchema& arg : node.schema().inputs) {
      for (int64_t left = ArgLength(arg, node.attrs()); left > 0; --left) {
        const Value& value = step_graph_.value(node.input(static_cast<int>(inputs_.size())));
        inputs_.push_back({value.tensor.type, value.tensor.shape, ConstantOf(value)});
        known &= value.tensor.shape.IsFullyDefined() && (!arg.is_parameter || inputs_.back().value);
      }
    }
    if (!known) {
      std::vector<bool> constant;
      for (const KernelInput& input : inputs_) constant.push_back(input.value != nullptr);
      step.variants =
          std::make_unique<KernelVariants>(node, constant, *options_.session, options_.holdings);
      step.on_tensors = true;
      return absl::OkStatus();
    }
    absl::InlinedVector<DataType, 4> output_types;
    for (int i = 0; i < node.num_outputs(); ++i) output_types.push_back(node.output_type(i));
    RUNNEL_ASSIGN_OR_RETURN(step.prepared, PrepareKernel({.node = &SpecOf(node),
                                                          .inputs = inputs_,
                                                          .output_types = output_types,
                                                          .session = options_.session,
                                                          .environment = &environment_,
                                                          .takes_bands = options_.optimize}));
    const auto is_sized = [](const KernelOutput& output) { return output.shape.IsFullyDefined(); };
    step.on_tensors =
        step.prepared.uses_tensors || !std::ranges::all_of(step.prepared.outputs, is_sized);
    return absl::OkStatus();
  }

  const Tensor* ConstantOf(const Value& value) {
    const Tensor* whole = step_graph_.storages[value.storage].constant;
    if (!whole || !value.is_view) return whole;
    return &aliases_.emplace_back(
        TensorAccess::Alias(*whole, value.offset, value.tensor.type, value.tensor.shape));
  }

  void AddOperands(PreparedStep& step) {
    const Node& node = *step.node;
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (step.variants || step.region) {
        AddStepOutput(InferredType(node, i), Storage::Kind::kSlot);
        continue;
      }
      const KernelOutput& output = step.prepared.outputs[i];
      TensorType tensor{output.type, output.shape};
      if (output.viewed_input >= 0 && !step.on_tensors) {
        const Value viewed = step_graph_.value(node.input(output.viewed_input));
        step_graph_.values.push_back(
            {std::move(tensor), viewed.storage, viewed.offset + output.view_offset, true});
      } else {
        if (!tensor.shape.IsFullyDefined()) tensor = InferredType(node, i);
        const bool updates = UpdatesSpentTensor(step);
        const bool in_arena = !step.on_tensors && IsPlain(output.type) && !updates;
        AddStepOutput(std::move(tensor), in_arena ? Storage::Kind::kArena : Storage::Kind::kSlot);
        step_graph_.storages.back().may_be_taken = updates;
      }
    }
    if (!step.prepared.kernel && !step.on_tensors) return;
    for (const Endpoint& input : node.inputs()) {
      Storage& storage = step.on_tensors ? KeepAsTensor(input) : StorageOf(input);
      if (storage.users.empty() || storage.users.back() != next_step()) {
        storage.users.push_back(next_step());
      }
    }
    if (step.prepared.scratch_bytes > 0 && !step.on_tensors) {
      step.scratch = static_cast<int>(step_graph_.storages.size());
      step_graph_.storages.push_back(
          {.bytes = step.prepared.scratch_bytes, .users = {next_step()}});
    }
  }

  // Whether the step only changes parts of a loop's variable, as a scatter does. It would otherwise
  // copy all the rest in each iteration.
  bool UpdatesSpentTensor(const PreparedStep& step) const {
    const PreparedKernel& kernel = step.prepared;
    if (step.on_tensors || kernel.outputs.size() != 1 || kernel.flops > 0 ||
        step.schema->elementwise || std::ranges::count(kernel.in_place_inputs, 0) == 0) {
      return false;
    }
    const Value& input = step_graph_.value(step.node->input(0));
    return step_graph_.storages[input.storage].may_be_taken && IsPlain(input.tensor.type) &&
           input.tensor.type == kernel.outputs[0].type &&
           input.tensor.shape == kernel.outputs[0].shape && !input.is_view;
  }

  void Estimate(PreparedStep& step) const {
    const Node& node = *step.node;
    const double flops = step.prepared.flops;
    double bytes = 0;
    for (const Endpoint& input : node.inputs()) bytes += Bytes(step_graph_.value(input).tensor);
    for (int i = 0; i < node.num_outputs(); ++i) bytes += Bytes(step_graph_.output(node, i).tensor);
    step.nanoseconds = kNanosecondsPerCall;
    if (step.prepared.kernel || step.variants) {
      step.nanoseconds += std::max(bytes / simd::Core().bytes_per_nanosecond,
                                   flops / simd::Core().flops_per_nanosecond);
    }
    if (step.region) step.nanoseconds += RegionNanoseconds(*SpecOf(node).region);
    if (step.variants) step.nanoseconds += kUnknownShapeNanoseconds;
    const bool is_opaque =
        step.variants ? !node.schema().shape_function : step.prepared.uses_tensors && flops == 0;
    if (is_opaque) step.nanoseconds += kOpaqueNanoseconds;
    step.splits = flops > 0;
  }

  static TensorType InferredType(const Node& node, int i) {
    return {node.output_type(i), TensorShape(node.output_shape(i))};
  }

  Storage& AddOutput(TensorType tensor, Storage::Kind kind) {
    const size_t bytes = Bytes(tensor);
    step_graph_.values.push_back(
        {std::move(tensor), static_cast<int>(step_graph_.storages.size())});
    return step_graph_.storages.emplace_back(Storage{.kind = kind, .bytes = bytes});
  }

  void AddStepOutput(TensorType tensor, Storage::Kind kind) {
    AddOutput(std::move(tensor), kind).users.push_back(next_step());
    allocates_ = true;
  }

  Storage& StorageOf(const Endpoint& output) {
    return step_graph_.storages[step_graph_.value(output).storage];
  }

  // A tensor that may outlive the run cannot lie in the arena.
  Storage& KeepAsTensor(const Endpoint& output) {
    Storage& storage = StorageOf(output);
    if (storage.kind == Storage::Kind::kArena) storage.kind = Storage::Kind::kSlot;
    return storage;
  }

  int next_step() const { return static_cast<int>(step_graph_.steps.size()); }

  const Subgraph& subgraph_;
  const PlanOptions& options_;
  RunEnvironment& environment_;
  StepGraph step_graph_;
  std::vector<int> done_after_;  // By node id: the step after which the node is done.
  int last_writer_ = kNoStep;
  std::vector<int> readers_;  // Since then.

  // Of the node at hand.
  std::vector<KernelInput> inputs_;
  std::vector<Tensor> aliases_;
  bool allocates_ = false;
};

}  // namespace

absl::StatusOr<StepGraph> MakeStepGraph(const Subgraph& subgraph, const PlanOptions& options,
                                        RunEnvironment& environment) {
  return StepGraphBuilder(subgraph, options, environment).Run();
}

}  // namespace runnel::internal
