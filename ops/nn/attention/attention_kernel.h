#pragma once

#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/nn/attention/form.h"

namespace runnel::internal {

// For `entries` matrices of scores, each of `queries` x `keys`.
Kernel AttentionKernel(KernelSetup& s, const AttentionForm& form, size_t entries, size_t queries,
                       size_t keys);

}  // namespace runnel::internal
