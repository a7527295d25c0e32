#include "runnel/ops/kernel/kernel.h"

#include "runnel/ops/kernel/band_form.h"
#include "runnel/ops/kernel/narrow_weights.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/ops/kernel/session_state.h"

namespace runnel::internal {

const std::string& KernelSetup::node_name() const { return request_.node->name; }
const OpSchema& KernelSetup::schema() const { return *request_.node->schema; }
const AttrMap& KernelSetup::attrs() const { return request_.node->attrs; }

int KernelSetup::num_inputs() const { return static_cast<int>(request_.inputs.size()); }
int KernelSetup::num_outputs() const { return static_cast<int>(prepared_.outputs.size()); }
DataType KernelSetup::input_type(int i) const { return request_.inputs.at(i).type; }
DataType KernelSetup::output_type(int i) const { return prepared_.outputs.at(i).type; }
const TensorShape& KernelSetup::input(int i) const { return request_.inputs.at(i).shape; }
const TensorShape& KernelSetup::output(int i) const { return prepared_.outputs.at(i).shape; }
const Tensor* KernelSetup::constant(int i) const { return request_.inputs.at(i).value; }

void KernelSetup::ViewOutput(int output, int input, int64_t offset) {
  prepared_.outputs.at(output).viewed_input = input;
  prepared_.outputs.at(output).view_offset = offset * ElementBytes(input_type(input));
}

void KernelSetup::AllowInPlace(int input) { prepared_.in_place_inputs.push_back(input); }
void KernelSetup::DropInput(int input) { prepared_.dropped_inputs.push_back(input); }
void KernelSetup::ReserveScratch(size_t bytes) { prepared_.scratch_bytes = bytes; }
void KernelSetup::UseTensors() { prepared_.uses_tensors = true; }
void KernelSetup::set_flops(double flops) { prepared_.flops = flops; }

bool KernelSetup::WantsBands() const {
  constexpr int64_t kFewestBytes = 16 << 10;
  return request_.takes_bands && num_outputs() == 1 && output(0).rank() == 4 &&
         output(0).dim(1) > 1 && IsPlain(output_type(0)) &&
         output(0).num_elements() * ElementBytes(output_type(0)) >= kFewestBytes;
}

void KernelSetup::OfferBands(BandForm form) {
  // An empty form withdraws an earlier offer.
  prepared_.bands = form.compute ? std::make_shared<const BandForm>(std::move(form)) : nullptr;
}

std::shared_ptr<const void> KernelSetup::SharedObject(
    absl::string_view key, absl::Span<const Tensor* const> sources,
    absl::FunctionRef<std::shared_ptr<const void>()> make) {
  if (request_.widened_weights) {
    return request_.widened_weights->Shared(request_.session, key, sources, make);
  }
  return request_.session ? request_.session->weights->Shared(key, sources, make) : make();
}

absl::StatusOr<std::shared_ptr<void>> KernelSetup::NodeState(
    absl::FunctionRef<absl::StatusOr<std::shared_ptr<void>>()> make) {
  return request_.session ? request_.session->node_states.Get(node_name(), make) : make();
}

SessionState* KernelSetup::session() const { return request_.session; }

void KernelSetup::ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) const {
  KernelContext({.environment = request_.environment}).ParallelFor(count, nanoseconds_each, body);
}

std::shared_ptr<const KernelFactory> KernelFactory::Make(Function function) {
  return std::make_shared<KernelFactory>(std::move(function));
}

}  // namespace runnel::internal
