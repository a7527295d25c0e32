#include "runnel/executor/running/region_step.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "runnel/base/errors.h"
#include "runnel/executor/running/nested_plans.h"
#include "runnel/executor/running/staged_loop.h"
#include "runnel/graph/region.h"

namespace runnel::internal {
namespace {

using Kind = Region::Kind;

// A body that lies deeper than this runs its steps in order, which bounds the stack.
constexpr int kMaxDepthForTasks = 8;
thread_local int depth_in_regions = 0;

// TensorFlow's rule for If and While: a scalar is true unless it is zero or an empty string, and
// any other tensor unless it is empty.
absl::StatusOr<bool> IsTrue(const Tensor& value) {
  if (value.dims() > 0) return value.NumElements() > 0;
  if (value.dtype() == DT_BOOL) return *static_cast<const bool*>(value.data());
  std::optional<bool> truth;
  VisitAnyType(value.dtype(), [&]<typename T>(std::type_identity<T>) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      truth = value.scalar<T>()() != T();
    }
  });
  if (!truth) return InvalidArgument("a condition cannot be of type ", value.dtype());
  return *truth;
}

class MergeStep final : public RegionStep {
 public:
  MergeStep(const Node& node, std::string refusal) : refusal_(std::move(refusal)) {
    for (int32_t i = 0; i < node.num_inputs(); ++i) indices_.emplace_back(i);
  }

  absl::Status Run(absl::Span<const Tensor* const> inputs, absl::Span<Tensor> outputs,
                   std::unique_ptr<State>&, RunContext&) const override {
    const auto* const live = std::ranges::find_if(inputs, &Tensor::IsInitialized);
    if (live == inputs.end()) {
      return refusal_.empty() ? absl::OkStatus() : InvalidArgument(refusal_);
    }
    outputs[0] = **live;
    outputs[1] = indices_[live - inputs.begin()];
    outputs[2] = true_;
    return absl::OkStatus();
  }

 private:
  const std::string refusal_;
  std::vector<Tensor> indices_;
  const Tensor true_{true};
};

// A region with bodies.
class BodiesStep : public RegionStep {
 public:
  BodiesStep(const Node& node, const std::vector<Feed>& feeds, const PlanOptions& options)
      : region_(SpecOf(node).region),
        label_(NodeLabel(node.name(), node.type_string().substr(1), SpecOf(node).source)) {
    for (const auto& body : region_->bodies) {
      PlanOptions own = options;
      if (region_->kind == Kind::kLoop && !plans_.empty()) own.spent_feeds = region_->carried;
      plans_.emplace_back(body, feeds, std::move(own));
    }
  }

  absl::Status Run(absl::Span<const Tensor* const> inputs, absl::Span<Tensor> outputs,
                   std::unique_ptr<State>& erased, RunContext& context) const final {
    if (!erased) erased = std::make_unique<Memory>(plans_.size());
    auto& memory = static_cast<Memory&>(*erased);
    ++depth_in_regions;
    const absl::Cleanup release = [&] {
      --depth_in_regions;
      memory.feeds.clear();
      memory.results.clear();
      for (PlanRunner& runner : memory.runners) runner.UnbindIfLarge();
    };
    return RunIn(memory, inputs, outputs, context);
  }

 protected:
  struct Memory final : State {
    explicit Memory(size_t bodies) : runners(bodies) {}

    std::vector<PlanRunner> runners;
    std::vector<Tensor> feeds;
    std::vector<Tensor> results;
    std::unique_ptr<State> stages;  // Of a StagedLoop.
  };

  virtual absl::Status RunIn(Memory& memory, absl::Span<const Tensor* const> inputs,
                             absl::Span<Tensor> outputs, RunContext& context) const = 0;

  void TakeFeeds(absl::Span<const Tensor* const> inputs, Memory& memory) const {
    for (const Tensor* input : inputs.subspan(region_->num_selectors())) {
      memory.feeds.push_back(*input);
    }
  }

  absl::Status RunBody(size_t body, bool is_bound, Memory& memory, RunContext& context) const {
    memory.results.clear();
    if (!is_bound) {
      RUNNEL_RETURN_IF_ERROR(plans_[body].Bind(memory.feeds, memory.runners[body], context));
    }
    return memory.runners[body].Run(memory.feeds, memory.results, context);
  }

  const std::shared_ptr<const Region> region_;
  const std::string label_;

 private:
  std::deque<NestedPlans> plans_;
};

class BranchStep final : public BodiesStep {
 public:
  using BodiesStep::BodiesStep;

 private:
  static constexpr int kNone = -1;

