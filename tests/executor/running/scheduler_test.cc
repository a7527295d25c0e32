// Threads, tasks, deadlines and failing kernels, through ops whose behaviour a test supplies.

#include <atomic>
#include <cfenv>
#include <random>
#include <set>
#include <thread>

#include "oneapi/tbb/task_arena.h"
#include "runnel/executor/planning/plan.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using Clock = RunOptions::Clock;
using Behaviour = std::function<absl::Status(internal::KernelContext&)>;
using std::chrono::milliseconds;

class SchedulerTest : public ::testing::TestWithParam<int> {
 protected:
  static void SetUpTestSuite() {
    GlobalOpRegistry()
        .Define("Act")
        .Output("done: bool")
        .Attr("part: int")
        .Stateful()
        .Shape(internal::ScalarShape)
        .Kernel([](internal::KernelSetup& s) {
          s.UseTensors();
          return [part = s.attr("part").Int()](internal::KernelContext& c) {
            RUNNEL_RETURN_IF_ERROR(c.set_output(0, Tensor(true)));
            return behaviours_[part](c);
          };
        });
  }

  // A node that the planner takes to be slow.
  Endpoint Act(Behaviour behaviour, std::vector<Node*> after = {}) {
    behaviours_.push_back(std::move(behaviour));
    return g_.Add("Act", {}, {{"part", behaviours_.size() - 1}}, std::move(after));
  }
  absl::Status Run(const Endpoints& fetches, const RunOptions& options = {}) {
    return g_.Run(fetches, {.num_threads = GetParam()}, options).status();
  }

  // Waits until `count` threads have come here, which they can only if they run at once.
  bool Meet(int count) {
    ++arrived_;
    const auto limit = Clock::now() + std::chrono::seconds(30);
    while (arrived_ < count && Clock::now() < limit) std::this_thread::sleep_for(milliseconds(1));
    return arrived_ >= count;
  }

  static inline std::vector<Behaviour> behaviours_;
  TestGraph g_;
  std::atomic<int> arrived_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Threads, SchedulerTest, ::testing::Values(1, 2, 4, kManyThreads));

TEST_P(SchedulerTest, IndependentNodesRunAtOnce) {
  Endpoints nodes;
  for (int i = 0; i < GetParam(); ++i) {
    nodes.push_back(Act([&](internal::KernelContext&) {
      return Meet(GetParam()) ? absl::OkStatus() : InvalidArgument("alone");
    }));
  }
  RUNNEL_EXPECT_OK(Run(nodes));
}

TEST_P(SchedulerTest, ALargeLoopUsesEveryThreadAndNoMoreInRunAfterRun) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  const Endpoint loop = Act([&](internal::KernelContext& c) {
    c.ParallelFor(1000, 1e6, [&](int64_t, int64_t) {
      std::unique_lock lock(mutex);
      const bool is_new = threads.insert(std::this_thread::get_id()).second;
      lock.unlock();
      EXPECT_TRUE(!is_new || Meet(GetParam()));
    });
    return absl::OkStatus();
  });
  const Session sessions[] = {Session(g_.graph(), {.num_threads = GetParam()}),
                              Session(g_.graph(), {.num_threads = GetParam()})};
  for (const int turn : {0, 0, 1, 0, 1, 1}) {
    threads.clear();
    arrived_ = 0;
    RUNNEL_EXPECT_OK(sessions[turn].Run({}, {loop.name()}, {}, nullptr));
    EXPECT_EQ(threads.size(), GetParam());
    EXPECT_TRUE(threads.contains(std::this_thread::get_id()));
  }
}

TEST_P(SchedulerTest, LoopsCoverEachUnitOnceAlsoWhenNested) {
  const auto loops = [](internal::KernelContext& c) {
    for (int64_t count = 0; count < 300; count += 7) {
      std::vector<std::atomic<int>> visits(count * 3);
      c.ParallelFor(count, 5000, [&](int64_t begin, int64_t end) {
        c.ParallelFor(3 * (end - begin), 5000, [&](int64_t first, int64_t last) {
          for (int64_t i = first; i < last; ++i) ++visits[3 * begin + i];
        });
      });
      EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), 3 * count);
    }
    return absl::OkStatus();
  };
  RUNNEL_EXPECT_OK(Run({Act(loops)}));
  RUNNEL_EXPECT_OK(Run({Act(loops), Act(loops), Act(loops)}));
}

