// The one copy behind slicing, joining, transposing, reversing, broadcasting and filling.
#pragma once

#include <cstdint>
#include <vector>

#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/simd/movement/transpose.h"

namespace runnel::internal {

// One dimension of a copy. Strides count elements, and may be zero or negative.
struct CopyAxis {
  int64_t size;
  int64_t source_stride;
  int64_t destination_stride;
};
using CopyAxes = absl::InlinedVector<CopyAxis, 8>;

// The strides of a tensor of this shape.
Dims ElementStrides(const TensorShape& shape);
// The axes that write a whole tensor of this shape, from a source with these strides.
CopyAxes AxesToFill(const TensorShape& destination, absl::Span<const int64_t> source_strides);
// The axes that make dimension i of the destination from dimension permutation[i] of the source.
CopyAxes TranspositionAxes(const TensorShape& source, absl::Span<const int64_t> permutation);

// A plan, made once, that does for every index i within the axes' sizes
//
//   destination[destination_offset + i . destination_strides] =
//       source[source_offset + i . source_strides]
//
// Along an axis whose destination stride is zero the last element stays. Apart from that, no
// element may be written twice, or both read and written. Running it is thread-safe.
class StridedCopy {
 public:
  StridedCopy() = default;  // Copies nothing.
  StridedCopy(DataType type, absl::Span<const CopyAxis> axes, int64_t source_offset = 0,
              int64_t destination_offset = 0);

  // Dimension i of the destination is dimension permutation[i] of the source.
  static StridedCopy Transpose(DataType type, const TensorShape& source,
                               absl::Span<const int64_t> permutation) {
    return {type, TranspositionAxes(source, permutation)};
  }

  // On several threads, if the work is worth it.
  void operator()(const KernelContext& c, const void* source, void* destination) const {
    if (tiles_ == 1) return CopyOnlyTile(source, destination);
    CopyInParallel(c, source, destination);
  }
  // On the calling thread.
  void operator()(const void* source, void* destination) const {
    if (tiles_ == 1) return CopyOnlyTile(source, destination);
    CopyTiles(source, destination, 0, tiles_);
  }

  // The work comes in tiles that fit the first-level cache, roughly in the destination's order.
  int64_t tiles() const { return tiles_; }
  void CopyTiles(const void* source, void* destination, int64_t begin, int64_t end) const;
  // A rough time for the whole copy on one thread.
  double nanoseconds() const { return nanoseconds_; }

  // The number of elements if the copy is one memcpy in effect, and otherwise 0.
  int64_t contiguous_elements() const { return contiguous_elements_; }

 private:
  // A loop around the tile. Steps are in bytes. If it cuts one of the plane's extents, the last
  // tile has what is left.
  struct Level {
    int64_t count;
    int64_t source_step;
    int64_t destination_step;
    int64_t simd::Plane::* extent = nullptr;
    int64_t last_extent = 0;
  };

  void CutIntoTiles(bool transposes, int64_t element_bytes);
  void Cut(int64_t simd::Plane::* extent, int64_t piece, int64_t source_step,
           int64_t destination_step);

  void CopyOnlyTile(const void* source, void* destination) const {
    loop_(tile_, static_cast<const char*>(source) + source_offset_,
          static_cast<char*>(destination) + destination_offset_);
  }
  void CopyInParallel(const KernelContext& c, const void* source, void* destination) const;

  int64_t tiles_ = 0;
  simd::PlaneLoop loop_ = nullptr;
  int64_t source_offset_ = 0;  // In bytes, like the next.
  int64_t destination_offset_ = 0;
  simd::Plane tile_;
  std::vector<Level> levels_;  // Outermost first.
  double nanoseconds_ = 0;
  int64_t contiguous_elements_ = 0;
};

}  // namespace runnel::internal
