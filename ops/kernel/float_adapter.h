// Runs an op's float kernel on half and bfloat16 tensors: see OpBuilder::ComputesInFloat.
#pragma once

#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {

bool NeedsFloatAdapter(const KernelRequest& request);

// Gives `prepared`, whose outputs are described already, its kernel.
absl::Status MakeFloatAdapter(const KernelRequest& request, PreparedKernel& prepared);

}  // namespace runnel::internal
