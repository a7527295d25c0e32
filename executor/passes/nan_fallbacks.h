// A FakeQuant op hands on a NaN, but the codes that a layer takes in its place cannot hold one. So
// the floats are searched where they become codes, and a run that finds a NaN computes its results
// again, in float, in a branch that is not even planned before then.
#pragma once

#include <memory>
#include <vector>

#include "runnel/executor/passes/rewriter.h"
#include "runnel/graph/region.h"

namespace runnel::internal {

class NanFallbacks {
 public:
  // Before any layer takes codes: routes what follows from FakeQuant ops through branches that can
  // compute it as it is written. The subgraph must have no Rewriter meanwhile.
  explicit NanFallbacks(Subgraph& subgraph);

  // After that: gives each branch its condition, or removes it if no NaN can be lost before it.
  void Connect(Rewriter& rewriter) const;

 private:
  std::vector<std::shared_ptr<const Region>> branches_;
};

}  // namespace runnel::internal