  [[gnu::noinline]] absl::StatusOr<int> Pick(absl::Span<const Tensor* const> inputs) const {
    if (region_->kind == Kind::kIf) {
      RUNNEL_ASSIGN_OR_RETURN(const bool is_true, IsTrue(*inputs[0]));
      return is_true ? 0 : 1;
    }
    const absl::Span<const Tensor* const> selectors = inputs.first(region_->num_selectors());
    if (!std::ranges::all_of(selectors, &Tensor::IsInitialized)) return kNone;
    for (size_t i = 0; i < selectors.size(); ++i) {
      if (selectors[i]->dims() != 0) {
        return InvalidArgument("what picks the branch must be a scalar, got shape ",
                               selectors[i]->shape());
      }
      if (region_->kind == Kind::kWhen && selectors[i]->scalar<bool>()() != region_->wanted[i]) {
        return kNone;
      }
    }
    return region_->kind == Kind::kWhen ? 0 : region_->CaseBody(selectors[0]->scalar<int32_t>()());
  }

  absl::Status RunIn(Memory& memory, absl::Span<const Tensor* const> inputs,
                     absl::Span<Tensor> outputs, RunContext& context) const override {
    const absl::StatusOr<int> body = Pick(inputs);
    if (!body.ok()) return WithContext(body.status(), label_);
    if (*body == kNone) return absl::OkStatus();
    TakeFeeds(inputs, memory);
    RUNNEL_RETURN_IF_ERROR(RunBody(*body, false, memory, context));
    std::ranges::move(memory.results, outputs.begin());
    return absl::OkStatus();
  }
};

class LoopStep final : public BodiesStep {
 public:
  LoopStep(const Node& node, const std::vector<Feed>& feeds, const PlanOptions& options)
      : BodiesStep(node, feeds, options) {
    if (!options.optimize) return;
    if (std::optional<IndependentLoop> loop = AsIndependentLoop(*region_)) {
      staged_ = std::make_unique<StagedLoop>(*std::move(loop), feeds, options);
    }
  }

 private:
  bool KeepsShapes(const Plan& body) const {
    for (size_t i = 0; i < region_->carried.size(); ++i) {
      const TensorSource& result = body.fetches[i];
      const TensorShape& before = body.feeds[region_->carried[i]].shape;
      const TensorShape& after = result.slot < 0 ? result.constant.shape() : result.part.shape;
      if (!before.IsFullyDefined() || before != after) return false;
    }
    return true;
  }

  absl::StatusOr<bool> GoesOn(bool is_bound, Memory& memory, RunContext& context) const {
    RUNNEL_RETURN_IF_ERROR(context.CheckLoopMayGoOn());
    RUNNEL_RETURN_IF_ERROR(RunBody(0, is_bound, memory, context));
    const absl::StatusOr<bool> goes_on = IsTrue(memory.results[0]);
    if (!goes_on.ok()) return WithContext(goes_on.status(), label_);
    memory.runners[0].Recycle(0, memory.results[0]);
    return *goes_on;
  }

  absl::Status RunInOrder(Memory& memory, RunContext& context) const {
    const std::vector<int>& carried = region_->carried;
    // While the variables keep their shapes, both plans still fit.
    for (bool is_steady = false;;) {
      RUNNEL_ASSIGN_OR_RETURN(const bool goes_on, GoesOn(is_steady, memory, context));
      if (!goes_on) return absl::OkStatus();
      RUNNEL_RETURN_IF_ERROR(RunBody(1, is_steady, memory, context));
      is_steady = is_steady || KeepsShapes(*memory.runners[1].plan());
      // Each variable moves between two buffers, so a warm iteration allocates nothing.
      for (size_t i = 0; i < carried.size(); ++i) {
        memory.runners[1].Recycle(i, memory.feeds[carried[i]]);
        memory.feeds[carried[i]] = std::move(memory.results[i]);
      }
    }
  }

  [[gnu::noinline]] absl::Status RunInStages(Memory& memory, RunContext& context) const {
    bool is_bound = false;
    const auto goes_on = [&] { return GoesOn(std::exchange(is_bound, true), memory, context); };
    return staged_->Run(absl::MakeSpan(memory.feeds), goes_on, memory.stages, context);
  }

  absl::Status RunIn(Memory& memory, absl::Span<const Tensor* const> inputs,
                     absl::Span<Tensor> outputs, RunContext& context) const override {
    const std::vector<int>& carried = region_->carried;
    TakeFeeds(inputs, memory);
    RUNNEL_RETURN_IF_ERROR(staged_ && staged_->Suits(memory.feeds) ? RunInStages(memory, context)
                                                                   : RunInOrder(memory, context));
    for (size_t i = 0; i < carried.size(); ++i) outputs[i] = std::move(memory.feeds[carried[i]]);
    return absl::OkStatus();
  }

  std::unique_ptr<const StagedLoop> staged_;  // Null unless the iterations are independent.
};

}  // namespace

bool IsDeepInRegions() { return depth_in_regions > kMaxDepthForTasks; }

std::unique_ptr<RegionStep> MakeRegionStep(const Node& node, const std::vector<Feed>& feeds,
                                           PlanOptions options) {
  options.spent_feeds.clear();
  const Region& region = *SpecOf(node).region;
  if (region.kind == Kind::kMerge) return std::make_unique<MergeStep>(node, region.refusal);
  if (region.kind == Kind::kLoop) return std::make_unique<LoopStep>(node, feeds, options);
  return std::make_unique<BranchStep>(node, feeds, options);
}

}  // namespace runnel::internal
