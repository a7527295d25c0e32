#include "runnel/ops/compute/strided_copy.h"

#include <algorithm>
#include <cstdlib>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/compute/run_mover.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using simd::Plane;

// A tile's source and destination together fill a first-level cache of 32 KB.
constexpr int64_t kTileBytes = 16 << 10;
constexpr double kTileNanoseconds = 1000;
constexpr int64_t kCacheLine = 64;
// Each level has two or more steps, and a tensor has at most 2^56 elements.
constexpr int kMaxLevels = 64;

// Leaves the fewest axes that do the same copy, in the order of the destination's memory.
CopyAxes Simplify(absl::Span<const CopyAxis> axes, int64_t& source_offset,
                  int64_t& destination_offset) {
  CopyAxes sorted;
  for (CopyAxis axis : axes) {
    if (axis.size == 1) continue;
    if (axis.destination_stride <= 0) {
      source_offset += (axis.size - 1) * axis.source_stride;
      destination_offset += (axis.size - 1) * axis.destination_stride;
      if (axis.destination_stride == 0) continue;
      axis = {axis.size, -axis.source_stride, -axis.destination_stride};
    }
    sorted.push_back(axis);
    for (size_t i = sorted.size() - 1;
         i > 0 && sorted[i - 1].destination_stride < axis.destination_stride; --i) {
      std::swap(sorted[i - 1], sorted[i]);
    }
  }
  CopyAxes merged;
  for (CopyAxis axis : sorted) {
    if (!merged.empty() && merged.back().source_stride == axis.size * axis.source_stride &&
        merged.back().destination_stride == axis.size * axis.destination_stride) {
      axis.size *= merged.back().size;
      merged.pop_back();
    }
    merged.push_back(axis);
  }
  return merged;
}

CopyAxis TakeLast(CopyAxes& axes) {
  if (axes.empty()) return {1, 0, 0};
  const CopyAxis last = axes.back();
  axes.pop_back();
  return last;
}

// If some axis walks the source in smaller steps than `columns`, moves the finest to the end.
bool BringFinestLast(CopyAxes& axes, const CopyAxis& columns) {
  int64_t smallest = std::abs(columns.source_stride);
  CopyAxis* finest = nullptr;
  for (CopyAxis& axis : axes) {
    if (axis.source_stride == 0 || std::abs(axis.source_stride) >= smallest) continue;
    smallest = std::abs(axis.source_stride);
    finest = &axis;
  }
  if (finest) std::rotate(finest, finest + 1, axes.end());
  return finest != nullptr;
}

// At most `limit` of `size`: a multiple of 16 where possible, so tiles start on whole cache lines.
int64_t Piece(int64_t size, int64_t limit) {
  if (size <= limit) return size;
  return limit < 16 ? std::max<int64_t>(limit, 1) : limit / 16 * 16;
}

}  // namespace

Dims ElementStrides(const TensorShape& shape) {
  Dims strides(shape.rank());
  int64_t stride = 1;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    strides[i] = stride;
    stride *= shape.dim(i);
  }
  return strides;
}

CopyAxes AxesToFill(const TensorShape& destination, absl::Span<const int64_t> source_strides) {
  CopyAxes axes(destination.rank());
  int64_t stride = 1;
  for (int i = destination.rank() - 1; i >= 0; --i) {
    axes[i] = {destination.dim(i), source_strides[i], stride};
    stride *= destination.dim(i);
  }
  return axes;
}

CopyAxes TranspositionAxes(const TensorShape& source, absl::Span<const int64_t> permutation) {
  const Dims strides = ElementStrides(source);
  CopyAxes axes(source.rank());
  int64_t stride = 1;
  for (int i = source.rank() - 1; i >= 0; --i) {
    axes[i] = {source.dim_sizes()[permutation[i]], strides[permutation[i]], stride};
    stride *= axes[i].size;
  }
  return axes;
}

