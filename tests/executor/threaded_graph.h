#pragma once

#include <algorithm>
#include <vector>

#include "runnel/simd/cpu/core_speed.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {

// The planner shares a node among threads if it takes long on this CPU. A product with this many
// rows and up to 64 columns is too short for that on any.
inline int64_t RowsOfAShortProduct() {
  return std::max<int64_t>(1,
                           static_cast<int64_t>(internal::simd::Core().flops_per_nanosecond / 8));
}

// A graph with work for both kinds of threading: one large node, and several chains of small ones.
class ThreadedGraphTest : public ::testing::Test {
 protected:
  ThreadedGraphTest() {
    loop_ = g_.Add("MatMul", {g_.Feed({200, 96}), g_.Weights({96, 96})});
    Endpoints towers(4, g_.Feed({RowsOfAShortProduct(), 32}));
    for (Endpoint& top : towers) {
      const Endpoint weights = g_.Weights({32, 32});
      for (int i = 0; i < 240; ++i) top = g_.Add("Tanh", {g_.Add("MatMul", {top, weights})});
    }
    tasks_ = g_.Add("AddN", towers);
    expected_ = g_.Run({loop_, tasks_}, {.num_threads = 1}).value();
  }

  // Whether `fetch`, which is one of the two below, has the bits that one thread gives.
  absl::Status Check(const Session& session, const Endpoint& fetch) const {
    RUNNEL_ASSIGN_OR_RETURN(const Callable call, session.Prepare(g_.feeds(), {fetch}, {}));
    std::vector<Tensor> out;
    RUNNEL_RETURN_IF_ERROR(call.Run(g_.feed_values(), &out));
    const bool is_same = internal::SameBits(out[0], expected_[fetch == tasks_]);
    return is_same ? absl::OkStatus() : absl::InternalError("the results differ");
  }

  TestGraph g_;
  Endpoint loop_, tasks_;

 private:
  std::vector<Tensor> expected_;
};

}  // namespace runnel::test
