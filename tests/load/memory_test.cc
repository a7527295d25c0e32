// The heap does not grow with use. RUNNEL_CASES sets the number of runs; there is a load for each
// thousand of them.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "runnel/cc_api/models/model_export.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/test_tensors.h"
#include "runnel/tests/load/live_bytes.h"
#include "runnel/tests/load/service.h"
#include "runnel/tests/setting.h"

namespace runnel::test {
namespace {

#ifdef RUNNEL_SANITIZED
constexpr int64_t kRuns = 20000;
#else
constexpr int64_t kRuns = 1000000;
#endif

int64_t Runs() { return Setting("RUNNEL_CASES", kRuns); }
int64_t Loads() { return Runs() / 1000; }

// How much the heap grows in each tenth of `count` calls, in the median. A leak shows in every
// tenth, but what is kept once, such as the scratch memory of a thread that starts late, does not.
int64_t SteadyGrowth(int64_t count, const std::function<void(int64_t)>& call) {
  constexpr int kParts = 10;
  std::vector<int64_t> growth(kParts);
  for (int64_t part = 0, i = 0; part < kParts; ++part) {
    const int64_t before = LiveBytes();
    for (; i < count * (part + 1) / kParts && !::testing::Test::HasFailure(); ++i) call(i);
    growth[part] = LiveBytes() - before;
  }
  std::cout << count << " calls; bytes gained in each tenth: " << ::testing::PrintToString(growth)
            << "\n";
  std::ranges::sort(growth);
  return growth[kParts / 2 - 1];
}

// What malloc's caches, which count as live, and helpers that have yet to leave can account for.
constexpr int64_t kNoiseBytes = 4096;

class MemoryTest : public ::testing::Test {
 protected:
  MemoryTest() { AllowThreads(); }

  const SessionOptions options_ = {.num_threads = 2};
  const Scope service_ = BuildService();
  const Tensor x_ = RandomTensor(DT_FLOAT, {97, kFeatures}, 1);
  std::vector<Tensor> out_;
};

TEST_F(MemoryTest, TheMeasureSeesALeakOfSixteenBytesACall) {
  std::vector<std::vector<char>> kept(kRuns);
  EXPECT_GT(SteadyGrowth(kRuns, [&](int64_t i) { kept[i].resize(16); }), kNoiseBytes);
}

TEST_F(MemoryTest, IsFlatOverManyRuns) {
  const Session session(service_.graph_as_shared_ptr(), options_);
  RUNNEL_ASSERT_OK(session.Run({}, {}, {"initialize"}, nullptr));
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Callable light,
      session.Prepare({{"n"}, {"triangle", "quotient", "text", "doubled"}, {"set_level"}}));
  const auto run = [&](int64_t i) {
    const Tensor n(static_cast<int32_t>(i % 4));
    if (i % 100 != 1) {
      ASSERT_EQ(light.Run({n}, &out_).ok(), i % 4 != 0);
    } else if (i % 400 == 1) {
      RUNNEL_ASSERT_OK(session.Run({{"x", x_}, {"n", n}}, {"towers", "recurrent"}, {}, &out_));
    } else if (i % 400 == 101) {
      RUNNEL_ASSERT_OK(session.Run({{"x", x_}}, {"chain"}, {}, &out_));
    } else if (i % 400 == 201) {
      RUNNEL_ASSERT_OK(session.Run({{"n", n}}, {"found", "counted"}, {"insert", "count"}, &out_));
    } else {
      RUNNEL_ASSERT_OK(session.Run({{"n", Tensor(static_cast<int32_t>(i % 997))}},
                                   {"ones", "noise"}, {}, &out_));
    }
  };
  EXPECT_LE(SteadyGrowth(Runs(), run), kNoiseBytes);
}

TEST_F(MemoryTest, IsFlatOverLoadsOfAGraph) {
  GraphDef graph;
  RUNNEL_ASSERT_OK(service_.ToGraphDef(&graph));
  const auto load = [&](int64_t) {
    Session session(options_);
    RUNNEL_ASSERT_OK(session.Create(graph));
    RUNNEL_ASSERT_OK(session.Run({}, {}, {"initialize"}, nullptr));
    RUNNEL_ASSERT_OK(session.Run({{"x", x_}}, {"chain"}, {}, &out_));
    RUNNEL_ASSERT_OK(session.Run({{"x", x_}, {"n", Tensor(1)}},
                                 {"towers", "recurrent", "doubled", "found"}, {"insert"}, &out_));
  };
  // Each of oneTBB's threads fills its caches only once it has helped a number of sessions.
  for (int64_t i = 0; i < Loads(); ++i) load(i);
  EXPECT_LE(SteadyGrowth(Loads(), load), kNoiseBytes);
}

TEST_F(MemoryTest, IsFlatOverLoadsOfASavedModel) {
  const std::string folder = std::filesystem::path(::testing::TempDir()) / "runnel-memory-model";
  const ClientSession trained(service_);
  RUNNEL_ASSERT_OK(
      trained.session().Run({{"n", Tensor(3)}}, {}, {"initialize", "insert"}, nullptr));
  ExportedSignature signature;
  for (const char* name : {"x", "n"}) signature.inputs[name] = service_.FindOutput(name);
  for (const char* name : {"towers", "triangle", "doubled", "found"}) {
    signature.outputs[name] = service_.FindOutput(name);
  }
  RUNNEL_ASSERT_OK(ExportSavedModel(trained, folder, {signature}));
  const auto load = [&](int64_t) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto model, LoadSavedModel(folder, {.session = options_}));
    RUNNEL_ASSERT_OK_AND_ASSIGN(auto outputs, model.Run({{"x", x_}, {"n", Tensor(4)}}));
    ASSERT_EQ(outputs["found"].flat<int32_t>()(0), 3);
  };
  for (int64_t i = 0; i < Loads(); ++i) load(i);  // For oneTBB's caches, as above.
  EXPECT_LE(SteadyGrowth(Loads(), load), kNoiseBytes);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace runnel::test
