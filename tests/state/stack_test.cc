// A body is planned and run by whichever thread reaches it, which may be one of oneTBB's.

#include <pthread.h>

#include "runnel/cc_api/control_flow.h"
#include "tests/state/stateful_graph.h"

namespace runnel::test {
namespace {

// oneTBB gives its threads 4 MB, and lets one take a new task while half of that is left.
constexpr size_t kStackBytes = 2 << 20;
constexpr int kMaxNesting = 100;

// Loops of one iteration, one inside another, each of which adds 1 to `x`.
Output Nest(const Scope& scope, const Output& x, int depth) {
  if (depth == 0) return x;
  return While(
      scope, {true, x}, [](const Scope&, const OutputList& v) { return v[0]; },
      [&](const Scope& s, const OutputList& v) {
        return OutputList{AddOp(s, "LogicalNot", {v[0]}).output(0),
                          Nest(s, AddOp(s, "AddV2", {v[1], 1}).output(0), depth - 1)};
      })[1];
}

using Stacks = StatefulGraph;

TEST_F(Stacks, OfOneTbbsThreadsHoldTheDeepestNesting) {
  const Output x = Add("Placeholder", {}, {{"dtype", DT_INT32}, {"shape", TensorShape()}});
  RUNNEL_ASSERT_OK_AND_ASSIGN(Callable call, session.Prepare({x}, {Nest(root, x, kMaxNesting)}));
  const auto run = [](void* callable) -> void* {
    std::vector<Tensor> out;
    RUNNEL_EXPECT_OK(static_cast<Callable*>(callable)->Run({Tensor(0)}, &out));
    for (const Tensor& sum : out) ExpectEqual(sum, Tensor(kMaxNesting));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, kStackBytes), 0);
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &call), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace runnel::test
