// Runs an op's float kernel on half and bfloat16 tensors: see OpBuilder::ComputesInFloat.
#pragma once

#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {

// Sets the float tensor `wide`, which has the shape of `narrow`.
void WidenInto(const Tensor& narrow, Tensor& wide);
// A float copy of a narrow tensor. Any other is returned as it is.
absl::StatusOr<Tensor> Widen(const Tensor& tensor);
// The float copy of a narrow constant that all kernels of the session share.
absl::StatusOr<std::shared_ptr<const Tensor>> SharedWidened(KernelSetup& s, const Tensor& narrow);

bool NeedsFloatAdapter(const KernelRequest& request);

// Gives `prepared`, whose outputs are described already, its kernel.
absl::Status MakeFloatAdapter(const KernelRequest& request, PreparedKernel& prepared);

}  // namespace runnel::internal
