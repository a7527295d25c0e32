#include "runnel/executor/draft.h"

#include <algorithm>

namespace runnel::internal {
namespace {

// One core of a current CPU: a call, traffic to the second-level cache, and tuned arithmetic.
constexpr double kNanosecondsPerCall = 5;
constexpr double kBytesPerNanosecond = 40;
constexpr double kFlopsPerNanosecond = 80;
// Guesses for a step whose shapes are unknown, and for a user's kernel, which may do anything.
constexpr double kUnknownShapeNanoseconds = 1000;
constexpr double kOpaqueNanoseconds = 50000;

constexpr int kNoStep = -1;

size_t Bytes(const TensorType& tensor) {
  return std::max<int64_t>(tensor.shape.num_elements(), 0) * ElementBytes(tensor.type);
}

class Drafter {
 public:
  Drafter(const Subgraph& subgraph, KernelCache& cache, RunEnvironment& environment)
      : subgraph_(subgraph), cache_(cache), environment_(environment) {}

  absl::StatusOr<Draft> Run() && {
    const Graph& graph = *subgraph_.graph;
    draft_.steps.reserve(graph.num_nodes());
    draft_.values.reserve(graph.num_nodes());
    draft_.storages.reserve(graph.num_nodes());
    for (const Node* node : graph.nodes()) {
      draft_.first_value.push_back(static_cast<int>(draft_.values.size()));
      if (node == subgraph_.results) break;
      RUNNEL_RETURN_IF_ERROR(AtNode(AddNode(*node), node->spec()));
    }
    for (const Endpoint& fetch : subgraph_.results->inputs()) KeepAsTensor(fetch).is_fetched = true;
    return std::move(draft_);
  }

