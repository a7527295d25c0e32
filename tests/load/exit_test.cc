// Using the library while a thread or the process ends.

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "runnel/cc_api/runnel.h"
#include "runnel/testing/expect_status.h"

namespace runnel::test {
namespace {

// Builds and runs ops that use each kind of a thread's working memory, or ends the process.
void Compute() {
  const Scope root = Scope::NewRootScope();
  const auto x = ops::Placeholder(root, DT_FLOAT);
  const auto image = ops::Reshape(root, x, {1, 16, 16, 64});
  const auto square = ops::Reshape(root, x, {128, 128});
  const std::vector<Output> fetches = {
      ops::MatMul(root, square, square),
      ops::Conv2D(root, image, ops::Const(root, 1.f, {3, 3, 64, 64}), {1, 1, 1, 1}, "SAME"),
      ops::DepthwiseConv2dNative(root, image, ops::Const(root, 1.f, {3, 3, 64, 1}), {1, 1, 1, 1},
                                 "SAME"),
      ops::MaxPool(root, image, {1, 3, 3, 1}, {1, 1, 1, 1}, "SAME"),
      ops::TopK(root, square, 3).values};
  const float corners[] = {128, 4 * 64, 4, 1, 1};
  Tensor ones(DT_FLOAT, {128 * 128});
  for (float& element : ones.flat<float>()) element = 1;
  for (const int threads : {1, 2}) {
    std::vector<Tensor> out;
    if (!ClientSession(root, {.num_threads = threads}).Run({{x, ones}}, fetches, &out).ok())
      _exit(2);
    for (size_t i = 0; i < out.size(); ++i) {
      if (!(std::abs(out[i].flat<float>()(0) - corners[i]) < 0.01f)) _exit(3);
    }
  }
}

// Takes over and spoils whatever has been freed, before and after computing.
void ComputeLate() {
  std::vector<std::vector<char>> blocks;
  for (size_t bytes = 1 << 20; bytes >= 16; bytes -= bytes / 8) blocks.emplace_back(bytes, 0x7f);
  Compute();
  for (const auto& block : blocks) {
    if (std::ranges::count(block, 0x7f) != std::ssize(block)) _exit(4);
  }
  std::fputs("computed;", stderr);
}

struct ComputesWhenDestroyed {
  ~ComputesWhenDestroyed() { ComputeLate(); }
};

class Exit : public ::testing::Test {
 protected:
  Exit() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }  // The library's first use is there.
};

TEST_F(Exit, StaticDestructorsAndExitHandlersMayRunGraphs) {
  const auto program = [] {
    static const ComputesWhenDestroyed object;
    std::atexit(ComputeLate);
    Compute();
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "computed;computed;");
}

TEST_F(Exit, AThreadsDestructorsMayRunGraphs) {
  const auto program = [] {
    std::thread([] {
      thread_local const ComputesWhenDestroyed object;
      Compute();
      pthread_key_t key;
      pthread_key_create(&key, [](void*) { ComputeLate(); });
      pthread_setspecific(key, &key);
    }).join();
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "computed;computed;");
}

// exit() flushes streams last of all, when every library's static objects have been destroyed.
TEST_F(Exit, AnotherThreadMayMakeSessionsUntilTheProcessIsGone) {
  const auto program = [] {
    const auto write = [](void*, const char*, size_t size) -> ssize_t {
      std::thread([] { Compute(), std::fputs("computed;", stderr), _exit(0); }).detach();
      sleep(60);
      return size;
    };
    std::fputc('x', fopencookie(nullptr, "w", {.write = write}));
    Compute();
    std::exit(1);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(0), "computed;");
}

TEST_F(Exit, SessionsMayBeMadeWhileOtherThreadsEnd) {
  std::vector<std::jthread> lanes;
  for (int i = 0; i < 3; ++i) {
    lanes.emplace_back([] {
      for (int j = 0; j < 5; ++j) std::thread(Compute).join();
    });
  }
}

}  // namespace
}  // namespace runnel::test
