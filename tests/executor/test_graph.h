// Building small graphs for the tests of rewrites and plans. A mistake throws, which fails the
// test.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/executor/session.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::internal {
struct Plan;
}

namespace runnel::test {

class TestGraph {
 public:
  TestGraph();

  // A Placeholder that every run feeds with `value`, or with seeded floats in [-1, 1).
  Endpoint Feed(const Tensor& value);
  Endpoint Feed(const TensorShape& shape);
  Endpoint Const(const Tensor& value);
  Endpoint Weights(const TensorShape& shape, double low = -1, double high = 1);
  Endpoint Scalar(float value) { return Const(Tensor(value)); }
  Endpoint Ints(std::vector<int32_t> values) { return Const(AsTensor<int32_t>(values)); }
  // The first output of a new node that waits for `after`.
  Endpoint Add(absl::string_view op, Endpoints inputs, AttrMap attrs = {},
               std::vector<Node*> after = {});

  const std::shared_ptr<Graph>& graph() const { return graph_; }
  const Endpoints& feeds() const { return feeds_; }
  const std::vector<Tensor>& feed_values() const { return feed_values_; }

  absl::StatusOr<std::vector<Tensor>> Run(const Endpoints& fetches,
                                          const SessionOptions& options = {},
                                          const RunOptions& run_options = {}) const;
  std::shared_ptr<const internal::Plan> PlanFor(const Endpoints& fetches,
                                                const SessionOptions& options) const;

  // The ops that are left after all rewrites, in order and without constants: "_FusedMatMul Relu".
  std::string OptimizedOps(const Endpoints& fetches, bool allows_bfloat16 = false) const;
  // Expects that, and that the rewritten graph gives the plain one's values within `tolerance`.
  void ExpectRewrite(const Endpoints& fetches, absl::string_view ops,
                     double tolerance = 1e-5) const;
  void ExpectSameAsPlain(const Endpoints& fetches, double tolerance = 1e-5) const;

 private:
  std::shared_ptr<Graph> graph_;
  Endpoints feeds_;
  std::vector<Tensor> feed_values_;
};

// Lets oneTBB start this many threads for the rest of the process, whatever cores there are.
inline constexpr int kManyThreads = 8;
void AllowManyThreads();

}  // namespace runnel::test
