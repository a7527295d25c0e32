// What a kernel sees while it runs.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// Does the units [begin, end) of a loop.
using LoopBody = absl::FunctionRef<void(int64_t begin, int64_t end)>;

// The threads of a run, and its reasons to stop.
class RunEnvironment {
 public:
  virtual int num_threads() const = 0;
  // Called only for loops of two or more units.
  virtual void ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) = 0;
  virtual absl::Status CheckInterrupt() = 0;

  // The calling thread alone. Only its InterruptScope, if it has one, interrupts it.
  static RunEnvironment& Serial();

 protected:
  ~RunEnvironment() = default;
};

// Where an input or output lies: `offset` bytes after the address that entry `base` of the run's
// table holds. So a plan can be shared by runs whose arenas, feeds and results lie elsewhere.
struct Operand {
  uintptr_t offset = 0;
  uint32_t base = 0;
};

// The state behind a KernelContext, which the executor moves from step to step.
struct KernelFrame {
  const uintptr_t* bases = nullptr;
  const Operand* inputs = nullptr;
  const Operand* outputs = nullptr;  // Scratch memory stands just before the first.
  RunEnvironment* environment = nullptr;
  // Set only where the kernel runs on whole tensors.
  const Tensor* const* input_tensors = nullptr;
  Tensor* output_tensors = nullptr;
  const struct PreparedKernel* prepared = nullptr;
};

// At least `bytes` that belong to the calling thread, aligned to 64, valid until its next call.
// Do not hold them across a ParallelFor: a thread that waits may run another kernel.
void* ThreadScratch(size_t bytes);

// Inputs and outputs are aligned only to their element type, and have no padding after them.
// Outputs start uninitialised, except that strings are empty.
class KernelContext {
 public:
  explicit KernelContext(const KernelFrame& frame) : frame_(frame) {}

  template <typename T = void>
  const T* input(int i) const {
    return static_cast<const T*>(Address(frame_.inputs[i]));
  }
  template <typename T = void>
  T* output(int i = 0) const {
    return static_cast<T*>(Address(frame_.outputs[i]));
  }
  template <typename T = void>
  T* scratch() const {
    return static_cast<T*>(Address(frame_.outputs[-1]));
  }

  // For an output whose shape depends on values: gives it that shape, after which output(i) is
  // valid. Where the shape function knew the shape, this must be the same one.
  absl::Status AllocateOutput(int i, const TensorShape& shape);

  // After KernelSetup::UseTensors, inputs are also tensors that the kernel may keep or pass on (but
  // not write), and each output must be made by AllocateOutput or set_output.
  const Tensor& input_tensor(int i) const { return *frame_.input_tensors[i]; }
  Tensor& output_tensor(int i) const { return frame_.output_tensors[i]; }
  absl::Status set_output(int i, Tensor value);

  // Covers [0, count) with calls of `body`, on several threads if the work is worth it.
  // `nanoseconds_each` is a rough time for one unit on one thread. The ranges depend on the thread
  // count and on timing, so a unit's result must not depend on the range that it falls in. Each
  // thread tends to get the same part of the range in every loop, which keeps it in its cache.
  void ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) const {
    if (count > 1) return frame_.environment->ParallelFor(count, nanoseconds_each, body);
    if (count == 1) body(0, 1);
  }
  // For choosing among ways to split work that all give the same bits.
  int num_threads() const { return frame_.environment->num_threads(); }

  // An error once the run is cancelled or past its deadline. Only a kernel that may run for long,
  // whatever the size of its tensors, needs to ask.
  absl::Status CheckInterrupt() const { return frame_.environment->CheckInterrupt(); }

  KernelFrame& frame() { return frame_; }

 private:
  void* Address(const Operand& operand) const {
    return reinterpret_cast<void*>(frame_.bases[operand.base] + operand.offset);
  }

  KernelFrame frame_;
};

}  // namespace runnel::internal
