#pragma once

#include <memory>
#include <vector>

#include "runnel/graph/graph.h"
#include "runnel/ops/kernel_cache.h"
#include "runnel/testing/run_op.h"

namespace runnel::internal {

// One node in a graph of its own. Its kernels keep their state from run to run.
class LoneNode {
 public:
  absl::Status Build(absl::string_view name, absl::string_view op,
                     const std::vector<test::KnownInput>& inputs, const AttrMap& attrs);

  // These need a successful Build.
  const Node& node() const { return *node_; }
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs, test::Inputs given);

  KernelCache& cache() { return cache_; }

 private:
  absl::StatusOr<Node*> AddInput(const test::KnownInput& input);
  absl::Status Compute(absl::Span<const Tensor> inputs, test::Inputs given,
                       std::vector<Tensor>& outputs);

  std::unique_ptr<Graph> graph_;
  Node* node_ = nullptr;
  KernelCache cache_;
};

}  // namespace runnel::internal
