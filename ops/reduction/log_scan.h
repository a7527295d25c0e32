// The running logarithm of a sum of exponentials.
#pragma once

#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// The kernel of CumulativeLogsumexp, for float and double.
absl::StatusOr<Kernel> LogSumExpScan(KernelSetup& s);

}  // namespace runnel::internal
