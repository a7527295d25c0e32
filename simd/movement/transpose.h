// Vector loops that transpose and reverse elements of 1, 2, 4 or 8 bytes. Those of 16 bytes can be
// transposed too.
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

// The loop for planes whose run_bytes, source_row_step and destination_column_step are all `bytes`.
PlaneLoop TransposeLoop(int64_t bytes);

// The loop for planes whose run_bytes and destination_column_step are `bytes`, and whose
// source_column_step is minus that.
PlaneLoop ReverseLoop(int64_t bytes);

// Element (r, c) of a matrix of `rows` x `columns` becomes element (c, r) of the destination. The
// strides are the distances between the rows of each, in elements.
inline void TransposeMatrix(int64_t bytes, int64_t rows, int64_t columns, const void* source,
                            int64_t source_stride, void* destination, int64_t destination_stride) {
  TransposeLoop(bytes)(
      {columns, rows, bytes, bytes, source_stride * bytes, destination_stride * bytes, bytes},
      static_cast<const char*>(source), static_cast<char*>(destination));
}

}  // namespace runnel::internal::simd