TEST_P(SchedulerTest, ControlEdgesOrderNodes) {
  constexpr int kCount = 200;
  std::mt19937 random(1);
  std::vector<std::atomic<bool>> done(kCount);
  Endpoints nodes;
  for (int i = 0; i < kCount; ++i) {
    const int a = i > 3 ? static_cast<int>(random() % i) : -1;
    const int b = i > 3 ? static_cast<int>(random() % i) : -1;
    std::vector<Node*> after;
    if (a >= 0) after = {nodes[a].node, g_.Add("NoOp", {}, {}, {nodes[b].node}).node};
    nodes.push_back(Act(
        [&done, i, a, b](internal::KernelContext&) {
          EXPECT_TRUE(a < 0 || (done[a] && done[b]));
          EXPECT_FALSE(done[i].exchange(true));
          return absl::OkStatus();
        },
        after));
  }
  RUNNEL_EXPECT_OK(Run(nodes));
  EXPECT_EQ(std::count(done.begin(), done.end(), true), kCount);
}

TEST_P(SchedulerTest, AFailingOrThrowingKernelEndsOnlyItsRun) {
  Behaviour fault;
  const Endpoint faulty =
      Act([&](internal::KernelContext& c) { return fault ? fault(c) : absl::OkStatus(); });
  const auto count = [&](internal::KernelContext&) { return ++arrived_, absl::OkStatus(); };
  const Endpoints fetches = {Act(count, {faulty.node}),
                             Act([](internal::KernelContext&) { return absl::OkStatus(); })};
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Callable call,
      Session(g_.graph(), {.num_threads = GetParam()}).Prepare({}, fetches, {}));
  const Behaviour faults[] = {
      [](internal::KernelContext&) { return InvalidArgument("no luck"); },
      [](internal::KernelContext&) -> absl::Status { throw std::runtime_error("no luck"); },
      [](internal::KernelContext& c) {
        c.ParallelFor(100, 1e5, [](int64_t, int64_t end) {
          if (end == 100) throw std::runtime_error("no luck");
        });
        return absl::OkStatus();
      }};
  std::vector<Tensor> out;
  for (const Behaviour& next : faults) {
    fault = next;
    RUNNEL_EXPECT_ERROR(call.Run({}, &out), faulty.node->name(), "no luck");
    EXPECT_TRUE(out.empty());
    fault = nullptr;
    RUNNEL_EXPECT_OK(call.Run({}, &out));
  }
  EXPECT_EQ(arrived_, std::ssize(faults));
}

TEST_P(SchedulerTest, CancellationStopsTheRunBetweenNodes) {
  Cancellation cancellation;
  const Endpoint first =
      Act([&](internal::KernelContext&) { return cancellation.Cancel(), absl::OkStatus(); });
  const Endpoint second =
      Act([](internal::KernelContext&) { return InvalidArgument("ran"); }, {first.node});
  EXPECT_TRUE(absl::IsCancelled(Run({second}, {.cancellation = &cancellation})));
}

TEST_P(SchedulerTest, ADeadlineStopsTheRunInsideALongLoop) {
  constexpr int kUnits = 100000;
  const Endpoint slow = Act([&](internal::KernelContext& c) {
    c.ParallelFor(kUnits, 1e6, [&](int64_t begin, int64_t end) {
      arrived_ += static_cast<int>(end - begin);
      std::this_thread::sleep_for(milliseconds(end - begin));
    });
    return absl::OkStatus();
  });
  EXPECT_TRUE(absl::IsDeadlineExceeded(Run({slow}, {.deadline = Clock::now() + milliseconds(30)})));
  EXPECT_LT(arrived_, kUnits / 10);
  EXPECT_TRUE(absl::IsDeadlineExceeded(Run({g_.Scalar(1)}, {.deadline = Clock::now()})));
}

TEST_P(SchedulerTest, WorkRunsInTheCallersArena) {
  tbb::task_arena arena(GetParam());
  const auto look = [&](internal::KernelContext& c) {
    EXPECT_EQ(tbb::this_task_arena::max_concurrency(), GetParam());
    EXPECT_EQ(c.num_threads(), GetParam());
    return absl::OkStatus();
  };
  RUNNEL_EXPECT_OK(g_.Run({Act(look)}, {.arena = &arena}));
  RUNNEL_EXPECT_OK(g_.Run({Act(look), Act(look), Act(look)}, {.arena = &arena}));
}

