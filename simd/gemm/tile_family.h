// What the GEMM driver needs to know to multiply one type on one CPU.
#pragma once

#include <cstddef>

#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/gemm/element.h"

namespace runnel::internal::simd {

struct Requantization;

// What tiles of bytes need to know besides. Their results cannot hold a partial sum, so they carry
// their sums from one block of the depth to the next in `sums`.
struct StripPlace {
  const Requantization* requantization;
  size_t row;  // Where the strip begins in the product.
  size_t column;
  size_t columns;
  bool first;  // Whether its block of the depth is the first, and the last.
  bool last;
  bool to_floats;  // Or else the results are bytes.
  void* sums;      // Aligned room for each row, as wide as the packed panel.
};

// The product of some rows of A with one panel of B:
//   c = clamp(bias + A * panel + addend, min, max).
// A row of A is `taps` runs of `run` elements. The runs may lie anywhere, which is all that a
// convolution needs. Strides count elements.
struct Strip {
  const void* const* runs;  // Run `tap` of row `row` starts at runs[tap * rows + row].
  size_t rows;
  size_t taps;
  size_t run;
  size_t run_step;  // From one element of a run to the next.

  const void* panel;
  size_t panel_stride;
  // Where the last vector of each row starts in the panel, and in C. It overlaps the one before if
  // the columns are ragged, except in a packed panel.
  size_t panel_last_vector;
  size_t last_vector;

  const void* bias;    // May be null.
  const void* addend;  // May be null, or the same as `c`.
  size_t addend_stride;
  void* c;
  size_t c_stride;
  double min;  // Integers are not clamped.
  double max;
  bool goes_on;  // Whether this thread will next write the panel to the right.

  // The packed panel that is needed next, which is fetched into the cache meanwhile. May be null.
  const void* upcoming;
  size_t upcoming_bytes;

  const StripPlace* place;  // Only for tiles of bytes, whose `addend` is always the residual.

  // For the tiles on bfloat16, which write only so many columns, and take either type for these.
  size_t columns;
  bool c_is_bfloat16;
  bool addend_is_bfloat16;
};

struct PackingJob;

// Like XNNPACK's xnn_gemm_config. All sizes count real numbers, so a complex number is two columns
// and two steps of the depth.
struct TileFamily {
  static constexpr size_t kMaxVectors = 5;
  static constexpr size_t kMaxVectorBytes = 64;

  using Multiply = void (*)(const Strip&);
  // Copies `rows` runs of `columns` elements from one type to another.
  using Convert = void (*)(const void* from, size_t from_stride, size_t rows, size_t columns,
                           void* to, size_t to_stride);

  // Whether operands, sums and results are all real numbers of one type, so that a kernel which
  // knows only that type can stand in for the tiles.
  bool is_uniform() const { return parts == 1 && operand == sum && sum == output; }
  double multiply_adds_per_nanosecond() const { return Core().flops_per_nanosecond / 2 / cost; }

  Element operand;  // A and B, as the caller has them.
  Element packed;   // A and B, as the tiles read them.
  Element sum;
  Element output;
  size_t parts;  // 2 for complex numbers, and otherwise 1.

  size_t lanes;          // The sums in a vector.
  size_t panel_vectors;  // The width of a panel; the last one of a matrix may have one more.
  size_t tile_rows;      // The height of the tile for that width.
  // A packed panel holds so many steps of the depth side by side for each column, as instructions
  // for dot products want them. Each run is padded with zeros to a multiple of it, up to 16.
  size_t depth_interleave;

  void (*pack)(const PackingJob&);
  Convert widen;  // Takes A from `operand` to `packed`, where those differ.

  // The microkernels, by the panel's vectors, less one. The first kind needs a packed panel and a
  // `run_step` of 1. The second takes any strides, and adds in one order at every height; a family
  // that is not uniform may lack it.
  Multiply multiply[kMaxVectors];
  Multiply multiply_strided[kMaxVectors];

  // Tiles load and store whole vectors of sums. Where the output is not that, these move it.
  // With operands of bfloat16 there is only `finish`, which rounds to that type.
  Convert resume;  // From `output` to `sum`.
  Convert finish;  // From `sum` to `output`.

  double cost;  // The time of a multiply-add, where a float's is 1.
};

// The best family on this CPU for operands and results of `element`.
const TileFamily& RealTiles(Element element);
// The same for complex numbers whose parts are float or double.
const TileFamily& ComplexTiles(Element part);

}  // namespace runnel::internal::simd
