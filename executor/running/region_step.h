// Running the regions of graph/region.h.
#pragma once

#include <memory>
#include <vector>

#include "runnel/graph/subgraph.h"

namespace runnel::internal {

class RunContext;
struct PlanOptions;

// Immutable, so concurrent runs share it.
class RegionStep {
 public:
  // The memory in which the bodies run. It serves one run at a time, and is kept for the next.
  struct State {
    virtual ~State() = default;
  };

  virtual ~RegionStep() = default;

  // `state` is null, or came from an earlier call. An error names its node.
  virtual absl::Status Run(absl::Span<const Tensor* const> inputs, absl::Span<Tensor> outputs,
                           std::unique_ptr<State>& state, RunContext& context) const = 0;
};

// Whether the calling thread is so many regions deep that a plan should run in order. Waiting for
// tasks takes much stack, and a thread that waits may begin another deep descent.
bool IsDeepInRegions();

// The step for a node that has a region and inferred shapes.
std::unique_ptr<RegionStep> MakeRegionStep(const Node& node, const std::vector<Feed>& feeds,
                                           PlanOptions options);

}  // namespace runnel::internal
