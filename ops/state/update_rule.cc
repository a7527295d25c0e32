#include "runnel/ops/state/update_rule.h"

#include <algorithm>
#include <cmath>

#include "runnel/ops/kernel/narrow_floats.h"
#include "runnel/ops/kernel/variable.h"

namespace runnel::internal {
namespace {

using simd::VariantRule;
using Values = absl::Span<Tensor* const>;

template <typename Settings>
void Apply(const Settings& settings, const void* gradient, int64_t gradient_at, Values values,
           int64_t at, int64_t count) {
  using T = decltype(settings.rate);
  T* arrays[Variable::kMaxUpdatedTogether];
  for (size_t i = 0; i < values.size(); ++i) arrays[i] = static_cast<T*>(values[i]->data()) + at;
  simd::ApplyUpdate(settings, static_cast<const T*>(gradient) + gradient_at, count, arrays);
}

template <typename Settings>
void ApplyInFloat(const Settings& settings, DataType type, const void* gradient,
                  int64_t gradient_at, Values values, int64_t at, int64_t count) {
  constexpr int64_t kPiece = 512;  // Five pieces fit in the first-level cache.
  float wide_gradient[kPiece], wide[Variable::kMaxUpdatedTogether][kPiece];
  float* const arrays[] = {wide[0], wide[1], wide[2], wide[3]};
  for (int64_t done = 0; done < count; done += kPiece) {
    const int64_t size = std::min(kPiece, count - done);
    WidenFloats(type, gradient, gradient_at + done, size, wide_gradient);
    for (size_t i = 0; i < values.size(); ++i) {
      WidenFloats(type, values[i]->data(), at + done, size, wide[i]);
    }
    simd::ApplyUpdate(settings, wide_gradient, size, arrays);
    for (size_t i = 0; i < values.size(); ++i) {
      NarrowFloats(type, values[i]->data(), at + done, size, wide[i]);
    }
  }
}

double ReadScalar(const KernelContext& c, int input, DataType type) {
  if (type == DT_FLOAT) return *c.input<float>(input);
  if (type == DT_DOUBLE) return *c.input<double>(input);
  if (type == DT_INT64) return static_cast<double>(*c.input<int64_t>(input));
  return type == DT_HALF ? float{*c.input<half>(input)} : float{*c.input<bfloat16>(input)};
}

}  // namespace

template <typename Settings>
RunUpdater::RunUpdater(const Settings& settings, DataType type) : settings_(settings), type_(type) {
  run_ = [](const RunUpdater& self, const void* gradient, int64_t gradient_at, Values values,
            int64_t at, int64_t count) {
    const Settings& own = *std::get_if<Settings>(&self.settings_);
    if constexpr (std::is_same_v<decltype(own.rate), float>) {
      if (self.type_ != DT_FLOAT) {
        return ApplyInFloat(own, self.type_, gradient, gradient_at, values, at, count);
      }
    }
    Apply(own, gradient, gradient_at, values, at, count);
  };
}

UpdateInputs::UpdateInputs(const KernelSetup& s, OptimizerRule rule,
                           absl::Span<const absl::string_view> names, DataType type)
    : rule_(rule),
      type_(type),
      nesterov_(s.attr("use_nesterov").Bool()),
      accumulates_(s.attr("update_slots").Bool()),
      scales_linear_term_(s.attr("multiply_linear_by_lr").Bool()) {
  // Of two names for one scalar the later counts, so `alpha` is the rate only if there is no `lr`.
  static constexpr std::pair<const char*, Scalar> kNames[] = {{"alpha", kRate},
                                                              {"lr", kRate},
                                                              {"momentum", kMomentum},
                                                              {"beta", kMomentum},
                                                              {"beta1", kMomentum},
                                                              {"rho", kDecay},
                                                              {"beta2", kDecay},
                                                              {"epsilon", kEpsilon},
                                                              {"beta1_power", kMomentumPower},
                                                              {"beta2_power", kDecayPower},
                                                              {"l1", kL1},
                                                              {"l2", kL2},
                                                              {"l2_shrinkage", kShrinkage},
                                                              {"lr_power", kRatePower},
                                                              {"alpha", kSignBase},
                                                              {"logbase", kSignLogBase},
                                                              {"sign_decay", kSignDecay},
                                                              {"global_step", kSteps}};
  // TensorFlow lets the dense form of FTRL, like most rules, take any scalars.
  const bool on_rows = std::ranges::count(names, "indices") > 0;
  checks_ranges_ = rule == OptimizerRule(VariantRule::kProximalAdagrad) ||
                   (rule == OptimizerRule(VariantRule::kFtrl) && on_rows);
  inputs_.fill(-1);
  for (const auto& [name, scalar] : kNames) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) inputs_[scalar] = static_cast<int>(found - names.begin());
  }
}

