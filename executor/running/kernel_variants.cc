#include "runnel/executor/running/kernel_variants.h"

#include <algorithm>

#include "runnel/executor/cache_trim.h"

namespace runnel::internal {
namespace {

// A miss costs about a microsecond, so a long search would not pay.
constexpr size_t kMaxVariants = 16;
// Most variants are a few numbers. Those that allocate no more than this are not worth weighing.
constexpr size_t kLightBytes = 16 << 10;

uint64_t DigestOf(absl::Span<const Tensor* const> inputs) {
  uint64_t digest = 0;
  for (const Tensor* input : inputs) digest = 31 * digest + input->NumElements();
  return digest;
}

}  // namespace

std::vector<bool> ParameterInputs(const Node& node) {
  std::vector<bool> parameters;
  for (const ArgSchema& arg : node.schema().inputs) {
    parameters.insert(parameters.end(), ArgLength(arg, node.attrs()), arg.is_parameter);
  }
  return parameters;
}

KernelVariants::KernelVariants(const Node& node, const std::vector<bool>& constant_inputs,
                               SessionState& session, std::shared_ptr<Holdings> holdings)
    : node_{.name = node.name(), .schema = &node.schema(), .attrs = node.attrs()},
      session_(session),
      holdings_(std::move(holdings)) {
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
  const Footprint::Recorder recorder(variant->footprint);
  variant->digest = DigestOf(inputs);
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
  RUNNEL_ASSIGN_OR_RETURN(
      variant->kernel, PrepareKernel({&node_, described, output_types_, &session_, &environment}));
  return variant;
}

absl::Status KernelVariants::Select(absl::Span<const Tensor* const> inputs,
                                    RunEnvironment& environment,
                                    std::shared_ptr<const Variant>& variant) const {
  if (variant && Fits(*variant, inputs)) return absl::OkStatus();
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(recent_, [&, digest = DigestOf(inputs)](auto& entry) {
    return entry->digest == digest && Fits(*entry, inputs);
  });
  if (found != recent_.end()) {
    variant = *found;
    std::rotate(found, found + 1, recent_.end());
    return absl::OkStatus();
  }
  lock.unlock();
  RUNNEL_ASSIGN_OR_RETURN(variant, Make(inputs, environment));
  const bool is_heavy = variant->footprint.new_bytes > kLightBytes;
  if (is_heavy || !variant->footprint.pieces.empty())
    holdings_->Add({variant, &variant->footprint});
  lock.lock();
  if (recent_.size() == kMaxVariants) recent_.erase(recent_.begin());
  recent_.push_back(variant);
  if (is_heavy) DropHeavyOldVariants();
  return absl::OkStatus();
}

// Besides those in use, the variants may keep as much as one of them holds, such as the same
// weights packed in another way.
void KernelVariants::DropHeavyOldVariants() const {
  size_t room = kMaxVariants * kLightBytes;
  for (const auto& variant : recent_) room = std::max(room, Tally().Count({&variant->footprint}));
  Tally tally;
  for (size_t i = recent_.size(), age = 0; i-- > 0; ++age) {
    const bool is_old = age >= kEntriesInUse;
    const size_t bytes = tally.Count({&recent_[i]->footprint}, is_old ? room : SIZE_MAX);
    if (!is_old) continue;
    if (bytes <= room) {
      room -= bytes;
    } else {
      recent_.erase(recent_.begin() + i);
    }
  }
}

}  // namespace runnel::internal
