// Runs an op's float kernel on half and bfloat16 tensors: see OpBuilder::ComputesInFloat.
#pragma once

#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {

// Sets the float tensor `wide`, which has the shape of `narrow`. That may also be of int8.
void WidenInto(const Tensor& narrow, Tensor& wide);
// The same into a new tensor.
absl::StatusOr<Tensor> FloatCopy(const Tensor& narrow);
// A float copy of a tensor of half or bfloat16. Any other is returned as it is.
absl::StatusOr<Tensor> Widen(const Tensor& tensor);
// The float copy of a narrow constant that all kernels of the session share.
absl::StatusOr<std::shared_ptr<const Tensor>> SharedWidened(KernelSetup& s, const Tensor& narrow);

bool NeedsFloatAdapter(const KernelRequest& request);

// Gives `prepared`, whose outputs are described already, its kernel.
absl::Status MakeFloatAdapter(const KernelRequest& request, PreparedKernel& prepared);

}  // namespace runnel::internal
