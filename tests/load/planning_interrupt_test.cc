// Planning stops for a deadline or a cancellation, and leaves nothing of the attempt.

#include <atomic>
#include <thread>

#include "runnel/tests/executor/test_functions.h"
#include "runnel/tests/load/probe.h"

namespace runnel::test {
namespace {

constexpr int kLinks = 50;

// The parameter says whether the feed's shape is fixed, so that preparing plans at once.
class PlanningInterrupt : public ::testing::TestWithParam<bool> {
 protected:
  // Its first link cancels the run when its kernel is prepared. The others count their kernels.
  Endpoint Chain(TestGraph& g, Endpoint x) {
    x = Probe(g, x,
              {.prepare = [this](internal::KernelSetup&) { return stop_.Cancel(), nullptr; }});
    for (int i = 0; i < kLinks; ++i) x = CountPlans(g, x, prepared_);
    return x;
  }
  // A loop that cancels the run as it begins, and counts the units that it does.
  void LongLoop(const auto& context) {
    stop_.Cancel();
    context.ParallelFor(1000, 1e6, [&](int64_t begin, int64_t end) { units_ += end - begin; });
  }

  absl::Status Run(const Endpoint& y, const RunOptions& options = {}, Profile* profile = nullptr) {
    return session_.Run(options, {{x_.name(), Tensor(2.f)}}, {y.name()}, {}, &out_, profile);
  }
  absl::Status RunToCancel(const Endpoint& y) { return Run(y, {.cancellation = &stop_}); }
  Endpoint Large() { return g_.Const(Tensor(DT_FLOAT, {5000})); }  // Inference leaves it alone.

  TestGraph g_;
  const Endpoint x_ = g_.Add(
      "Placeholder", {},
      {{"dtype", DT_FLOAT}, {"shape", GetParam() ? PartialShape::Scalar() : PartialShape()}});
  Session session_{g_.graph(), {.num_threads = 2}};
  Cancellation stop_;
  int prepared_ = 0;
  std::atomic<int64_t> units_ = 0;
  std::vector<Tensor> out_;
};

TEST_P(PlanningInterrupt, StopsBetweenKernels) {
  const Endpoint y = Chain(g_, x_);
  EXPECT_EQ(RunToCancel(y).code(), absl::StatusCode::kCancelled);
  EXPECT_EQ(prepared_, 0);
  RUNNEL_ASSERT_OK(Run(y));
  ExpectEqual(out_[0], Tensor(2.f));
}

TEST_P(PlanningInterrupt, StopsBetweenFoldedNodes) {
  EXPECT_TRUE(absl::IsCancelled(RunToCancel(g_.Add("Mul", {x_, Chain(g_, Large())}))));
  EXPECT_EQ(prepared_, 0);
}

TEST_P(PlanningInterrupt, StopsInsideAFoldedNodeWhichTheNextPlanFolds) {
  const Endpoint folded =
      Probe(g_, Large(), {.run = [&](internal::KernelContext& c) { LongLoop(c); }});
  const Endpoint y = g_.Add("Mul", {x_, folded});
  EXPECT_TRUE(absl::IsCancelled(RunToCancel(y)));
  EXPECT_LT(units_, 100);
  Profile profile;
  RUNNEL_ASSERT_OK(Run(y, {}, &profile));
  EXPECT_EQ(std::ranges::count(profile.events, "Probe", &Profile::Event::op), 0);
}

TEST_P(PlanningInterrupt, AFoldedKernelCanAsk) {
  absl::Status answer;
  const auto ask = [&](internal::KernelContext& c) { stop_.Cancel(), answer = c.CheckInterrupt(); };
  EXPECT_TRUE(absl::IsCancelled(RunToCancel(Probe(g_, Large(), {.run = ask}))));
  EXPECT_TRUE(absl::IsCancelled(answer));
}

TEST_P(PlanningInterrupt, StopsWhilePacking) {
  const auto pack = [&](internal::KernelSetup& s) {
    return s.Shared<int>("packed", {}, [&] { return LongLoop(s), 0; });
  };
  const Endpoint y = Probe(g_, x_, {.prepare = pack});
  EXPECT_TRUE(absl::IsCancelled(RunToCancel(y)));
  EXPECT_LT(units_.exchange(0), 100);
  RUNNEL_EXPECT_OK(Run(y));
  EXPECT_EQ(units_, 1000);
}

TEST_P(PlanningInterrupt, StopsInTheBodyOfABranch) {
  const Body body = [&](TestGraph& f, const Endpoints& in) { return Endpoints{Chain(f, in[0])}; };
  const Attribute branch = Define(g_, "chain", {DT_FLOAT}, body);
  const Endpoint y = g_.Add(
      "If", {x_, x_},
      {{"then_branch", branch}, {"else_branch", branch}, {"Tout", DataTypeVector{DT_FLOAT}}});
  EXPECT_TRUE(absl::IsCancelled(RunToCancel(y)));
  EXPECT_EQ(prepared_, 0);
  RUNNEL_EXPECT_OK(Run(y));
}

TEST_P(PlanningInterrupt, ADeadlineThatHasPassedLetsNothingBePlanned) {
  const Endpoint y = CountPlans(g_, x_, prepared_);
  EXPECT_TRUE(absl::IsDeadlineExceeded(Run(y, {.deadline = RunOptions::Clock::now()})));
  EXPECT_EQ(prepared_, 0);
}

TEST_P(PlanningInterrupt, NeitherWaitsForNorFailsAnotherThreadThatIsPlanning) {
  std::atomic<int> arrived = 0;
  std::atomic<bool> is_released = false;
  const auto hold = [&]() -> absl::StatusOr<std::shared_ptr<void>> {
    const auto limit = RunOptions::Clock::now() + std::chrono::seconds(20);
    for (++arrived; !is_released && RunOptions::Clock::now() < limit;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    ++arrived;
    return std::make_shared<int>();
  };
  const Endpoint y = Probe(g_, x_, {.prepare = [&](internal::KernelSetup& s) {
                             return s.NodeState(hold).value_or(nullptr);
                           }});
  std::thread patient(
      [&] { RUNNEL_EXPECT_OK(session_.Run({{x_.name(), Tensor(2.f)}}, {y.name()}, {}, nullptr)); });
  while (arrived == 0) std::this_thread::yield();
  const auto soon = RunOptions::Clock::now() + std::chrono::milliseconds(20);
  EXPECT_TRUE(absl::IsDeadlineExceeded(Run(y, {.deadline = soon})));
  EXPECT_EQ(arrived, 1);
  is_released = true;
  patient.join();
}

INSTANTIATE_TEST_SUITE_P(FixedShape, PlanningInterrupt, ::testing::Bool());

}  // namespace
}  // namespace runnel::test
