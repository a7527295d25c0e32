#pragma once

#include <algorithm>
#include <cstddef>

#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/tile_family.h"

namespace runnel::internal::simd {

// Which operands of a complex product are conjugated.
struct Conjugation {
  bool a = false;
  bool b = false;
};

// A matrix in the caller's memory. Element (i, j) is at data[i * stride + j], or at
// data[j * stride + i] if `transposed`. Transposing keeps the parts of a complex number together.
struct MatrixView {
  const void* data;
  size_t stride;
  bool transposed = false;
  Conjugation conjugation;  // Only of a right-hand side, whose packing applies both.
  bool is_float = false;    // For tiles on bfloat16: it is rounded as it is packed or read.
};

// How the columns of B fall into panels, each as wide as a tile. No multiplication is spent on
// padding beyond a whole vector: a lone last vector joins the panel before it, and a ragged last
// vector is moved left until it is full.
class Panels {
 public:
  Panels(const TileFamily& tiles, size_t columns)
      : tiles_(&tiles),
        columns_(columns),
        width_(tiles_->panel_vectors * tiles_->lanes),
        vectors_(CeilDiv(columns, tiles_->lanes)),
        count_(vectors_ <= 1 ? vectors_ : CeilDiv(vectors_ - 1, tiles_->panel_vectors)) {}

  const TileFamily& tiles() const { return *tiles_; }
  size_t columns() const { return columns_; }
  size_t count() const { return count_; }
  size_t usual_width() const { return width_; }

  // Whether the columns do not fill one vector, which is then padded with zeros.
  bool narrow() const { return columns_ < tiles_->lanes; }

  // These two also take count(), which stands for the end of the last panel.
  size_t first_column(size_t panel) const { return panel == count_ ? columns_ : panel * width_; }
  size_t packed_column(size_t panel) const {
    return panel == count_ ? packed_width() : panel * width_;
  }

  size_t packed_width() const { return vectors_ * tiles_->lanes; }
  size_t packed_width(IndexRange panels) const {
    return packed_column(panels.end) - packed_column(panels.begin);
  }
  size_t vectors(size_t panel) const {
    return panel + 1 == count_ ? vectors_ - panel * tiles_->panel_vectors : tiles_->panel_vectors;
  }
  // Where the panel's last vector starts, counted from its first column.
  size_t last_vector(size_t panel) const {
    return narrow() ? 0 : first_column(panel + 1) - first_column(panel) - tiles_->lanes;
  }

 private:
  const TileFamily* tiles_;
  size_t columns_;
  size_t width_;
  size_t vectors_;
  size_t count_;
};

// A part of the depth of a product: the same piece of each of some runs.
struct DepthBlock {
  size_t size() const { return taps.size() * piece.size(); }

  IndexRange taps;
  IndexRange piece;
  size_t first;  // Its first row in B.
  // The same two in a packed B, where runs are padded to the family's depth interleave.
  size_t packed_first;
  size_t packed_size;
};

// How a depth of `taps` runs of `run` elements falls into blocks that are multiplied one at a time.
// A block is several whole runs, or a piece of one. There is at least one block.
class DepthBlocks {
 public:
  // Deep enough to hide a tile's loads and stores of C, while a band of A stays in the L2 cache.
  static constexpr size_t kMaxBytes = 2048;
  static constexpr size_t kMaxTaps = 32;

  static size_t MaxSize(const TileFamily& tiles) { return kMaxBytes / SizeOf(tiles.packed); }

  DepthBlocks(const TileFamily& tiles, size_t taps, size_t run)
      : DepthBlocks(tiles, taps, run, MaxSize(tiles)) {}
  // `max_size` is a multiple of 16, up to MaxSize.
  DepthBlocks(const TileFamily& tiles, size_t taps, size_t run, size_t max_size)
      : taps_(taps),
        run_(run),
        packed_run_((run + tiles.depth_interleave - 1) & -tiles.depth_interleave),
        pieces_(run <= max_size ? 1 : CeilDiv(run, max_size)),
        groups_(taps <= 1
                    ? 1
                    : CeilDiv(taps, std::clamp<size_t>(max_size / std::max<size_t>(1, packed_run_),
                                                       1, kMaxTaps))) {}

  size_t run() const { return run_; }
  size_t depth() const { return taps_ * run_; }
  size_t packed_depth() const { return taps_ * packed_run_; }
  size_t count() const { return groups_ * pieces_; }

  DepthBlock operator[](size_t index) const {
    if (count() == 1) return {{0, taps_}, {0, run_}, 0, 0, packed_depth()};
    // Pieces start on cache lines.
    const IndexRange piece = IndexRange{0, run_}.Part(index % pieces_, pieces_, 16);
    const IndexRange taps = IndexRange{0, taps_}.Part(index / pieces_, groups_);
    const size_t packed_piece = (piece.end == run_ ? packed_run_ : piece.end) - piece.begin;
    return {taps, piece, taps.begin * run_ + piece.begin, taps.begin * packed_run_ + piece.begin,
            taps.size() * packed_piece};
  }

 private:
  size_t taps_;
  size_t run_;
  size_t packed_run_;
  size_t pieces_;
  size_t groups_;
};

}  // namespace runnel::internal::simd
