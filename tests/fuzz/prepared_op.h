#pragma once

#include <vector>

#include "runnel/executor/callable.h"
#include "runnel/graph/attr.h"

namespace runnel::fuzz {

// One op in a session of its own, which is planned once and run on many inputs.
class PreparedOp {
 public:
  // The first `fed` of `inputs` give only a type. The others are constants.
  PreparedOp(absl::string_view op, int fed, const std::vector<Tensor>& inputs, AttrMap attrs = {});

  // All the op's outputs.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& feeds) const;

 private:
  Callable callable_;
};

}  // namespace runnel::fuzz
