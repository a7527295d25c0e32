#include "runnel/ops/kernel/variable.h"

#include "runnel/base/errors.h"
#include "runnel/base/interruption.h"
#include "runnel/tensor/tensor_access.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

namespace runnel::internal {
namespace {

// Each write to a baked variable costs its readers a new plan. New weights may be loaded now and
// then, but a variable that is trained between evaluations must soon stop being baked.
constexpr int kMaxThaws = 4;

}  // namespace

std::string Variable::Describe() const { return Text("variable \"", name_, "\""); }

bool Variable::Clear() {
  const std::lock_guard lock(mutex_);
  BeginWrite();
  return std::exchange(value_, Tensor()).IsInitialized();
}

bool Variable::IsInitialized() const {
  const std::lock_guard lock(mutex_);
  return value_.IsInitialized();
}

absl::Status Variable::CheckHolds(DataType type) const {
  if (!value_.IsInitialized()) {
    return Error(absl::StatusCode::kFailedPrecondition, Describe(),
                 " is uninitialised: run its initialiser, or restore it, first");
  }
  if (value_.dtype() == type) return absl::OkStatus();
  return InvalidArgument(Describe(), " holds ", value_.dtype(), ", not ", type);
}

absl::StatusOr<Tensor> Variable::Read(DataType type) const {
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckHolds(type));
  return value_;
}

absl::StatusOr<TensorShape> Variable::Shape() const {
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckHolds(value_.dtype()));
  return value_.shape();
}

Tensor Variable::Snapshot() const {
  const std::lock_guard lock(mutex_);
  return value_;
}

bool Variable::BeginWrite() {
  for (const auto& watcher : std::exchange(watchers_, {})) {
    if (const auto stale = watcher.lock()) *stale = true;
  }
  // Packed weights are known by their source's buffer, so a baked one is never written again.
  if (!std::exchange(is_baked_, false)) return TensorAccess::IsSoleOwner(value_);
  ++thaws_;
  return false;
}

absl::Status Variable::CheckAssignable(const Tensor& value, ShapeRule rule) const {
  const std::lock_guard lock(mutex_);
  if (value_.IsInitialized()) RUNNEL_RETURN_IF_ERROR(CheckHolds(value.dtype()));
  const bool keeps_shape = rule == ShapeRule::kDeclaredAndPresent && value_.IsInitialized();
  const PartialShape& shape = keeps_shape ? value_.shape() : declared_shape_;
  if (rule == ShapeRule::kAny || shape.IsCompatibleWith(value.shape())) return absl::OkStatus();
  return InvalidArgument(Describe(), " has shape ", shape, ", but the value has shape ",
                         value.shape());
}

absl::Status Variable::Assign(const Tensor& value) {
  std::unique_lock lock(mutex_);
  if (!is_baked_ && IsPlain(value.dtype()) && value.dtype() == value_.dtype() &&
      value.shape() == value_.shape() && BeginWrite()) {
    std::memcpy(value_.data(), value.data(), value.TotalBytes());
    return absl::OkStatus();
  }
  lock.unlock();
  RUNNEL_ASSIGN_OR_RETURN(Tensor copy, value.DeepCopy());
  Adopt(std::move(copy));
  return absl::OkStatus();
}

void Variable::Adopt(Tensor value) {
  const std::lock_guard lock(mutex_);
  BeginWrite();
  std::swap(value_, value);
}

absl::Status Variable::BeginUpdate(DataType type) {
  RUNNEL_RETURN_IF_ERROR(CheckHolds(type));
  if (is_baked_ || !TensorAccess::IsSoleOwner(value_)) {
    RUNNEL_ASSIGN_OR_RETURN(value_, value_.DeepCopy());
  }
  BeginWrite();
  return absl::OkStatus();
}

absl::Status Variable::Update(DataType type, absl::FunctionRef<absl::Status(Tensor&)> change) {
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(BeginUpdate(type));
  return change(value_);
}

absl::Status Variable::UpdateTogether(
    absl::Span<Variable* const> variables, DataType type,
    absl::FunctionRef<absl::Status(absl::Span<Tensor* const>)> change) {
  // Locks are taken in order of address, so two updates cannot wait for each other.
  std::array<Variable*, kMaxUpdatedTogether> copy;
  const std::span sorted(copy.begin(), std::ranges::partial_sort_copy(variables, copy).out);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    return InvalidArgument((*twice)->Describe(), " is given twice");
  }
  std::array<std::unique_lock<Mutex>, kMaxUpdatedTogether> locks;
  for (size_t i = 0; i < sorted.size(); ++i) locks[i] = std::unique_lock(sorted[i]->mutex_);
  std::array<Tensor*, kMaxUpdatedTogether> values;
  for (size_t i = 0; i < sorted.size(); ++i) {
    RUNNEL_RETURN_IF_ERROR(variables[i]->BeginUpdate(type));
    values[i] = &variables[i]->value_;
  }
  return change({values.data(), sorted.size()});
}

Tensor Variable::Bake(const std::shared_ptr<std::atomic<bool>>& stale) {
  const std::lock_guard lock(mutex_);
  if (thaws_ >= kMaxThaws) return {};
  std::erase_if(watchers_, [](const auto& watcher) { return watcher.expired(); });
  watchers_.push_back(stale);
  is_baked_ = value_.IsInitialized();
  return value_;
}

void UpdateInParallel(const KernelContext& c, int64_t count, double nanoseconds_each,
                      LoopBody body) {
  const InterruptScope uninterrupted(nullptr);
  c.ParallelFor(count, nanoseconds_each, body);
}

}  // namespace runnel::internal
