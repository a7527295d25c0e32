#include "runnel/ops/kernel/variable.h"

#include "runnel/base/errors.h"
#include "runnel/base/interruption.h"
#include "runnel/ops/kernel/weight_cache.h"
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
// Plans that go on to repay their making forgive the writes (executor/planning/baking_ledger.h).
constexpr int kMaxThaws = 4;

// Packed weights are known by their source's id, so memory that has one is never written again.
bool MayBeWritten(const Tensor& value) {
  return TensorAccess::IsSoleOwner(value) && TensorAccess::allocation(value)->id == 0;
}

}  // namespace

std::string Variable::Describe() const { return Text("variable \"", name_, "\""); }

bool Variable::Clear() {
  const std::lock_guard lock(mutex_);
  const bool had_value = HasValue();
  BeginWrite();
  value_ = Tensor();
  return had_value;
}

bool Variable::IsInitialized() const {
  const std::lock_guard lock(mutex_);
  return HasValue();
}

absl::Status Variable::CheckHolds(DataType type) const {
  if (!HasValue()) {
    return Error(absl::StatusCode::kFailedPrecondition, Describe(),
                 " is uninitialised: run its initialiser, or restore it, first");
  }
  if (present_type() == type) return absl::OkStatus();
  return InvalidArgument(Describe(), " holds ", present_type(), ", not ", type);
}

absl::StatusOr<Tensor> Variable::Plain() const {
  if (value_.IsInitialized()) return value_;
  absl::StatusOr<Tensor> value = stored_->Restore();
  RUNNEL_RETURN_IF_ERROR(WithContext(value.status(), Describe()));
  return value;
}

absl::Status Variable::KeepPlain() const {
  if (!value_.IsInitialized()) {
    RUNNEL_ASSIGN_OR_RETURN(value_, Plain());
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Variable::Read(DataType type) const {
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckHolds(type));
  RUNNEL_RETURN_IF_ERROR(KeepPlain());
  return value_;
}

absl::StatusOr<TensorShape> Variable::Shape() const {
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckHolds(present_type()));
  return present_shape();
}

absl::StatusOr<Tensor> Variable::Snapshot(std::optional<DataType> type) const {
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(CheckHolds(type.value_or(present_type())));
  return Plain();
}

void Variable::BeginWrite() {
  for (const auto& watcher : std::exchange(watchers_, {})) {
    if (const auto stale = watcher.lock()) *stale = true;
  }
  ++writes_;
  thaws_ += std::exchange(is_baked_, false);
  stored_ = nullptr;
}

absl::Status Variable::CheckAssignable(DataType type, const TensorShape& shape,
                                       ShapeRule rule) const {
  // The ops that gather and scatter would take its elements for strings.
  if (type == DT_VARIANT && shape.rank() > 0) {
    return InvalidArgument(Describe(), " can hold only one variant, got shape ", shape);
  }
  const std::lock_guard lock(mutex_);
  if (HasValue()) RUNNEL_RETURN_IF_ERROR(CheckHolds(type));
  const bool keeps_shape = rule == ShapeRule::kDeclaredAndPresent && HasValue();
  const PartialShape& wanted = keeps_shape ? present_shape() : declared_shape_;
  if (rule == ShapeRule::kAny || wanted.IsCompatibleWith(shape)) return absl::OkStatus();
  return InvalidArgument(Describe(), " has shape ", wanted, ", but the value has shape ", shape);
}

absl::Status Variable::Assign(const Tensor& value) {
  std::unique_lock lock(mutex_);
  if (IsPlain(value.dtype()) && value.dtype() == value_.dtype() &&
      value.shape() == value_.shape() && MayBeWritten(value_)) {
    BeginWrite();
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

void Variable::Adopt(std::shared_ptr<const StoredValue> value) {
  const std::lock_guard lock(mutex_);
  BeginWrite();
  value_ = Tensor();
  stored_ = std::move(value);
}

std::shared_ptr<Variable> Variable::Copy() const {
  auto copy = std::make_shared<Variable>(name_, declared_shape_);
  const std::lock_guard lock(mutex_);
  copy->value_ = value_;
  copy->stored_ = stored_;
  return copy;
}

absl::Status Variable::BeginUpdate(DataType type) {
  RUNNEL_RETURN_IF_ERROR(CheckHolds(type));
  RUNNEL_RETURN_IF_ERROR(KeepPlain());
  if (!MayBeWritten(value_)) {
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

std::shared_ptr<const PackedWeights> Variable::Pack(const MatrixForm& form, WeightCache& cache) {
  auto packed = std::dynamic_pointer_cast<const PackedWeights>(stored_);
  if (packed) return packed->form() == form ? packed : nullptr;
  if (!PackedWeights::Suit(present_type(), form) || !KeepPlain().ok() ||
      value_.NumElements() != form.depth * form.columns) {
    return nullptr;
  }
  if (MayBeWritten(value_)) {
    packed = PackedWeights::Make(value_, form, /*may_destroy=*/true);
  } else {
    // Those who share the value then share the packed one.
    packed = std::static_pointer_cast<const PackedWeights>(
        cache.Shared(Text("variable of depth ", form.depth, ", ", form.transposed), {&value_},
                     [&] { return PackedWeights::Make(value_, form, /*may_destroy=*/false); }));
  }
  if (!packed) return nullptr;
  stored_ = packed;
  value_ = Tensor();
  return packed;
}

BakedValue Variable::Bake(const std::shared_ptr<std::atomic<bool>>& stale, const MatrixForm* form,
                          WeightCache& cache) {
  const std::lock_guard lock(mutex_);
  if (thaws_ >= kMaxThaws) return {};
  std::erase_if(watchers_, [](const auto& watcher) { return watcher.expired(); });
  watchers_.push_back(stale);
  is_baked_ = HasValue();
  if (!is_baked_) return {};
  if (auto packed = form ? Pack(*form, cache) : nullptr) return {.packed = std::move(packed)};
  // If the value cannot be had, the run that reads it says why.
  return {.plain = KeepPlain().ok() ? value_ : Tensor()};
}

void Variable::Forgive() {
  const std::lock_guard lock(mutex_);
  thaws_ = 0;
}

uint64_t Variable::count_writes() const {
  const std::lock_guard lock(mutex_);
  return writes_;
}

void UpdateInParallel(const KernelContext& c, int64_t count, double nanoseconds_each,
                      LoopBody body) {
  const InterruptScope uninterrupted(nullptr);
  c.ParallelFor(count, nanoseconds_each, body);
}

}  // namespace runnel::internal
