#pragma once

#include <memory>
#include <string>
#include <utility>

#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/tensor/handle.h"

namespace runnel::internal {

// A ragged tensor as an element of a variant tensor, or with no splits a dense one. It holds no
// handles, and its splits are valid.
struct BoxedTensor final : Object {
  static constexpr char kKind[] = "a boxed tensor";

  static Handle Make(Tensor values, CountedVector<Tensor> splits = {}) {
    auto box = std::allocate_shared<BoxedTensor>(CountedAllocator<BoxedTensor>());
    box->values = std::move(values);
    box->splits = std::move(splits);
    return box;
  }

  // The box that an element of a variant tensor points at.
  static absl::StatusOr<const BoxedTensor*> In(const Handle& element) {
    if (const auto* box = dynamic_cast<const BoxedTensor*>(element.get())) return box;
    return WrongObject(MakeHandle(DT_VARIANT, element), kKind);
  }

  std::string Describe() const override { return kKind; }

  Tensor values;
  CountedVector<Tensor> splits;  // Outermost first.
};

}  // namespace runnel::internal
