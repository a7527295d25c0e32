#include "runnel/executor/running/nested_plans.h"

#include <algorithm>

namespace runnel::internal {
namespace {

// A loop whose tensors grow would plan anew in every iteration. After this many plans, one plan
// serves all further shapes, with the dimensions that have varied left open.
constexpr size_t kMaxExactPlans = 4;

bool Fits(const Plan& plan, absl::Span<const Tensor> feeds) {
  for (size_t i = 0; i < feeds.size(); ++i) {
    const TensorShape& planned = plan.feeds[i].shape;
    if (planned != feeds[i].shape() && !planned.IsCompatibleWith(feeds[i].shape())) return false;
  }
  return true;
}

}  // namespace

NestedPlans::NestedPlans(std::shared_ptr<const Subgraph> body, std::vector<Feed> feeds,
                         PlanOptions options)
    : body_(std::move(body)), feeds_(std::move(feeds)), options_(std::move(options)) {}

absl::Status NestedPlans::Bind(absl::Span<const Tensor> feeds, PlanRunner& runner,
                               RunContext& context) const {
  if (runner.plan() && Fits(*runner.plan(), feeds)) [[likely]] {
    return absl::OkStatus();
  }
  runner.UnbindIfLarge();
  RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, PlanFor(feeds, context));
  return runner.Bind(std::move(plan));
}

absl::Status NestedPlans::Select(absl::Span<const Tensor> feeds, std::shared_ptr<const Plan>& plan,
                                 RunContext& context) const {
  if (plan && Fits(*plan, feeds)) return absl::OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(plan, PlanFor(feeds, context));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Plan>> NestedPlans::PlanFor(absl::Span<const Tensor> feeds,
                                                                 RunContext& context) const {
  std::unique_lock lock(mutex_);
  for (const auto& plan : exact_) {
    if (Fits(*plan, feeds)) return plan;
  }
  if (general_ && Fits(*general_, feeds)) return general_;
  const bool is_exact = exact_.size() < kMaxExactPlans;
  const std::shared_ptr<const Plan> narrower = is_exact ? nullptr : general_ ? general_ : exact_[0];
  lock.unlock();  // Planning may run parallel loops.

  std::vector<Feed> described = feeds_;
  for (size_t i = 0; i < feeds.size(); ++i) {
    described[i].shape = feeds[i].shape();
    if (narrower) described[i].shape = JoinShapes(feeds[i].shape(), narrower->feeds[i].shape);
  }
  RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, Make(described, context));
  lock.lock();
  // Other threads may have filled the list meanwhile.
  if (!is_exact || exact_.size() < kMaxExactPlans)
    (is_exact ? exact_.emplace_back() : general_) = plan;
  return plan;
}

absl::StatusOr<std::shared_ptr<const Plan>> NestedPlans::Make(const std::vector<Feed>& feeds,
                                                              RunContext& context) const {
  const InterruptScope watch = WatchPlanning(context.control().options());
  absl::StatusOr<Subgraph> specialised = Specialize(*body_, feeds);
  RUNNEL_RETURN_IF_ERROR(context.CheckInterrupt());
  RUNNEL_RETURN_IF_ERROR(specialised.status());
  absl::StatusOr<Plan> plan = MakePlan(*std::move(specialised), options_, context);
  RUNNEL_RETURN_IF_ERROR(plan.status());
  return std::make_shared<const Plan>(*std::move(plan));
}

}  // namespace runnel::internal