absl::StatusOr<RunUpdater> UpdateInputs::Read(const KernelContext& c) const {
  Scalars scalars = {};
  for (int i = 0; i < kNumScalars; ++i) {
    if (inputs_[i] >= 0) scalars[i] = ReadScalar(c, inputs_[i], i == kSteps ? DT_INT64 : type_);
  }
  if (checks_ranges_) RUNNEL_RETURN_IF_ERROR(CheckRanges(scalars));
  return type_ == DT_DOUBLE ? Updater<double>(scalars) : Updater<float>(scalars);
}

absl::Status UpdateInputs::CheckRanges(const Scalars& scalars) const {
  if (!(scalars[kRate] > 0) && !(scales_linear_term_ && scalars[kRate] == 0)) {
    return InvalidArgument("lr must be positive, got ", scalars[kRate]);
  }
  for (const auto& [name, scalar] :
       {std::pair("l1", kL1), std::pair("l2", kL2), std::pair("l2_shrinkage", kShrinkage)}) {
    if (!(scalars[scalar] >= 0)) {
      return InvalidArgument(name, " must be 0 or more, got ", scalars[scalar]);
    }
  }
  if (scalars[kRatePower] <= 0) return absl::OkStatus();
  return InvalidArgument("lr_power must be 0 or less, got ", scalars[kRatePower]);
}

template <typename T>
RunUpdater UpdateInputs::Updater(const Scalars& scalars) const {
  const auto get = [&](Scalar scalar) { return static_cast<T>(scalars[scalar]); };
  // The powers undo the bias of means that start at 0.
  const T rate = get(kRate) * std::sqrt(1 - get(kDecayPower)) / (1 - get(kMomentumPower));
  if (const auto* rule = std::get_if<simd::UpdateRule>(&rule_)) {
    return {simd::UpdateSettings<T>{*rule, rate, get(kMomentum), get(kDecay), get(kEpsilon),
                                    nesterov_, accumulates_},
            type_};
  }
  simd::VariantSettings<T> s = {*std::get_if<VariantRule>(&rule_), rate, get(kMomentum),
                                get(kDecay), get(kEpsilon)};
  s.l1 = get(kL1) > 0 ? get(kL1) : 0;
  s.l2 = get(kL2);
  if (s.rule == VariantRule::kSignAgreement) {
    const auto factor = [&](T sign) {
      return inputs_[kSignLogBase] >= 0 ? std::exp(get(kSignLogBase) * get(kSignDecay) * sign)
                                        : get(kSignBase) + get(kSignDecay) * sign;
    };
    s.agreeing = factor(1);
    s.opposed = factor(-1);
    s.neutral = factor(0);
  } else if (s.rule == VariantRule::kDualAveraging) {
    s.l1 *= get(kSteps);
    s.l2 *= get(kSteps) * rate;
  } else if (s.rule == VariantRule::kFtrl) {
    s.rate = scales_linear_term_ ? rate : 1;
    s.curvature = scales_linear_term_ ? 1 : 1 / rate;
    s.l1 = get(kL1) * s.rate;
    s.l2 *= 2 * s.rate;
    s.power = -get(kRatePower);
    s.shrinkage = 2 * get(kShrinkage);
  }
  return {s, type_};
}

}  // namespace runnel::internal
