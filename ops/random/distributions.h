// Filling a tensor with random numbers, each from the words of the stream that TensorFlow uses.
#pragma once

#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/simd/random/philox.h"

namespace runnel::internal {

using simd::Philox;

enum class Distribution {
  kUniform,          // In [0, 1), or in a range of integers.
  kNormal,           // With mean 0 and deviation 1.
  kTruncatedNormal,  // The same, drawn again unless within 2 of the mean.
};

// The integers from `low` on. A `size` of 0 stands for all of their type.
struct IntegerRange {
  uint64_t low = 0;
  uint64_t size = 0;
};

// Fills `count` elements of output 0, which is of a floating-point type, or for kUniform also of an
// integer type of 32 or 64 bits.
void FillRandomly(const KernelContext& c, Distribution distribution, DataType type, int64_t count,
                  const Philox& stream, IntegerRange range);

// About how long that takes on one thread.
double FillNanoseconds(Distribution distribution, DataType type, int64_t count);

}  // namespace runnel::internal
