#include "runnel/ops/kernel/float_adapter.h"

#include <algorithm>

#include "runnel/base/interrupt_watch.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/kernel/narrow_floats.h"

namespace runnel::internal {
namespace {

absl::StatusOr<Tensor> Narrow(const Tensor& wide, DataType type) {
  if (!IsNarrowFloat(type)) return wide;
  RUNNEL_ASSIGN_OR_RETURN(Tensor narrow, Tensor::Allocate(type, wide.shape()));
  for (const auto [at, size] : Pieces(wide.NumElements(), 1)) {
    NarrowFloats(type, narrow.data(), at, size, static_cast<const float*>(wide.data()) + at);
  }
  return narrow;
}

struct Adapter {
  absl::Status operator()(KernelContext& c) const {
    std::vector<Tensor> inputs(constants.size());
    std::vector<const Tensor*> pointers;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(inputs[i], constants[i] ? *constants[i] : Widen(c.input_tensor(i)));
      pointers.push_back(&inputs[i]);
    }
    std::vector<Tensor> outputs(output_types.size());
    RUNNEL_RETURN_IF_ERROR(inner.Run(pointers, absl::MakeSpan(outputs), *c.frame().environment));
    for (int i = 0; i < std::ssize(outputs); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(Tensor output, Narrow(outputs[i], output_types[i]));
      RUNNEL_RETURN_IF_ERROR(c.set_output(i, std::move(output)));
    }
    return absl::OkStatus();
  }

  PreparedKernel inner;
  std::vector<std::shared_ptr<const Tensor>> constants;  // Widened once.
  std::vector<DataType> output_types;
};

}  // namespace

void WidenInto(const Tensor& narrow, Tensor& wide) {
  if (narrow.dtype() == DT_INT8) {
    WatchedCopy(narrow.flat<int8_t>().data(), narrow.NumElements(), wide.flat<float>().data());
    return;
  }
  for (const auto [at, size] : Pieces(narrow.NumElements(), 1)) {
    WidenFloats(narrow.dtype(), narrow.data(), at, size, static_cast<float*>(wide.data()) + at);
  }
}

absl::StatusOr<Tensor> Widen(const Tensor& tensor) {
  return IsNarrowFloat(tensor.dtype()) ? FloatCopy(tensor) : tensor;
}

absl::StatusOr<Tensor> FloatCopy(const Tensor& tensor) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor wide, Tensor::Allocate(DT_FLOAT, tensor.shape()));
  WidenInto(tensor, wide);
  return wide;
}

absl::StatusOr<std::shared_ptr<const Tensor>> SharedWidened(KernelSetup& s, const Tensor& narrow) {
  const auto wide =
      s.Shared<absl::StatusOr<Tensor>>("widened", {&narrow}, [&] { return FloatCopy(narrow); });
  RUNNEL_RETURN_IF_ERROR(wide->status());
  return std::shared_ptr<const Tensor>(wide, &**wide);
}

bool NeedsFloatAdapter(const KernelRequest& request) {
  return request.node->schema->traits.computes_in_float &&
         (std::ranges::any_of(request.inputs, IsNarrowFloat, &KernelInput::type) ||
          std::ranges::any_of(request.output_types, IsNarrowFloat));
}

absl::Status MakeFloatAdapter(const KernelRequest& request, PreparedKernel& prepared) {
  KernelSetup outer(request, prepared);
  Adapter adapter{.output_types = {request.output_types.begin(), request.output_types.end()}};
  std::vector<KernelInput> inputs(request.inputs.begin(), request.inputs.end());
  for (KernelInput& input : inputs) {
    auto& constant = adapter.constants.emplace_back();
    if (input.value && IsNarrowFloat(input.type)) {
      RUNNEL_ASSIGN_OR_RETURN(constant, SharedWidened(outer, *input.value));
      input.value = constant.get();
    }
    input.type = Widened(input.type);
  }
  adapter.inner.outputs = prepared.outputs;
  for (KernelOutput& output : adapter.inner.outputs) output.type = Widened(output.type);

  KernelRequest widened = request;
  widened.inputs = inputs;
  KernelSetup setup(widened, adapter.inner);
  RUNNEL_ASSIGN_OR_RETURN(adapter.inner.kernel, (*request.node->schema->kernel)(setup));
  prepared.flops = adapter.inner.flops;
  prepared.uses_tensors = true;
  prepared.kernel = std::move(adapter);
  return absl::OkStatus();
}

}  // namespace runnel::internal
