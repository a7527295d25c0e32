#include "runnel/ops/kernel/whole_write.h"

#include "runnel/base/interruption.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {

absl::Status WriteWhole(Tensor& value, double nanoseconds, absl::FunctionRef<void(Tensor&)> write) {
  constexpr double kShortWrite = 5e5;
  // Repeated indices can ask for any amount of work, which must not go on for lack of a copy.
  constexpr double kLongestWriteInPlace = 1e9;
  const double copying = kByteNanoseconds * ElementBytes(value.dtype()) * value.NumElements();
  if (nanoseconds > kShortWrite + 2 * copying && InterruptScope::IsWatching()) {
    absl::StatusOr<Tensor> copy = value.DeepCopy();
    if (copy.ok()) {
      write(*copy);
      value = *std::move(copy);
      return absl::OkStatus();
    }
    if (nanoseconds > kLongestWriteInPlace) return copy.status();
  }
  const InterruptScope uninterrupted(nullptr);
  write(value);
  return absl::OkStatus();
}

}  // namespace runnel::internal
