// Kernels that are a list of strided copies.
#pragma once

#include <vector>

#include "runnel/ops/compute/strided_copy.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// Where a copy reads: an operand, from the element `offset` on.
struct CopySource {
  enum class Kind { kInput, kOutput, kZero };

  static CopySource Input(int index, int64_t offset = 0) { return {Kind::kInput, index, offset}; }
  // What earlier stages wrote to output 0.
  static CopySource Output(int64_t offset) { return {Kind::kOutput, 0, offset}; }
  // One zero, or an empty string.
  static CopySource Zero() { return {Kind::kZero, 0, 0}; }

  Kind kind;
  int index;
  int64_t offset;
};

// Collects copies of elements of output 0's type. The copies of one stage run together, so they
// must not touch what another of them writes.
class CopyPlan {
 public:
  explicit CopyPlan(KernelSetup& setup);
  ~CopyPlan();

  // Writes output `output`, from its element `offset` on.
  void Add(CopySource source, absl::Span<const CopyAxis> axes, int64_t offset = 0, int output = 0);
  // As Add, with every source stride taken as zero.
  void AddFill(CopySource source, absl::Span<const CopyAxis> axes, int64_t offset = 0);
  // Starts a stage, which runs after all that came before.
  void NextStage();

  // An output that is just one contiguous part of an input becomes a view. Call it once.
  Kernel Finish();

  struct Step;

 private:
  void MakeViews();

  KernelSetup& setup_;
  std::vector<Step> steps_;
  int stage_ = 0;
};

// The strides that read a tensor of this shape as broadcast to `rank` dimensions. Dimensions past
// that rank, which must be 1, are dropped.
Dims StridesToBroadcast(const TensorShape& shape, int rank);

// The kernel of a plan that has just one copy.
Kernel CopyKernel(KernelSetup& setup, CopySource source, absl::Span<const CopyAxis> axes);

}  // namespace runnel::internal
