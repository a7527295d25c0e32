// Adding strided runs of elements to others, as the gradients of convolutions do.
#pragma once

#include <cstddef>

#include "runnel/simd/gemm/element.h"

namespace runnel::internal::simd {

// Runs of elements, each `step` after the one before. The step may be 0.
template <typename Void>
struct Runs {
  Void* data;
  size_t step;
};

// Adds `count` runs of `length` elements to those of `sums`, in order. Elements have 4 or 8 bytes.
void AddRuns(Element element, Runs<const void> terms, Runs<void> sums, size_t count, size_t length);

// The same for the element-wise products of the runs of `a` and `b`, which are floating.
void AddProducts(Element element, Runs<const void> a, Runs<const void> b, Runs<void> sums,
                 size_t count, size_t length);

}  // namespace runnel::internal::simd
