// From the inputs of an optimiser's op to the arithmetic that it does on a run of elements.
#pragma once

#include <array>
#include <variant>

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/elementwise/optimizer.h"
#include "runnel/simd/elementwise/optimizer_variants.h"

namespace runnel::internal {

using OptimizerRule = std::variant<simd::UpdateRule, simd::VariantRule>;

// One call's step, with its scalars read.
class RunUpdater {
 public:
  // Updates `count` elements of each of `values`, from element `at` on, with those of the gradient
  // from `gradient_at` on.
  void operator()(const void* gradient, int64_t gradient_at, absl::Span<Tensor* const> values,
                  int64_t at, int64_t count) const {
    run_(*this, gradient, gradient_at, values, at, count);
  }

 private:
  friend class UpdateInputs;

  template <typename Settings>
  RunUpdater(const Settings& settings, DataType type);

  std::variant<simd::UpdateSettings<float>, simd::UpdateSettings<double>,
               simd::VariantSettings<float>, simd::VariantSettings<double>>
      settings_;
  DataType type_;
  void (*run_)(const RunUpdater&, const void*, int64_t, absl::Span<Tensor* const>, int64_t,
               int64_t);
};

// Knows which inputs of a node hold which scalars, by their names in its signature.
class UpdateInputs {
 public:
  UpdateInputs(const KernelSetup& s, OptimizerRule rule, absl::Span<const absl::string_view> names,
               DataType type);

  // An error if a scalar is outside the rule's range.
  absl::StatusOr<RunUpdater> Read(const KernelContext& c) const;

 private:
  enum Scalar {
    kRate,
    kMomentum,
    kDecay,
    kEpsilon,
    kMomentumPower,
    kDecayPower,
    kL1,
    kL2,
    kShrinkage,
    kRatePower,
    kSignBase,
    kSignLogBase,
    kSignDecay,
    kSteps,
    kNumScalars
  };
  using Scalars = std::array<double, kNumScalars>;

  absl::Status CheckRanges(const Scalars& scalars) const;
  template <typename T>
  RunUpdater Updater(const Scalars& scalars) const;

  OptimizerRule rule_;
  DataType type_;
  std::array<int, kNumScalars> inputs_;  // -1 for a scalar that the op lacks, which is then 0.
  bool nesterov_, accumulates_, scales_linear_term_, checks_ranges_;
};

}  // namespace runnel::internal