StridedCopy::StridedCopy(DataType type, absl::Span<const CopyAxis> axes, int64_t source_offset,
                         int64_t destination_offset) {
  for (const CopyAxis& axis : axes) {
    if (axis.size == 0) return;
  }
  CopyAxes outer = Simplify(axes, source_offset, destination_offset);
  const int64_t element_bytes = ElementBytes(type);
  source_offset_ = source_offset * element_bytes;
  destination_offset_ = destination_offset * element_bytes;

  const bool has_run =
      !outer.empty() && outer.back().source_stride == 1 && outer.back().destination_stride == 1;
  const int64_t run = has_run ? TakeLast(outer).size : 1;
  if (outer.empty()) contiguous_elements_ = run;
  const RunMover mover(type, run);
  const CopyAxis columns = TakeLast(outer);
  // Runs shorter than a cache line need their neighbours in the source to be in the same tile.
  const bool transposes = mover.bytes() < kCacheLine && BringFinestLast(outer, columns);
  const CopyAxis rows = TakeLast(outer);
  tile_ = {.rows = rows.size,
           .columns = columns.size,
           .run_bytes = mover.bytes(),
           .source_row_step = rows.source_stride * element_bytes,
           .source_column_step = columns.source_stride * element_bytes,
           .destination_row_step = rows.destination_stride * element_bytes,
           .destination_column_step = columns.destination_stride * element_bytes};
  loop_ = mover.LoopFor(tile_);

  tiles_ = 1;
  for (const CopyAxis& axis : outer) {
    levels_.push_back(
        {axis.size, axis.source_stride * element_bytes, axis.destination_stride * element_bytes});
    tiles_ *= axis.size;
  }
  nanoseconds_ = static_cast<double>(tiles_) * mover.NanosecondsFor(tile_);
  if (rows.size * columns.size * mover.bytes() > kTileBytes)
    CutIntoTiles(transposes, element_bytes);
}

void StridedCopy::CutIntoTiles(bool transposes, int64_t element_bytes) {
  // A square of 64 x 64 floats is one tile.
  constexpr int64_t kSide = 64;
  const int64_t runs = kTileBytes / tile_.run_bytes;
  const int64_t least_columns = Piece(tile_.columns, transposes ? kSide : runs);
  const int64_t rows = Piece(tile_.rows, runs / least_columns);
  Cut(&Plane::rows, rows, tile_.source_row_step, tile_.destination_row_step);
  Cut(&Plane::columns, Piece(tile_.columns, runs / rows), tile_.source_column_step,
      tile_.destination_column_step);
  Cut(&Plane::run_bytes, kTileBytes / element_bytes * element_bytes, 1, 1);
}

void StridedCopy::Cut(int64_t Plane::* extent, int64_t piece, int64_t source_step,
                      int64_t destination_step) {
  const int64_t whole = tile_.*extent;
  if (whole <= piece) return;
  const int64_t count = (whole + piece - 1) / piece;
  levels_.push_back(
      {count, piece * source_step, piece * destination_step, extent, whole - (count - 1) * piece});
  tile_.*extent = piece;
  tiles_ *= count;
}

void StridedCopy::CopyTiles(const void* source, void* destination, int64_t begin,
                            int64_t end) const {
  if (begin >= end) return;
  const int depth = static_cast<int>(levels_.size());
  int64_t index[kMaxLevels];
  int64_t from = source_offset_;
  int64_t to = destination_offset_;
  Plane tile = tile_;
  const auto go_to = [&](int i, int64_t position) {
    const Level& level = levels_[i];
    from += (position - index[i]) * level.source_step;
    to += (position - index[i]) * level.destination_step;
    index[i] = position;
    if (!level.extent) return;
    tile.*level.extent = position + 1 == level.count ? level.last_extent : tile_.*level.extent;
  };
  int64_t rest = begin;
  for (int i = depth - 1; i >= 0; --i) {
    index[i] = 0;
    if (rest == 0) continue;
    go_to(i, rest % levels_[i].count);
    rest /= levels_[i].count;
  }
  while (true) {
    loop_(tile, static_cast<const char*>(source) + from, static_cast<char*>(destination) + to);
    if (++begin == end) return;
    NoteWork(kTileNanoseconds);
    int i = depth - 1;
    for (; index[i] + 1 == levels_[i].count; --i) go_to(i, 0);
    go_to(i, index[i] + 1);
  }
}

void StridedCopy::CopyInParallel(const KernelContext& c, const void* source,
                                 void* destination) const {
  // Handing work to another thread takes about a microsecond.
  constexpr double kWorthSplitting = 2000;
  if (nanoseconds_ < kWorthSplitting) return CopyTiles(source, destination, 0, tiles_);
  c.ParallelFor(tiles_, nanoseconds_ / static_cast<double>(tiles_),
                [&](int64_t begin, int64_t end) { CopyTiles(source, destination, begin, end); });
}

}  // namespace runnel::internal