// A kernel may hold a lock, such as a variable's, for which all the arena's threads are waiting.
TEST_P(SchedulerTest, ARunThatHoldsEveryThreadDelaysNoOther) {
  const int threads = GetParam();
  Endpoints holders;
  for (int i = 0; i < threads; ++i) {
    holders.push_back(Act([&](internal::KernelContext&) {
      return Meet(threads + 1) ? absl::OkStatus() : InvalidArgument("never released");
    }));
  }
  const auto loop = [](internal::KernelContext& c) {
    return c.ParallelFor(100, 1e5, [](int64_t, int64_t) {}), absl::OkStatus();
  };
  const std::string a = Act(loop).name(), b = Act(loop).name();
  const Session session(g_.graph(), {.num_threads = threads});
  const std::jthread holder(
      [&] { RUNNEL_EXPECT_OK(session.Prepare({}, holders, {})->Run({}, nullptr)); });
  while (arrived_ < threads) std::this_thread::sleep_for(milliseconds(1));
  RUNNEL_EXPECT_OK(session.Run({}, {a}, {}, nullptr));
  RUNNEL_EXPECT_OK(session.Run({}, {a, b}, {}, nullptr));
  ++arrived_;
}

TEST_P(SchedulerTest, ACallerThatWaitsInAFullArenaDoesNotTakeOnAnotherRun) {
  const int threads = GetParam();
  const std::thread::id caller = std::this_thread::get_id();
  Endpoints holders;
  for (int i = 0; i < threads; ++i) {
    holders.push_back(Act([&](internal::KernelContext&) {
      EXPECT_TRUE(Meet(threads));
      if (std::this_thread::get_id() != caller) std::this_thread::sleep_for(milliseconds(50));
      return absl::OkStatus();
    }));
  }
  const Endpoint other = Act([&](internal::KernelContext&) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    return Tensor::Allocate(DT_FLOAT, {1 << 20}).status();
  });
  tbb::task_arena arena(threads);
  arena.initialize();
  const Session session(g_.graph(), {.arena = &arena, .memory_limit = 1 << 20});
  const Callable call = session.Prepare({}, {other}, {}).value();
  const std::jthread latecomer([&] {
    while (arrived_ < threads) std::this_thread::sleep_for(milliseconds(1));
    RUNNEL_EXPECT_ERROR(call.Run({}, nullptr), "memory limit");  // On whichever thread it runs.
  });
  RUNNEL_EXPECT_OK(session.Prepare({}, holders, {})->Run({}, nullptr));
}

float OnePlusALittle() {
  volatile float one = 1;
  return one + 1e-10f;
}

TEST_P(SchedulerTest, EveryThreadRoundsAsTheCallerDoes) {
  float wanted = 0;
  const auto look = [&] {
    EXPECT_EQ(OnePlusALittle(), wanted);
    EXPECT_TRUE(Meet(GetParam()));
  };
  Endpoints tasks;
  for (int i = 0; i < GetParam(); ++i) {
    tasks.push_back(Act([&](internal::KernelContext&) { return look(), absl::OkStatus(); }));
  }
  const Endpoint loop = Act([&](internal::KernelContext& c) {
    return c.ParallelFor(GetParam(), 1e6, [&](int64_t, int64_t) { look(); }), absl::OkStatus();
  });
  const Session session(g_.graph(), {.num_threads = GetParam()});
  for (const int rounding : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(rounding);
    wanted = OnePlusALittle();
    for (const Endpoints& fetches : {tasks, Endpoints{loop}}) {
      arrived_ = 0;
      RUNNEL_EXPECT_OK(session.Prepare({}, fetches, {})->Run({}, nullptr));
      EXPECT_EQ(OnePlusALittle(), wanted);
    }
  }
}

TEST_P(SchedulerTest, ManyCallersShareOneSession) {
  const Endpoint x = g_.Add("Placeholder", {}, {{"dtype", DT_FLOAT}});
  Endpoints towers;
  for (int i = 0; i < 4; ++i)
    towers.push_back(g_.Add("Softmax", {g_.Add("MatMul", {x, g_.Weights({96, 96})})}));
  const std::string y = g_.Add("AddN", towers).name();
  const Session session(g_.graph(), {.num_threads = GetParam()});
  const Session reference(g_.graph(), {.num_threads = 1});
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([&, caller] {
      for (int i = 0; i < 20; ++i) {
        const Tensor input = RandomTensor(DT_FLOAT, {1 + (caller + i) % 5 * 40, 96}, caller);
        std::vector<Tensor> got;
        std::vector<Tensor> want;
        RUNNEL_ASSERT_OK(session.Run({{x.name(), input}}, {y}, {}, &got));
        RUNNEL_ASSERT_OK(reference.Run({{x.name(), input}}, {y}, {}, &want));
        ASSERT_TRUE(got[0].tensor_data() == want[0].tensor_data());
      }
    });
  }
}

}  // namespace
}  // namespace runnel::test
