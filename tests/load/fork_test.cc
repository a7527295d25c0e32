// What the child of a fork() can do with the library.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <optional>
#include <random>
#include <string>
#include <thread>

#include "oneapi/tbb/task_arena.h"
#include "runnel/tests/executor/threaded_graph.h"
#include "runnel/tests/load/live_bytes.h"
#include "runnel/tests/load/probe.h"

namespace runnel::test {
namespace {

class Fork : public ThreadedGraphTest {
 protected:
  bool IsRight(const Session& session) const {
    return Check(session, tasks_).ok() && Check(session, loop_).ok();
  }

  // Whether a child returns true from `work`, and then exits.
  static bool InChild(absl::FunctionRef<bool()> work) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
#ifdef RUNNEL_SANITIZED
      _exit(work() ? 0 : 1);  // What the parent's threads held would count as leaks.
#else
      std::exit(work() ? 0 : 1);
#endif
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
  }

  HelperCheck check_{g_};
  std::optional<Session> session_{std::in_place, g_.graph(), SessionOptions{.num_threads = 3}};
};

TEST_F(Fork, AChildRunsAndDestroysASessionWhoseHelpersWereAwake) {
  for (int i = 0; i < 60; ++i) {
    ASSERT_TRUE(check_.GetsHelp(*session_) && Check(*session_, loop_).ok());
    ASSERT_TRUE(InChild([&] {
      const bool is_right = i % 2 == 0 || IsRight(*session_);
      session_.reset();
      return is_right;
    })) << i;
  }
}

TEST_F(Fork, AChildAndItsChildGetThreadsForOldAndNewSessions) {
  const auto has_threads = [&] {
    const Session fresh(g_.graph(), {.num_threads = 3});
    return check_.GetsHelp(*session_) && check_.GetsHelp(fresh) && IsRight(*session_) &&
           IsRight(fresh);
  };
  ASSERT_TRUE(has_threads());
  EXPECT_TRUE(InChild([&] { return has_threads() && InChild(has_threads) && has_threads(); }));
  EXPECT_TRUE(has_threads());
}

TEST_F(Fork, AChildLeavesTheArenaThatItsParentLent) {
  tbb::task_arena arena(2);
  const Session session(g_.graph(), {.arena = &arena});
  ASSERT_TRUE(check_.GetsHelp(session));
  EXPECT_TRUE(InChild([&] { return check_.GetsHelp(session) && IsRight(session); }));
}

TEST_F(Fork, AChildFindsNoLockHeldByThreadsThatWereRunning) {
  const Endpoint variable =
      g_.Add("VarHandleOp", {}, {{"dtype", DT_FLOAT}, {"shape", PartialShape({1 << 16})}});
  const Endpoint ones = g_.Add("Fill", {g_.Ints({1 << 16}), g_.Scalar(1)});
  const auto run = [&](const Endpoint& target) {
    return session_->Run({}, {}, {target.node->name()}, nullptr).ok();
  };
  const Endpoint add = g_.Add("AssignAddVariableOp", {variable, ones});
  const Endpoint read = g_.Add("ReadVariableOp", {variable}, {{"dtype", DT_FLOAT}});
  ASSERT_TRUE(run(g_.Add("AssignVariableOp", {variable, ones})));
  const std::jthread trainer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(run(add));
  });
  const auto is_whole = [&] {
    std::vector<Tensor> out;
    if (!run(add) || !session_->Run({}, {read.name()}, {}, &out).ok()) return false;
    const auto values = out[0].flat<float>();
    return std::ranges::count(values, values(0)) == 1 << 16 && session_->Close().ok();
  };
  for (int i = 0; i < 10; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    ASSERT_TRUE(InChild(is_whole)) << i;
  }
}

TEST_F(Fork, AChildSearchesWithAPatternThatAnotherThreadWasUsing) {
  // The pattern is too large to copy for each thread. Its automaton has more states than fit RE2's
  // cache, so a search spends most of its time making them, under a lock.
  const std::string pattern = "[ab]*a[ab]{24}|c{1000}d{1000}e{1000}";
  std::minstd_rand random(1);
  Tensor texts(DT_STRING, {1000}), expected(DT_BOOL, {1000});
  for (int i = 0; i < 1000; ++i) {
    std::string& text = texts.flat<std::string>()(i);
    while (text.size() < 64) text += "ab"[random() % 2];
    expected.flat<bool>()(i) = text.end()[-25] == 'a';
  }
  const Endpoint input = g_.Add("Placeholder", {}, {{"dtype", DT_STRING}});
  const Endpoint matches = g_.Add("StaticRegexFullMatch", {input}, {{"pattern", pattern}});
  const auto is_right = [&] {
    std::vector<Tensor> out;
    return session_->Run({{input.name(), texts}}, {matches.name()}, {}, &out).ok() &&
           out[0].tensor_data() == expected.tensor_data();
  };
  ASSERT_TRUE(is_right());
  const std::jthread searcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(is_right());
  });
  for (int i = 0; i < 5; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    ASSERT_TRUE(InChild(is_right)) << i;
  }
}

}  // namespace
}  // namespace runnel::test
