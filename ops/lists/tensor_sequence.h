#pragma once

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "runnel/tensor/handle.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// The most that a value may own, through any number of handles. Arrays and stacks change in place,
// so one could come to own itself and never be freed. Each therefore takes only lower tiers.
enum class Tier { kPlain, kArray, kStack };

// An object that holds tensors.
struct Container : Object {
  virtual Tier tier() const = 0;
};

Tier TierOf(const Tensor& value);

// A sequence of tensors, any of which may be unset. A copy costs nothing, and changing it leaves
// the original as it is: the elements are the leaves of a radix tree, of which a write copies one
// path if it is shared. Unset elements take no memory. Sequences may hold handles to one another to
// any depth, and are still freed without recursion.
class TensorSequence {
 public:
  using Visitor = absl::FunctionRef<absl::Status(int64_t index, const Tensor& element)>;

  TensorSequence() = default;
  // The slices of `tensor` along its first dimension, which it must have. They share its memory.
  static TensorSequence RowsOf(const Tensor& tensor);

  int64_t size() const { return size_; }
  // An upper bound on the number of elements that are set.
  int64_t weight() const { return num_rows_ + num_writes_; }
  // The highest among the elements that were ever set.
  Tier tier() const { return tier_; }
  // The elements along a new first dimension, if there are some and that needs no copy: they came
  // from RowsOf, or were set in order and lie one after another in memory.
  std::optional<Tensor> whole() const;

  // `index` is in [0, size()). An unset element is a tensor that is not initialised.
  Tensor Get(int64_t index) const;
  void Set(int64_t index, Tensor element);
  void Append(Tensor element);
  // New elements are unset.
  void Resize(int64_t size);

  // Visits the elements that are set, until the visitor fails.
  absl::Status ForEach(Visitor visit) const;
  // The same, but of the untouched rows, which are all alike, only the first.
  absl::Status ForEachShape(Visitor visit) const;

 private:
  const Tensor* FindWritten(int64_t index) const;
  Tensor RowAt(int64_t index) const;
  bool IsNextRow(int64_t index, const Tensor& element) const;

  int64_t size_ = 0;
  // The tree has `levels_` of branches above its leaves. A subtree with no leaf is null.
  std::shared_ptr<const void> root_;
  int levels_ = 0;
  int64_t num_writes_ = 0;
  Tier tier_ = Tier::kPlain;
  // An element below `num_rows_` that the tree lacks is like `first_row_`, and lies so many places
  // after it.
  std::shared_ptr<const Tensor> first_row_;
  int64_t num_rows_ = 0;
};

// Slices [begin, begin + count) of `tensor` along its first dimension, sharing its memory.
Tensor Rows(const Tensor& tensor, int64_t begin, int64_t count);
// One slice, without that dimension.
Tensor Row(const Tensor& tensor, int64_t index);

}  // namespace runnel::internal
