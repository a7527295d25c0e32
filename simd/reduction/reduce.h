// Folding many floats into few: sums, products and extremes along either axis of a matrix.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

enum class Fold { kSum, kSumOfSquares, kProduct, kMax, kMin };

// Folding nothing gives the identity, which for the extremes is an infinity.
struct FoldLoops {
  // output[r] is the fold of the `length` elements from input[r * length] on.
  void (*runs)(const void* input, void* output, size_t rows, size_t length);
  // output[c] is the fold of input[r * stride + c] over all rows r, for each c below `width`.
  void (*columns)(const void* input, void* output, size_t rows, size_t width, size_t stride);
};

// Loops that read floats. The two sums write doubles: only groups of up to eight terms are added in
// single precision, so the error does not grow with the length. The others write floats, and give
// NaN if any element is NaN.
FoldLoops FloatFoldLoops(Fold fold);

// The position of the first of the largest or smallest elements, passing over NaN. It is 0 if no
// element is above -infinity, or below +infinity.
size_t ArgMax(const float* input, size_t count);
size_t ArgMin(const float* input, size_t count);

}  // namespace runnel::internal::simd
