#include "runnel/ops/kernel/kernel_context.h"

#include <algorithm>
#include <new>

#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/poison.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/simd/cpu/thread_memory.h"

namespace runnel::internal {
namespace {

// Planning evaluates constants in it, so it obeys the calling thread's InterruptScope.
class SerialEnvironment final : public RunEnvironment {
 public:
  int num_threads() const override { return 1; }
  absl::Status CheckInterrupt() override { return InterruptScope::Check(); }

  void ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) override {
    constexpr double kPieceNanoseconds = 5e6;
    if (!InterruptScope::IsWatching() || !(count * nanoseconds_each > kPieceNanoseconds)) {
      return body(0, count);
    }
    const auto piece = std::max<int64_t>(kPieceNanoseconds / nanoseconds_each, 1);
    for (int64_t begin = 0; begin < count; begin += piece) {
      StopIfInterrupted();
      body(begin, std::min(begin + piece, count));
    }
  }
};

}  // namespace

RunEnvironment& RunEnvironment::Serial() {
  static SerialEnvironment serial;
  return serial;
}

void* ThreadScratch(size_t bytes) {
  static const simd::ThreadMemory memory;
  void* scratch = memory.Find(bytes);
  if (!scratch) {
    if (!HasRoomFor(bytes)) throw std::bad_alloc();
    scratch = memory.Renew(bytes);
  }
  if constexpr (kCanPoison) Poison(scratch, simd::ThreadMemory::SizeOf(scratch));
  Unpoison(scratch, bytes);
  return scratch;
}

absl::Status KernelContext::AllocateOutput(int i, const TensorShape& shape) {
  if (!frame_.output_tensors) return absl::OkStatus();  // The plan has placed it already.
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor,
                          Tensor::Allocate(frame_.prepared->outputs.at(i).type, shape));
  return set_output(i, std::move(tensor));
}

absl::Status KernelContext::set_output(int i, Tensor value) {
  if (!frame_.output_tensors)
    return absl::InternalError("set_output needs KernelSetup::UseTensors");
  const KernelOutput& output = frame_.prepared->outputs.at(i);
  if (!value.IsInitialized()) return InvalidArgument("output ", i, " is not initialised");
  if (value.dtype() != output.type || !output.shape.IsCompatibleWith(value.shape())) {
    return InvalidArgument("the kernel made output ", i, " ", value.dtype(), value.shape(),
                           ", but the op's definition gives ", output.type, output.shape);
  }
  // On tensors the operands are PreparedKernel::Run's own, and hold plain addresses.
  const_cast<Operand&>(frame_.outputs[i]).offset = reinterpret_cast<uintptr_t>(value.data());
  frame_.output_tensors[i] = std::move(value);
  return absl::OkStatus();
}

}  // namespace runnel::internal
