#include "runnel/ops/kernel_context.h"

#include <new>

#include "runnel/ops/prepared_kernel.h"
#include "runnel/tensor/memory_budget.h"
#include "runnel/tensor/poison.h"

namespace runnel {
namespace internal {
namespace {

class SerialEnvironment final : public RunEnvironment {
 public:
  int num_threads() const override { return 1; }
  void ParallelFor(int64_t count, double, LoopBody body) override { body(0, count); }
  absl::Status CheckInterrupt() override { return absl::OkStatus(); }
};

}  // namespace

RunEnvironment& RunEnvironment::Serial() {
  static SerialEnvironment serial;
  return serial;
}

void* ThreadScratch(size_t bytes) {
  thread_local Buffer scratch;
  if (bytes > scratch.size()) {
    scratch = Buffer();
    if (!HasRoomFor(bytes)) throw std::bad_alloc();
    const MemoryBudget::Scope no_budget(nullptr);  // The thread outlives the session.
    scratch = Buffer::Allocate(bytes);
    if (!scratch) throw std::bad_alloc();
  }
  Poison(scratch.data(), scratch.size());
  Unpoison(scratch.data(), bytes);
  return scratch.data();
}

}  // namespace internal

absl::Status KernelContext::AllocateOutput(int i, const TensorShape& shape) {
  if (!frame_.output_tensors) return absl::OkStatus();  // The plan has placed it already.
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor,
                          Tensor::Allocate(frame_.prepared->outputs.at(i).type, shape));
  return set_output(i, std::move(tensor));
}

absl::Status KernelContext::set_output(int i, Tensor value) {
  if (!frame_.output_tensors)
    return absl::InternalError("set_output needs KernelSetup::UseTensors");
  const internal::KernelOutput& output = frame_.prepared->outputs.at(i);
  if (!value.IsInitialized()) return InvalidArgument("output ", i, " is not initialised");
  if (value.dtype() != output.type || !output.shape.IsCompatibleWith(value.shape())) {
    return InvalidArgument("the kernel made output ", i, " ", value.dtype(), value.shape(),
                           ", but the op's definition gives ", output.type, output.shape);
  }
  // On tensors the operands are PreparedKernel::Run's own, and hold plain addresses.
  const_cast<internal::Operand&>(frame_.outputs[i]).offset =
      reinterpret_cast<uintptr_t>(value.data());
  frame_.output_tensors[i] = std::move(value);
  return absl::OkStatus();
}

}  // namespace runnel
