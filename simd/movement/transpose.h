// Vector loops that transpose and reverse 4-byte elements.
#pragma once

#include <cstdint>

namespace runnel::internal::simd {

// A copy of `rows` x `columns` runs of contiguous bytes. Steps are in bytes, and nothing needs to
// be aligned. The source and the destination must not overlap.
struct Plane {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t run_bytes = 0;
  int64_t source_row_step = 0;
  int64_t source_column_step = 0;
  int64_t destination_row_step = 0;
  int64_t destination_column_step = 0;
};

using PlaneLoop = void (*)(const Plane& plane, const char* source, char* destination);

// The loop for planes whose run_bytes, source_row_step and destination_column_step are all 4.
PlaneLoop TransposeLoop();

// The loop for planes whose run_bytes and destination_column_step are 4, and whose
// source_column_step is -4.
PlaneLoop ReverseLoop();

}  // namespace runnel::internal::simd
