// Work whose cost must grow no faster than its input. linear_work_test.py runs this under
// Callgrind, which counts the instructions of each workload at three sizes.

#include <valgrind/callgrind.h>

#include <iostream>
#include <string>

#include "runnel/cc_api/models/saved_model.h"
#include "runnel/testing/run_op.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using internal::Text;

absl::Status LowerAChainOfSwitches(int size) {
  TestGraph g;
  const Endpoint flag = g.Feed(Tensor(false));
  Endpoint value = g.Feed(Tensor(3.f));
  for (int i = 0; i < size; ++i) value = g.Add("Switch", {value, flag});
  return g.Run({value}, {.num_threads = 1}).status();
}

absl::Status SplitAtALongSeparator(int size) {
  const std::string half(16 * size, 'a');
  return RunOp("StringSplitV2", {AsTensor<std::string>({half + half + "bc"}), Tensor(half + "b")})
      .status();
}

absl::Status LoadManySignatures(int size) {
  MetaGraphDef model;
  for (int i = 0; i < size; ++i) {
    NodeDef& node = *model.mutable_graph_def()->add_node();
    node.set_name(Text("node", i));
    node.set_op("NoOp");
    (*model.mutable_signature_def())[Text("key", i)];
  }
  return LoadMetaGraph(std::move(model), "saved_model.pb").status();
}

// Shows that the test can tell the difference.
absl::Status SplitNaively(int size) {
  const std::string half(16 * size, 'a');
  return (half + half).find(half + "b") == std::string::npos ? absl::OkStatus()
                                                             : absl::InternalError("found");
}

absl::Status Count(const char* name, absl::Status (*workload)(int)) {
  RUNNEL_RETURN_IF_ERROR(workload(1));  // Pays for whatever is set up on first use.
  for (const int size : {500, 1000, 2000}) {
    CALLGRIND_ZERO_STATS;
    RUNNEL_RETURN_IF_ERROR(workload(size));
    CALLGRIND_DUMP_STATS_AT(name);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace runnel::test

int main() {
  using namespace runnel::test;
  absl::Status status = Count("LowerAChainOfSwitches", LowerAChainOfSwitches);
  status.Update(Count("SplitAtALongSeparator", SplitAtALongSeparator));
  status.Update(Count("LoadManySignatures", LoadManySignatures));
  status.Update(Count("SplitNaively", SplitNaively));
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
