#pragma once

#include <algorithm>
#include <cstddef>

#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/gemm/tiles.h"

namespace runnel::internal::simd {

// A matrix in the caller's memory. Element (i, j) is at data[i * stride + j], or at
// data[j * stride + i] if `transposed`.
struct MatrixView {
  const float* data;
  size_t stride;
  bool transposed = false;
};

// How the columns of B fall into panels, each as wide as a tile. No multiplication is spent on
// padding beyond a whole vector: a lone last vector joins the panel before it, and a ragged last
// vector is moved left until it is full.
class Panels {
 public:
  explicit Panels(size_t columns)
      : tiles_(&BestTiles()),
        columns_(columns),
        width_(tiles_->panel_vectors * tiles_->lanes),
        vectors_(CeilDiv(columns, tiles_->lanes)),
        count_(vectors_ <= 1 ? vectors_ : CeilDiv(vectors_ - 1, tiles_->panel_vectors)) {}

  const TileSet& tiles() const { return *tiles_; }
  size_t columns() const { return columns_; }
  size_t count() const { return count_; }
  size_t usual_width() const { return width_; }

  // Whether the columns do not fill one vector, which is then padded with zeros.
  bool narrow() const { return columns_ < tiles_->lanes; }

  // These two also take count(), which stands for the end of the last panel.
  size_t first_column(size_t panel) const { return panel == count_ ? columns_ : panel * width_; }
  size_t packed_column(size_t panel) const {
    return panel == count_ ? vectors_ * tiles_->lanes : panel * width_;
  }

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
  const TileSet* tiles_;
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
};

// How a depth of `taps` runs of `run` floats falls into blocks that are multiplied one at a time.
// A block is several whole runs, or a piece of one. There is at least one block.
class DepthBlocks {
 public:
  // Deep enough to hide a tile's loads and stores of C, while a band of A stays in the L2 cache.
  static constexpr size_t kMaxSize = 512;
  static constexpr size_t kMaxTaps = 32;

  DepthBlocks(size_t taps, size_t run)
      : taps_(taps),
        run_(run),
        pieces_(std::max<size_t>(1, CeilDiv(run, kMaxSize))),
        groups_(taps <= 1 ? 1
                          : CeilDiv(taps, std::clamp<size_t>(kMaxSize / std::max<size_t>(1, run), 1,
                                                             kMaxTaps))) {}

  size_t run() const { return run_; }
  size_t depth() const { return taps_ * run_; }
  size_t count() const { return groups_ * pieces_; }

  DepthBlock operator[](size_t index) const {
    if (count() == 1) return {{0, taps_}, {0, run_}, 0};
    // Pieces start on cache lines.
    const IndexRange piece = IndexRange{0, run_}.Part(index % pieces_, pieces_, 16);
    const IndexRange taps = IndexRange{0, taps_}.Part(index / pieces_, groups_);
    return {taps, piece, taps.begin * run_ + piece.begin};
  }

 private:
  size_t taps_;
  size_t run_;
  size_t pieces_;
  size_t groups_;
};

}  // namespace runnel::internal::simd
