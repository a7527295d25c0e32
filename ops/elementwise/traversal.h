// How every element-wise kernel broadcasts its inputs and splits its work.
#pragma once

#include <memory>
#include <vector>

#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/elementwise/interpreter.h"

namespace runnel::internal {

// Feeds an element-wise loop with runs of its inputs. Long runs are read where they lie. Where they
// would be short, broadcast inputs are first spread over blocks that fit the L1 cache, so a loop
// always gets many elements at a time.
class Traversal {
 public:
  // Computes `count` results from a run of each input, or from one element of a scalar input.
  using Loop = absl::FunctionRef<void(const void* const* inputs, void* output, size_t count)>;

  struct Options {
    // Whether the loop heeds scalar_inputs(). A loop over strings must.
    bool takes_scalars = false;
    double nanoseconds_each = 0.5;
    // The shapes to broadcast for the first inputs, if they are not their own.
    std::vector<TensorShape> shapes;
  };

  // Also lets the output take the place of an input. There may be up to simd::kMaxInputs inputs.
  Traversal(KernelSetup& setup, Options options);

  // Bit i is set if the loop gets a single element of input i for all its results.
  uint32_t scalar_inputs() const { return scalar_inputs_; }

  // The kernel that runs `loop`, which is callable as a Loop.
  template <typename Callable>
  Kernel Bind(Callable loop) && {
    if (!is_one_call_) {
      return [traversal = std::move(*this), loop = std::move(loop)](KernelContext& context) {
        traversal.Run(context, loop);
      };
    }
    // Small kernels are many, so their fixed cost matters.
    return [num_inputs = static_cast<int>(inputs_.size()), count = count_,
            loop = std::move(loop)](KernelContext& context) {
      const void* inputs[simd::kMaxInputs];
      for (int i = 0; i < num_inputs; ++i) inputs[i] = context.input(i);
      loop(inputs, context.output(), count);
    };
  }

  void Run(KernelContext& context, Loop loop) const;

 private:
  struct Input {
    DataType type;
    int element_bytes;
    // Where the input is spread over blocks: its own runs, the number of results after which its
    // elements come round again, and the place of its block in the thread's scratch memory.
    std::shared_ptr<const BroadcastRuns> runs;
    int64_t period = 0;
    size_t block_offset = 0;
  };

  void PlanBlocks(const TensorShape& output, absl::Span<const TensorShape> shapes);
  void RunByRuns(KernelContext& context, Loop loop, int64_t begin, int64_t end) const;
  void RunByBlocks(KernelContext& context, Loop loop, int64_t begin, int64_t end) const;

  std::vector<Input> inputs_;
  std::shared_ptr<const BroadcastRuns> runs_;  // Null if the work goes by blocks.
  int64_t count_;
  int64_t unit_;  // The results that one unit of parallel work gives.
  int output_bytes_;
  double nanoseconds_each_;
  size_t block_bytes_ = 0;
  uint32_t scalar_inputs_ = 0;
  bool is_one_call_ = false;
};

}  // namespace runnel::internal
