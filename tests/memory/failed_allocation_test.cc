// Makes one call of operator new fail, each in turn. The work must give an error or its right
// answer, and succeed when it is tried again.

#include <atomic>
#include <cstdlib>
#include <new>

#include "absl/base/config.h"
#include "runnel/cc_api/saved_model.h"
#include "runnel/graph/import.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/tests/executor/test_graph.h"
#include "runnel/tests/setting.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/lsan_interface.h>
#endif

namespace {

std::atomic<int64_t> allocations_until_failure = -1;

}  // namespace

void* operator new(size_t bytes) {
  void* const memory = allocations_until_failure-- == 0 ? nullptr : std::malloc(bytes);
  if (!memory) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace runnel::test {
namespace {

// Calls `work` with its allocation number `which` failing. Null if it makes no more than that.
template <typename Work>
std::optional<absl::Status> WithFailure(int64_t which, Work work) {
  allocations_until_failure = which;
  absl::Status status = work();
  if (allocations_until_failure.exchange(-1) >= 0) return std::nullopt;
  EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << which << ": " << status;
  return status;
}

// The step between the allocations that fail, so that about RUNNEL_CASES of them do.
template <typename Work>
int64_t StrideFor(Work work) {
  RUNNEL_EXPECT_OK(work());  // What is made once in a process, such as the registry.
  allocations_until_failure = -1;
  RUNNEL_EXPECT_OK(work());
  return -allocations_until_failure / Setting("RUNNEL_CASES", 100) + 1;
}

struct Model {
  Model() {
    const Endpoint x = g.Feed({64, 64});
    const Endpoint layer = g.Add(
        "Relu", {g.Add("BiasAdd", {g.Add("MatMul", {x, g.Weights({64, 256})}), g.Weights({256})})});
    const Endpoint best = g.Add("ArgMax", {layer, g.Const(Tensor(1))});
    const Endpoint names = g.Add("AsString", {g.Add("Unique", {best})});
    fetches = {layer.name(), g.Add("StringJoin", {names, names}).name()};
    feeds = {{x.name(), g.feed_values()[0]}};
    g.graph()->ToGraphDef(&graph_def);
    RUNNEL_EXPECT_OK(Session(g.graph()).Run(feeds, fetches, {}, &expected));
  }

  void ExpectRight(const std::vector<Tensor>& outputs) const {
    ASSERT_EQ(outputs.size(), 2);
    ExpectClose(outputs[0], expected[0], 1e-5, 1e-5);
    ExpectEqual(outputs[1], expected[1]);
  }
  void ExpectWorks(const Session& session) const {
    std::vector<Tensor> outputs;
    RUNNEL_ASSERT_OK(session.Run(feeds, fetches, {}, &outputs));
    ExpectRight(outputs);
  }

  TestGraph g;
  GraphDef graph_def;
  Session::NamedTensors feeds;
  std::vector<std::string> fetches;
  std::vector<Tensor> expected;
};

TEST(FailedAllocation, InAFirstRunLeavesTheSessionWorking) {
  const Model model;
  for (const int threads : {1, 4}) {
    int64_t which = 0;
    for (;; ++which) {
      const Session session(model.g.graph(), {.num_threads = threads});
      std::vector<Tensor> outputs;
      const auto status =
          WithFailure(which, [&] { return session.Run(model.feeds, model.fetches, {}, &outputs); });
      if (!status) break;
      if (status->ok()) model.ExpectRight(outputs);
      model.ExpectWorks(session);
      ASSERT_FALSE(HasFailure()) << "allocation " << which;
    }
    EXPECT_GT(which, 100);
  }
}

TEST(FailedAllocation, InCreateLeavesTheSessionEmpty) {
  const Model model;
  int64_t which = 0;
  for (;; ++which) {
    Session session;
    GraphDef copy = model.graph_def;
    const auto status = WithFailure(which, [&] { return session.Create(std::move(copy)); });
    if (!status) break;
    if (!status->ok()) {
      RUNNEL_ASSERT_OK(session.Create(model.graph_def));
    }
    model.ExpectWorks(session);
    ASSERT_FALSE(HasFailure()) << "allocation " << which;
  }
  EXPECT_GT(which, 20);
}

// These have calls, loops, lists, variables and tables.
class FailedAllocationInModel : public ::testing::TestWithParam<const char*> {};

TEST_P(FailedAllocationInModel, LeavesItWorking) {
  const auto load = [&] {
    return LoadSavedModel(internal::Text("tests/conformance/models/", GetParam(), "/saved_model"))
        .value();
  };
  const SavedModelBundleLite first = load();
  Session::NamedTensors inputs;
  for (const auto& [key, info] : first.GetSignatures().at("serving_default").inputs()) {
    Dims sizes = PartialShape(info.tensor_shape()).dim_sizes();
    std::ranges::replace(sizes, -1, 2);
    inputs.emplace_back(key, IotaTensor(info.dtype(), sizes));
  }
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto expected, first.Run(inputs));
  const int64_t stride = StrideFor([&] { return load().Run(inputs).status(); });
  for (int64_t which = 0;; which += stride) {
    const SavedModelBundleLite model = load();
    const auto run = [&] {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
      // A call copies its function's nodes, and Protocol Buffers loses a message that it fails to
      // finish copying.
      const __lsan::ScopedDisabler expects_leaks;
#endif
      return model.Run(inputs).status();
    };
    if (!WithFailure(which, run)) break;
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs, model.Run(inputs));
    for (const auto& [key, value] : expected) {
      DataTypeIsFloating(value.dtype()) ? ExpectClose(outputs.at(key), value, 1e-5, 1e-5)
                                        : ExpectEqual(outputs.at(key), value);
    }
    ASSERT_FALSE(HasFailure()) << "allocation " << which;
  }
}

INSTANTIATE_TEST_SUITE_P(Saved, FailedAllocationInModel,
                         ::testing::Values("keras_lstm_save", "tables"));

}  // namespace
}  // namespace runnel::test
