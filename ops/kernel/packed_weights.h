// Weights in the order in which a product reads them (simd/gemm/packing.h). Packing only moves
// elements, so a variable can keep this form alone, and a large model is in memory once.
#pragma once

#include <memory>

#include "runnel/ops/kernel/stored_value.h"

namespace runnel::internal {

// How a tensor's elements are the right-hand side of a product.
struct MatrixForm {
  bool operator==(const MatrixForm&) const = default;

  int64_t depth = 0;
  int64_t columns = 0;
  bool transposed = false;  // Whether they lie as [columns, depth].
};

class PackedWeights final : public StoredValue {
 public:
  // Whether weights of this type and form are large enough to be worth it.
  static bool Suit(DataType type, const MatrixForm& form);
  // Null if there is no room. If it `may_destroy` the tensor, it gives the pages back to the system
  // as it goes, so that even one huge matrix is never in memory twice.
  static std::shared_ptr<const PackedWeights> Make(const Tensor& plain, const MatrixForm& form,
                                                   bool may_destroy);

  PackedWeights(Tensor packed, TensorShape shape, const MatrixForm& form)
      : StoredValue(packed.dtype(), std::move(shape)), packed_(std::move(packed)), form_(form) {}

  const Tensor& packed() const { return packed_; }
  const MatrixForm& form() const { return form_; }

  absl::StatusOr<Tensor> Restore() const override;

 private:
  Tensor packed_;
  MatrixForm form_;
};

// Writes the elements of `packed` to `plain`, as they were before packing.
void UnpackWeights(DataType type, const void* packed, const MatrixForm& form, void* plain);

}  // namespace runnel::internal
