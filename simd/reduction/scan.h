// Running sums and products down the columns of a matrix.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/reduction/reduce.h"

namespace runnel::internal::simd {

// The same rows of the input and of the output, which may be the input.
struct ScanRows {
  const void* input;
  void* output;
  int64_t rows;
  int64_t width;
  int64_t step;    // In elements from one row to the next. It may be negative.
  bool exclusive;  // A row's result leaves that row out.
};

// Goes on from the `width` totals, of the fold's FoldTotal type, and updates them. Each element
// joins its total singly and in order, so the bits are those of a plain loop.
using ScanLoop = void (*)(const ScanRows& rows, void* totals);

// For kSum or kProduct.
ScanLoop ScanLoopFor(Fold fold, Lane type);

}  // namespace runnel::internal::simd
