#include "runnel/executor/kernel_variants.h"

#include <algorithm>

namespace runnel::internal {
namespace {

// A miss costs about a microsecond, so a long search would not pay.
constexpr size_t kMaxVariants = 16;

}  // namespace

std::vector<bool> ParameterInputs(const Node& node) {
  std::vector<bool> parameters;
  for (const ArgSchema& arg : node.schema().inputs) {
    parameters.insert(parameters.end(), ArgLength(arg, node.attrs()), arg.is_parameter);
  }
  return parameters;
}

KernelVariants::KernelVariants(const Node& node, const std::vector<bool>& constant_inputs,
                               KernelCache& cache)
    : node_{.name = node.name(), .schema = &node.schema(), .attrs = node.attrs()}, cache_(cache) {
  const std::vector<bool> parameters = ParameterInputs(node);
  for (int i = 0; i < node.num_inputs(); ++i) {
    roles_.push_back(constant_inputs[i] ? Role::kConstant
                     : parameters[i]    ? Role::kParameter
                                        : Role::kData);
  }
  for (int i = 0; i < node.num_outputs(); ++i) output_types_.push_back(node.output_type(i));
}

bool KernelVariants::Fits(const Variant& variant, absl::Span<const Tensor* const> inputs) const {
  const Tensor* parameter = variant.parameters.data();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (roles_[i] == Role::kConstant) continue;
    if (inputs[i]->shape() != variant.shapes[i]) return false;
    if (roles_[i] == Role::kParameter && !SameBits(*inputs[i], *parameter++)) return false;
  }
  return true;
}

absl::StatusOr<std::shared_ptr<const KernelVariants::Variant>> KernelVariants::Make(
    absl::Span<const Tensor* const> inputs, RunEnvironment& environment) const {
  auto variant = std::make_shared<Variant>();
  variant->shapes.reserve(inputs.size());
  variant->parameters.reserve(std::ranges::count(roles_, Role::kParameter));
  absl::InlinedVector<KernelInput, 4> described;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor* value = roles_[i] == Role::kConstant ? inputs[i] : nullptr;
    if (roles_[i] == Role::kParameter) {
      // A copy, since the caller may change a feed after the run.
      RUNNEL_ASSIGN_OR_RETURN(variant->parameters.emplace_back(), inputs[i]->DeepCopy());
      value = &variant->parameters.back();
    }
    variant->shapes.push_back(inputs[i]->shape());
    described.push_back({inputs[i]->dtype(), inputs[i]->shape(), value});
  }
  RUNNEL_ASSIGN_OR_RETURN(variant->kernel,
                          PrepareKernel({&node_, described, output_types_, &cache_, &environment}));
  return variant;
}

absl::Status KernelVariants::Select(absl::Span<const Tensor* const> inputs,
                                    RunEnvironment& environment,
                                    std::shared_ptr<const Variant>& variant) const {
  if (variant && Fits(*variant, inputs)) return absl::OkStatus();
  std::unique_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(recent_, [&](auto& entry) { return Fits(*entry, inputs); });
  if (found != recent_.end()) {
    variant = *found;
    std::rotate(found, found + 1, recent_.end());
    return absl::OkStatus();
  }
  lock.unlock();
  RUNNEL_ASSIGN_OR_RETURN(variant, Make(inputs, environment));
  lock.lock();
  if (recent_.size() == kMaxVariants) recent_.erase(recent_.begin());
  recent_.push_back(variant);
  return absl::OkStatus();
}

}  // namespace runnel::internal