 private:
  absl::Status AddNode(const Node& node) {
    DraftStep step{.node = &node, .predecessors = Predecessors(node)};
    if (node.IsConstant()) {
      const Tensor& value = node.attrs()["value"].TensorValue();
      AddOutput({value.dtype(), value.shape()}, Storage::Kind::kConstant).constant = &value;
    } else if (node.id() < std::ssize(subgraph_.feeds)) {
      AddOutput(InferredType(node, 0), Storage::Kind::kFeed).slot = node.id();
    } else {
      RUNNEL_RETURN_IF_ERROR(Prepare(step));
      AddOperands(step);
      Estimate(step);
    }
    // A node with no work is done when its predecessor is. With several, it needs a step to join
    // them.
    if (!step.prepared.kernel && !step.on_tensors && !allocates_ && step.predecessors.size() <= 1) {
      done_after_.push_back(step.predecessors.empty() ? kNoStep : step.predecessors[0]);
    } else {
      done_after_.push_back(next_step());
      draft_.steps.push_back(std::move(step));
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
    std::ranges::sort(steps);
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
    return steps;
  }

  absl::Status Prepare(DraftStep& step) {
    const Node& node = *step.node;
    inputs_.clear();
    aliases_.clear();
    aliases_.reserve(node.num_inputs());
    bool known = true;
    for (const ArgSchema& arg : node.schema().inputs) {
      for (int64_t left = ArgLength(arg, node.attrs()); left > 0; --left) {
        const Value& value = draft_.value(node.input(static_cast<int>(inputs_.size())));
        inputs_.push_back({value.tensor.type, value.tensor.shape, ConstantOf(value)});
        known &= value.tensor.shape.IsFullyDefined() && (!arg.is_parameter || inputs_.back().value);
      }
    }
    if (!known) {
      std::vector<bool> constant;
      for (const KernelInput& input : inputs_) constant.push_back(input.value != nullptr);
      step.variants = std::make_unique<KernelVariants>(node, constant, cache_);
      step.on_tensors = true;
      return absl::OkStatus();
    }
    absl::InlinedVector<DataType, 4> output_types;
    for (int i = 0; i < node.num_outputs(); ++i) output_types.push_back(node.output_type(i));
    RUNNEL_ASSIGN_OR_RETURN(step.prepared, PrepareKernel({&node.spec(), inputs_, output_types,
                                                          &cache_, &environment_}));
    const auto is_sized = [](const KernelOutput& output) { return output.shape.IsFullyDefined(); };
    step.on_tensors =
        step.prepared.uses_tensors || !std::ranges::all_of(step.prepared.outputs, is_sized);
    return absl::OkStatus();
  }

  const Tensor* ConstantOf(const Value& value) {
    const Tensor* whole = draft_.storages[value.storage].constant;
    if (!whole || !value.is_view) return whole;
    return &aliases_.emplace_back(
        TensorAccess::Alias(*whole, value.offset, value.tensor.type, value.tensor.shape));
  }

  void AddOperands(DraftStep& step) {
    const Node& node = *step.node;
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (step.variants) {
        AddStepOutput(InferredType(node, i), Storage::Kind::kSlot);
        continue;
      }
      const KernelOutput& output = step.prepared.outputs[i];
      TensorType tensor{output.type, output.shape};
      if (output.viewed_input >= 0 && !step.on_tensors) {
        const Value viewed = draft_.value(node.input(output.viewed_input));
        draft_.values.push_back(
            {std::move(tensor), viewed.storage, viewed.offset + output.view_offset, true});
      } else {
        if (!tensor.shape.IsFullyDefined()) tensor = InferredType(node, i);
        const bool in_arena = !step.on_tensors && IsPlain(output.type);
        AddStepOutput(std::move(tensor), in_arena ? Storage::Kind::kArena : Storage::Kind::kSlot);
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
      step.scratch = static_cast<int>(draft_.storages.size());
      draft_.storages.push_back({.bytes = step.prepared.scratch_bytes, .users = {next_step()}});
    }
  }

  void Estimate(DraftStep& step) const {
    const Node& node = *step.node;
    const double flops = step.prepared.flops;
    double bytes = 0;
    for (const Endpoint& input : node.inputs()) bytes += Bytes(draft_.value(input).tensor);
    for (int i = 0; i < node.num_outputs(); ++i) bytes += Bytes(draft_.output(node, i).tensor);
    step.nanoseconds = kNanosecondsPerCall;
    if (step.prepared.kernel || step.variants) {
      step.nanoseconds += std::max(bytes / kBytesPerNanosecond, flops / kFlopsPerNanosecond);
    }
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
    draft_.values.push_back({std::move(tensor), static_cast<int>(draft_.storages.size())});
    return draft_.storages.emplace_back(Storage{.kind = kind, .bytes = bytes});
  }

  void AddStepOutput(TensorType tensor, Storage::Kind kind) {
    AddOutput(std::move(tensor), kind).users.push_back(next_step());
    allocates_ = true;
  }

  Storage& StorageOf(const Endpoint& output) {
    return draft_.storages[draft_.value(output).storage];
  }

  // A tensor that may outlive the run cannot lie in the arena.
  Storage& KeepAsTensor(const Endpoint& output) {
    Storage& storage = StorageOf(output);
    if (storage.kind == Storage::Kind::kArena) storage.kind = Storage::Kind::kSlot;
    return storage;
  }

  int next_step() const { return static_cast<int>(draft_.steps.size()); }

  const Subgraph& subgraph_;
  KernelCache& cache_;
  RunEnvironment& environment_;
  Draft draft_;
  std::vector<int> done_after_;  // By node id: the step after which the node is done.

  // Of the node at hand.
  std::vector<KernelInput> inputs_;
  std::vector<Tensor> aliases_;
  bool allocates_ = false;
};

}  // namespace

absl::StatusOr<Draft> MakeDraft(const Subgraph& subgraph, KernelCache& cache,
                                RunEnvironment& environment) {
  return Drafter(subgraph, cache, environment).Run();
}

}  // namespace runnel::internal
