#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// The product of some rows of A with one packed panel of B:
//   c = clamp(bias + A * panel + addend, min, max).
// A row of A is `taps` runs of `run` floats. The runs may lie anywhere, which is all that a
// convolution needs.
struct Strip {
  const float* const* runs;  // Run `tap` of row `row` starts at runs[tap * rows + row].
  size_t rows;
  size_t taps;
  size_t run;

  const float* panel;
  // The column of the panel's last vector. It overlaps the one before if the columns are ragged.
  size_t last_vector;

  const float* bias;    // May be null.
  const float* addend;  // May be null, or the same as `c`.
  size_t addend_stride;
  float* c;
  size_t c_stride;
  float min;
  float max;
  bool goes_on;  // Whether this thread will next write the panel to the right.

  // Memory that is needed next, and is fetched into the cache little by little meanwhile.
  const float* upcoming;
  size_t upcoming_size;
};

// The microkernels of one SIMD target.
struct TileSet {
  static constexpr size_t kMaxVectors = 5;

  size_t lanes;
  size_t panel_vectors;  // The width of a panel; the last one of a matrix may have one more.
  size_t tile_rows;      // The height of the tile for that width.
  void (*multiply[kMaxVectors])(const Strip&);  // By the panel's vectors, less one.
};

// The best microkernels for this CPU.
const TileSet& BestTiles();

}  // namespace runnel::internal::simd
