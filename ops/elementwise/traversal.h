// How every element-wise kernel broadcasts its inputs and splits its work.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/elementwise/spreader.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/elementwise/interpreter.h"

namespace runnel::internal {

// Feeds an element-wise loop with runs of a kernel's inputs, of which there may be up to
// simd::kMaxInputs. Long runs are read where they lie. Where they would be short, broadcast inputs
// are first spread over blocks that fit the L1 cache, so a loop always gets many elements at a
// time.
class Traversal {
 public:
  // Computes `count` results from a run of each input, or from one element of a scalar input.
  using Loop = absl::FunctionRef<void(const void* const* inputs, void* output, size_t count)>;

  // The results are the kernel's output. `shapes` are those to broadcast for the first inputs, if
  // they are not their own.
  Traversal(const KernelSetup& setup, double nanoseconds_each, std::vector<TensorShape> shapes = {})
      : Traversal(setup, setup.output(0), setup.output_type(0), nanoseconds_each,
                  std::move(shapes)) {}
  // The results have this shape and type, and the kernel gets them from Compute.
  Traversal(const KernelSetup& setup, const TensorShape& shape, DataType type,
            double nanoseconds_each, std::vector<TensorShape> shapes = {});

  absl::InlinedVector<DataType, 8> input_types() const;
  // Bit i is set if the loop gets a single element of input i for all its results.
  uint32_t scalar_inputs() const { return scalar_inputs_; }
  // Of one result, with the time to read its inputs.
  double nanoseconds_each() const { return nanoseconds_each_; }
  // Of all results, as KernelSetup::set_flops takes them.
  double flops() const;

  // Writes the results [begin, end) to `output`, on the calling thread. Uses its ThreadScratch.
  void Compute(const KernelContext& context, Loop loop, int64_t begin, int64_t end,
               void* output) const;

  // The kernel that runs `loop`, which is callable as a Loop, for all of the output. That may take
  // the place of an input.
  template <typename Callable>
  Kernel Bind(KernelSetup& setup, Callable loop) && {
    Describe(setup);
    if (!is_one_call_) {
      if (setup.WantsBands()) OfferBands(setup, loop);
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

 private:
  struct Input {
    DataType type;
    int element_bytes;
    // Where the input is spread, and the place of its block in the thread's scratch memory.
    std::shared_ptr<const Spreader> spreader;
    size_t block_offset = 0;
    // Where it stands for some of its columns: the first of those, and how many it has in all.
    int64_t first_column = -1;
    int64_t columns = 0;
  };

  void PlanBroadcasts(const TensorShape& output, absl::Span<const TensorShape> shapes);
  void OfferBands(KernelSetup& setup,
                  std::function<void(const void* const*, void*, size_t)> loop) const;
  void Describe(KernelSetup& setup) const;
  void Run(const KernelContext& context, Loop loop) const;
  void ComputeByBlocks(const KernelContext& context, Loop loop, int64_t begin, int64_t end,
                       char* output) const;

  std::vector<Input> inputs_;
  std::shared_ptr<const BroadcastRuns> runs_;  // Null if the work goes by blocks.
  int64_t count_;
  int64_t columns_ = 0;  // Of the results, if any input stands for some of its columns.
  int64_t unit_;         // The results that one unit of parallel work gives.
  int output_bytes_;
  double arithmetic_nanoseconds_;
  double nanoseconds_each_;
  size_t blocks_bytes_ = 0;
  uint32_t scalar_inputs_ = 0;
  bool is_one_call_ = false;
};

}  // namespace runnel::internal
