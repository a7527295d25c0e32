#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/base/fork_gate.h"
#include "runnel/ops/kernel/packed_weights.h"
#include "runnel/ops/kernel/resource.h"

namespace runnel::internal {

class WeightCache;

// What a plan takes for a variable's value: one of the two, or neither.
struct BakedValue {
  explicit operator bool() const { return packed || plain.IsInitialized(); }
  DataType type() const { return packed ? packed->type() : plain.dtype(); }

  Tensor plain;
  std::shared_ptr<const PackedWeights> packed;
};

// The state behind a reference or resource variable. Thread-safe. A tensor that it has given out
// never changes: a write goes to new memory while anything else still sees the old.
class Variable final : public Resource {
 public:
  static constexpr const char* kKind = "a variable";
  static constexpr size_t kMaxUpdatedTogether = 4;

  explicit Variable(std::string name, PartialShape declared_shape = {})
      : name_(std::move(name)), declared_shape_(std::move(declared_shape)) {}

  std::string Describe() const override;
  bool Clear() override;
  const std::string& name() const { return name_; }

  bool IsInitialized() const;
  // The present value. An error names the variable if it has none, or one of another type.
  absl::StatusOr<Tensor> Read(DataType type) const;
  // The same for a reader that comes once, and so leaves a StoredValue as it is.
  absl::StatusOr<Tensor> Snapshot(std::optional<DataType> type = {}) const;
  absl::StatusOr<TensorShape> Shape() const;

  // What the shape of a new value must fit.
  enum class ShapeRule { kAny, kDeclared, kDeclaredAndPresent };
  // An error if `value` breaks the rule, or has another type than the present value.
  absl::Status CheckAssignable(const Tensor& value, ShapeRule rule) const {
    return CheckAssignable(value.dtype(), value.shape(), rule);
  }
  absl::Status CheckAssignable(DataType type, const TensorShape& shape, ShapeRule rule) const;

  // Copies `value`, which may be a feed that its owner will change.
  absl::Status Assign(const Tensor& value);
  // Takes `value`, whose elements nothing will write again.
  void Adopt(Tensor value);
  // The same for a value that is restored when it is first needed.
  void Adopt(std::shared_ptr<const StoredValue> value);
  // A variable that begins with the present value, and shares its memory until either is written.
  std::shared_ptr<Variable> Copy() const;
  // Lets `change` write the elements of the present value, with no other read or write under way.
  absl::Status Update(DataType type, absl::FunctionRef<absl::Status(Tensor&)> change);
  // The same for up to kMaxUpdatedTogether variables at once. An error if one is given twice.
  static absl::Status UpdateTogether(
      absl::Span<Variable* const> variables, DataType type,
      absl::FunctionRef<absl::Status(absl::Span<Tensor* const>)> change);

  // For a plan that takes the variable for a constant: the present value, or nothing if there is
  // none or the variable has proved to change. In the first two cases, the next write sets `stale`.
  // If only products of one `form` read it, the variable packs its value and keeps that alone.
  BakedValue Bake(const std::shared_ptr<std::atomic<bool>>& stale, const MatrixForm* form,
                  WeightCache& cache);
  // Lets Bake succeed again, as if the variable had never changed.
  void Forgive();
  uint64_t count_writes() const;

 private:
  bool HasValue() const { return stored_ || value_.IsInitialized(); }
  DataType present_type() const { return stored_ ? stored_->type() : value_.dtype(); }
  const TensorShape& present_shape() const { return stored_ ? stored_->shape() : value_.shape(); }
  absl::Status CheckHolds(DataType type) const;
  // The present value as a tensor, which the variable need not hold.
  absl::StatusOr<Tensor> Plain() const;
  // Makes `value_` hold it.
  absl::Status KeepPlain() const;
  std::shared_ptr<const PackedWeights> Pack(const MatrixForm& form, WeightCache& cache);
  // Tells the plans that baked the value, and drops its stored form.
  void BeginWrite();
  // Makes the present value one that may be written.
  absl::Status BeginUpdate(DataType type);

  const std::string name_;
  const PartialShape declared_shape_;
  mutable Mutex mutex_;
  // The value is in either or both.
  mutable Tensor value_;
  std::shared_ptr<const StoredValue> stored_;
  std::vector<std::weak_ptr<std::atomic<bool>>> watchers_;
  bool is_baked_ = false;
  int thaws_ = 0;
  uint64_t writes_ = 0;
};

// KernelContext::ParallelFor for a loop that writes a variable. No deadline or cancellation stops
// it, which would leave the variable half updated.
void UpdateInParallel(const KernelContext& c, int64_t count, double nanoseconds_each,
                      LoopBody body);

}  // namespace runnel::internal
