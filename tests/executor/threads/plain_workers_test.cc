// The threads that stand in for oneTBB's.

#include "runnel/executor/threads/plain_workers.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace runnel::test {
namespace {

using internal::Workers;

// Task i spawns tasks 2i and 2i + 1, and writes a number that follows from its parent's.
struct Tree {
  static void Grow(void* erased, int i) noexcept {
    Tree& tree = *static_cast<Tree*>(erased);
    tree.depths[i] = tree.depths[i / 2] + 1;
    if (2 * i >= std::ssize(tree.depths)) return;
    for (const int child : {2 * i, 2 * i + 1}) tree.workers.Spawn(Grow, erased, child);
  }
  bool IsGrown() const { return std::ranges::count(depths, 8) == 128; }

  Workers& workers;
  std::vector<int> depths = std::vector<int>(256);
};

class PlainWorkers : public ::testing::Test {
 protected:
  PlainWorkers() { EXPECT_TRUE(workers_->Start()); }
  ~PlainWorkers() override { EXPECT_TRUE(workers_->Finish()); }

  const std::unique_ptr<Workers> workers_ = internal::MakePlainWorkers(3);
};

TEST_F(PlainWorkers, EachCallerWaitsForAllItsTasks) {
  const auto call = [&] {
    for (int i = 0; i < 20; ++i) {
      Tree tree{*workers_};
      workers_->Execute([&] { Tree::Grow(&tree, 1); });
      EXPECT_TRUE(tree.IsGrown());
    }
  };
  const std::jthread other(call);
  call();
}

TEST_F(PlainWorkers, AnExceptionComesAfterTheTasks) {
  Tree tree{*workers_};
  const auto work = [&] { Tree::Grow(&tree, 1), throw std::range_error("late"); };
  EXPECT_THROW(workers_->Execute(work), std::range_error);
  EXPECT_TRUE(tree.IsGrown());
}

TEST_F(PlainWorkers, ACallerWorksAloneWhileTheThreadsAreHeld) {
  static std::atomic<int> held;
  held = 0;
  const auto hold = [](void*, int) noexcept {
    for (++held; held > 0;) std::this_thread::yield();
  };
  for (int i = 0; i < 2; ++i) workers_->Spawn(hold, nullptr, i);
  while (held < 2) std::this_thread::yield();
  Tree tree{*workers_};
  workers_->Execute([&] { Tree::Grow(&tree, 1); });
  EXPECT_TRUE(tree.IsGrown());
  held = 0;
}

}  // namespace
}  // namespace runnel::test
