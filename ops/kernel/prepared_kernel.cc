#include "runnel/ops/kernel/prepared_kernel.h"

#include <algorithm>
#include <limits>

#include "runnel/base/errors.h"
#include "runnel/base/memory_budget.h"
#include "runnel/graph/inference/shape_inference.h"
#include "runnel/ops/kernel/float_adapter.h"
#include "runnel/ops/kernel/narrow_weights.h"
#include "runnel/tensor/tensor_access.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel::internal {
namespace {

class RequestShapeContext final : public ShapeContext {
 public:
  RequestShapeContext(const KernelRequest& request, PreparedKernel& prepared)
      : request_(request), prepared_(prepared) {}

  const AttrMap& attrs() const override { return request_.node->attrs; }
  int num_inputs() const override { return static_cast<int>(request_.inputs.size()); }
  int num_outputs() const override { return static_cast<int>(prepared_.outputs.size()); }
  DataType input_type(int i) const override { return request_.inputs.at(i).type; }
  DataType output_type(int i) const override { return prepared_.outputs.at(i).type; }
  const PartialShape& input(int i) const override { return request_.inputs.at(i).shape; }
  const Tensor* input_value(int i) override { return request_.inputs.at(i).value; }
  void set_output(int i, PartialShape shape) override {
    static_cast<PartialShape&>(prepared_.outputs.at(i).shape) = std::move(shape);
  }

 private:
  const KernelRequest& request_;
  PreparedKernel& prepared_;
};

absl::Status MakeViews(const KernelRequest& request, PreparedKernel& prepared) {
  for (int i = 0; i < std::ssize(prepared.outputs); ++i) {
    KernelOutput& output = prepared.outputs[i];
    const KernelInput& input = request.inputs.at(i);
    if (request.node->schema->traits.identity) output.shape = input.shape;
    if (output.shape.num_elements() * ElementBytes(output.type) !=
        input.shape.num_elements() * ElementBytes(input.type)) {
      return InvalidArgument("cannot view ", input.type, input.shape, " as ", output.type,
                             output.shape);
    }
    output.viewed_input = i;
  }
  return absl::OkStatus();
}

// A factory may build tables as long as its outputs, so outputs that could never be made are
// refused before it runs. One that is no larger than an input may be a view, and cost nothing.
absl::Status CheckOutputsFit(const KernelRequest& request, const PreparedKernel& prepared) {
  constexpr int64_t kSmall = 1 << 16;
  for (const KernelOutput& output : prepared.outputs) {
    const int64_t count = output.shape.num_elements();
    if (count < kSmall) continue;
    const size_t bytes = count * ElementBytes(output.type);
    const auto holds_it = [&](const KernelInput& input) {
      return static_cast<size_t>(input.shape.num_elements() * ElementBytes(input.type)) >= bytes;
    };
    MemoryBudget* const budget =
        std::ranges::any_of(request.inputs, holds_it) ? nullptr : MemoryBudget::Current();
    const MemoryBudget::Scope scope(budget);
    if (HasRoomFor(bytes)) continue;
    return OutOfMemory(Text("a tensor of ", output.type, output.shape), bytes);
  }
  return absl::OkStatus();
}

absl::Status MakeKernel(const KernelRequest& request, PreparedKernel& prepared) {
  const OpSchema& schema = *request.node->schema;
  if (schema.traits.view && !schema.kernel) return MakeViews(request, prepared);
  if (!schema.kernel) return absl::UnimplementedError("the op has no kernel");
  const auto is_empty = [](const KernelOutput& output) { return output.shape.num_elements() == 0; };
  if (!schema.traits.stateful && !prepared.outputs.empty() &&
      std::ranges::all_of(prepared.outputs, is_empty)) {
    return absl::OkStatus();
  }
  RUNNEL_RETURN_IF_ERROR(CheckOutputsFit(request, prepared));
  if (HasNarrowWeights(request)) return MakeKernelForNarrowWeights(request, prepared);
  if (NeedsFloatAdapter(request)) return MakeFloatAdapter(request, prepared);
  KernelSetup setup(request, prepared);
  RUNNEL_ASSIGN_OR_RETURN(prepared.kernel, (*schema.kernel)(setup));
  return absl::OkStatus();
}

Operand At(const void* address) { return {reinterpret_cast<uintptr_t>(address)}; }

}  // namespace

