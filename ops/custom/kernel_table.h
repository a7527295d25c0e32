// The kernels that users have registered. Thread-safe. An op's kernel is looked up when a node is
// first run, so the op and its kernels may be registered in any order.
#pragma once

#include "runnel/ops/custom/register_op.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

void AddUserOp(const std::string& name);
bool IsUserOp(const OpSchema& schema);

void AddUserKernel(KernelRule rule, OpKernelMaker make);

// The OpKernel for a node, in the form that KernelSetup::NodeState keeps.
absl::StatusOr<std::shared_ptr<void>> MakeOpKernel(const std::string& node, const OpSchema& schema,
                                                   const AttrMap& attrs);

// The kernel factory of every user's op.
absl::StatusOr<Kernel> UserKernel(KernelSetup& setup);

}  // namespace runnel::internal
