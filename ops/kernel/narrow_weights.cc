#include "runnel/ops/kernel/narrow_weights.h"

#include <algorithm>

#include "runnel/base/footprint.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/kernel/float_adapter.h"
#include "runnel/ops/kernel/session_state.h"

namespace runnel::internal {
namespace {

constexpr int kWeights = 1;

// A product's factory reads constant weights only while KernelSetup::Shared has it pack them, so a
// plan for another batch size widens nothing. A convolution's may choose a method by their values.
bool ReadsWeightsOnlyToPack(const OpSchema& schema) {
  return schema.name == "_FusedMatMul" || schema.name == "_Bfloat16MatMul";
}

// Runs the op's factory as if the weights were `wide`.
absl::StatusOr<PreparedKernel> PrepareWith(const Tensor& wide, KernelRequest request,
                                           const PreparedKernel& described) {
  std::vector<KernelInput> inputs(request.inputs.begin(), request.inputs.end());
  inputs[kWeights] = {DT_FLOAT, wide.shape(), &wide};
  request.inputs = inputs;
  PreparedKernel prepared{.outputs = described.outputs};
  KernelSetup setup(request, prepared);
  RUNNEL_ASSIGN_OR_RETURN(prepared.kernel, (*request.node->schema->kernel)(setup));
  return prepared;
}

absl::StatusOr<PreparedKernel> PrepareForPacking(KernelRequest request,
                                                 const PreparedKernel& described) {
  RUNNEL_ASSIGN_OR_RETURN(auto weights, WidenedWeights::For(*request.inputs[kWeights].value));
  if (!ReadsWeightsOnlyToPack(*request.node->schema)) weights.Fill();
  request.widened_weights = &weights;
  return PrepareWith(weights.tensor(), request, described);
}

// Runs a kernel that reads its weights on each call.
struct WithWideWeights {
  absl::Status operator()(KernelContext& c) const {
    KernelFrame frame = c.frame();
    absl::InlinedVector<Operand, 8> inputs(frame.inputs, frame.inputs + num_inputs);
    Operand& weights = inputs[kWeights];
    weights.offset = reinterpret_cast<uintptr_t>(wide->data()) - frame.bases[weights.base];
    frame.inputs = inputs.data();
    KernelContext context(frame);
    return inner(context);
  }

  Kernel inner;
  std::shared_ptr<const Tensor> wide;
  size_t num_inputs;
};

}  // namespace

absl::StatusOr<WidenedWeights> WidenedWeights::For(const Tensor& narrow) {
  // No plan keeps the tensor, so it is charged neither to one nor to the session.
  const MemoryBudget::Scope uncounted(nullptr);
  Footprint ignored;
  const Footprint::Recorder recorder(ignored);
  absl::StatusOr<Tensor> wide = Tensor::Allocate(DT_FLOAT, narrow.shape());
  ignored.new_bytes = 0;
  if (!wide.ok()) return wide.status();
  return WidenedWeights(narrow, *std::move(wide));
}

void WidenedWeights::Fill() {
  if (!std::exchange(is_filled_, true)) WidenInto(narrow_, wide_);
}

std::shared_ptr<const void> WidenedWeights::Shared(
    SessionState* session, absl::string_view key, absl::Span<const Tensor* const> sources,
    absl::FunctionRef<std::shared_ptr<const void>()> make) {
  const auto fill_and_make = [&] { return Fill(), make(); };
  if (!session) return fill_and_make();
  std::vector<const Tensor*> stored(sources.begin(), sources.end());
  std::ranges::replace(stored, &tensor(), &narrow_);
  return session->weights->Shared(key, stored, fill_and_make);
}

bool HasNarrowWeights(const KernelRequest& request) {
  if (request.node->attrs.Find("Tweights") == nullptr) return false;
  const DataType type = request.inputs[kWeights].type;
  if (type == DT_BFLOAT16) return !MultipliesBfloat16(request.node->attrs);
  return type == DT_HALF || type == DT_INT8;
}

absl::Status MakeKernelForNarrowWeights(const KernelRequest& request, PreparedKernel& prepared) {
  const Tensor* const narrow = request.inputs[kWeights].value;
  if (!narrow) return InvalidArgument("weights of 8 or 16 bits must be constant");
  RUNNEL_ASSIGN_OR_RETURN(PreparedKernel made, PrepareForPacking(request, prepared));
  if (std::ranges::count(made.dropped_inputs, kWeights) == 0) {
    KernelSetup setup(request, prepared);
    RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<const Tensor> wide, SharedWidened(setup, *narrow));
    RUNNEL_ASSIGN_OR_RETURN(made, PrepareWith(*wide, request, prepared));
    made.kernel = WithWideWeights{std::move(made.kernel), std::move(wide), request.inputs.size()};
    made.bands = nullptr;
    made.dropped_inputs.push_back(kWeights);
  }
  prepared = std::move(made);
  return absl::OkStatus();
}

}  // namespace runnel::internal
