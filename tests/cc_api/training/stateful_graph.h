#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/training/variables.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {

// A graph, and one session that keeps its state.
class StatefulGraph : public ::testing::Test {
 protected:
  Output Add(absl::string_view op, const InputList& inputs, const AttrMap& attrs = {}) {
    return AddOp(root, op, inputs, attrs).output(0);
  }
  Output Placeholder(DataType type) { return Add("Placeholder", {}, {{"dtype", type}}); }

  absl::Status Do(const Output& node, const ClientSession::FeedType& feeds = {}) const {
    return session.Run(feeds, {}, {node.op()}, nullptr);
  }
  absl::Status Initialize() { return Do(InitializeVariables(root).output(0)); }
  absl::StatusOr<Tensor> Get(const Output& output,
                             const ClientSession::FeedType& feeds = {}) const {
    std::vector<Tensor> outputs;
    RUNNEL_RETURN_IF_ERROR(session.Run(feeds, {output}, &outputs));
    return outputs.at(0);
  }

  // Calls each of `jobs` so many times, on a thread of its own.
  static void Concurrently(int times, const std::vector<std::function<void()>>& jobs) {
    std::vector<std::jthread> threads;
    for (const auto& job : jobs) {
      threads.emplace_back([&job, times] {
        for (int i = 0; i < times; ++i) job();
      });
    }
  }

  const Scope root = Scope::NewRootScope();
  const ClientSession session{root};
};

}  // namespace runnel::test
