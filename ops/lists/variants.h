// The values that a variant may hold, and the arithmetic that gradients do on them. An empty handle
// counts as a zero of any of them.
#pragma once

#include "runnel/ops/lists/elements.h"

namespace runnel::internal {

struct TensorList final : Container {
  static constexpr char kKind[] = "a tensor list";
  std::string Describe() const override { return kKind; }
  Tier tier() const override { return elements.tier(); }

  DataType type = DT_INVALID;
  PartialShape element_shape;  // Every element that is set fits it.
  int64_t max_size = -1;       // Negative if there is no limit.
  TensorSequence elements;
};

// Some tensors, or nothing.
struct Optional final : Container {
  static constexpr char kKind[] = "an optional";
  std::string Describe() const override { return kKind; }
  Tier tier() const override { return components.tier(); }

  TensorSequence components;  // Empty if there is no value.
};

// The sum of two tensors of numbers, or of two variants, element by element.
absl::StatusOr<Tensor> AddElements(const Tensor& a, const Tensor& b, const KernelContext& c);

// The shape functions and kernels of AddN and ZerosLike, where their type is a handle's.
absl::Status VariantSumShape(ShapeContext& c);
absl::StatusOr<Kernel> VariantSum(KernelSetup& s);
absl::Status VariantZerosShape(ShapeContext& c);
absl::StatusOr<Kernel> VariantZeros(KernelSetup& s);

}  // namespace runnel::internal