absl::Status PreparedKernel::Run(absl::Span<const Tensor* const> inputs, absl::Span<Tensor> results,
                                 RunEnvironment& environment) const {
  absl::InlinedVector<Operand, 8> operands;
  for (const Tensor* input : inputs) operands.push_back(At(input ? input->data() : nullptr));
  Buffer scratch;
  if (scratch_bytes > 0 && !(scratch = Buffer::Allocate(scratch_bytes))) {
    return OutOfMemory("the kernel's working space", scratch_bytes);
  }
  operands.push_back(At(scratch.data()));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const KernelOutput& output = outputs[i];
    TensorAccess::Release(results[i]);
    if (output.viewed_input >= 0) {
      results[i] = TensorAccess::Alias(*inputs[output.viewed_input], output.view_offset,
                                       output.type, output.shape);
    } else if (output.shape.IsFullyDefined() && !uses_tensors) {
      RUNNEL_RETURN_IF_ERROR(TensorAccess::Allocate(output.type, output.shape, results[i]));
    }
    operands.push_back(At(results[i].data()));
  }
  if (kernel) {
    static constexpr uintptr_t kNoBase = 0;
    KernelContext context({.bases = &kNoBase,
                           .inputs = operands.data(),
                           .outputs = operands.data() + inputs.size() + 1,
                           .environment = &environment,
                           .input_tensors = inputs.data(),
                           .output_tensors = results.data(),
                           .prepared = this});
    RUNNEL_RETURN_IF_ERROR(kernel(context));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].IsInitialized()) {
      return Error(absl::StatusCode::kInternal, "the kernel did not set output ", i);
    }
    if (results[i].dtype() == DT_STRING) RUNNEL_RETURN_IF_ERROR(CountText(results[i]));
  }
  return absl::OkStatus();
}

absl::StatusOr<PreparedKernel> PrepareKernel(const KernelRequest& request) {
  return Guarded([&]() -> absl::StatusOr<PreparedKernel> {
    PreparedKernel prepared;
    for (const DataType type : request.output_types) {
      prepared.outputs.push_back({.type = type, .shape = TensorShape(PartialShape())});
    }
    RequestShapeContext context(request, prepared);
    RUNNEL_RETURN_IF_ERROR(RunShapeFunction(*request.node->schema, context));
    for (KernelOutput& output : prepared.outputs) {
      RUNNEL_RETURN_IF_ERROR(output.shape.Validate());
      if (output.type == DT_RESOURCE) output.shape = TensorShape();
    }
    RUNNEL_RETURN_IF_ERROR(MakeKernel(request, prepared));
    return prepared;
  });
}

absl::StatusOr<std::vector<Tensor>> EvaluateNode(const Node& node,
                                                 absl::Span<const Tensor> inputs) {
  return EvaluateNodeWithin(std::numeric_limits<double>::infinity(), node, inputs);
}

absl::StatusOr<std::vector<Tensor>> EvaluateNodeWithin(double max_flops, const Node& node,
                                                       absl::Span<const Tensor> inputs) {
  return Guarded([&]() -> absl::StatusOr<std::vector<Tensor>> {
    std::vector<KernelInput> described;
    std::vector<const Tensor*> pointers;
    for (const Tensor& input : inputs) {
      described.push_back({input.dtype(), input.shape(), &input});
      pointers.push_back(&input);
    }
    std::vector<DataType> output_types(node.num_outputs());
    for (int i = 0; i < node.num_outputs(); ++i) output_types[i] = node.output_type(i);
    RUNNEL_ASSIGN_OR_RETURN(const PreparedKernel prepared,
                            PrepareKernel({&SpecOf(node), described, output_types}));
    if (prepared.flops > max_flops) return absl::ResourceExhaustedError("too much work");
    std::vector<Tensor> outputs(node.num_outputs());
    RUNNEL_RETURN_IF_ERROR(
        prepared.Run(pointers, absl::MakeSpan(outputs), RunEnvironment::Serial()));
    return outputs;
  });
}

}  // namespace runnel::internal
